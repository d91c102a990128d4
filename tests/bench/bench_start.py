# SPDX-License-Identifier: BSD-2-Clause
"""The time from starting `ktally count` to its "measuring" line."""

import time

from counting import check_report, count_by_cgroup, nested_trees


def milliseconds_to_start(bench, parent, leaf):
    start = time.perf_counter()
    with count_by_cgroup(bench, parent) as ktally:
        elapsed = time.perf_counter() - start
        bench.visit([leaf])
        ktally.interrupt()
        check_report(ktally.final_report(), cgroups=1, switches=0)
    return elapsed * 1000


def run(bench):
    trees = nested_trees(bench)

    def one_round():
        for size, (parent, leaves) in trees.items():
            yield size, min(milliseconds_to_start(bench, parent, leaves[0]) for _ in range(2))

    for size, figure in bench.rounds(one_round, most=7, seconds=10).items():
        bench.under(f"Start to \"measuring\", {size:,} cgroups selected", figure, "ms", 150)
