# SPDX-License-Identifier: BSD-2-Clause
"""Time, memory and descriptors with 10,000 cgroups that have each run a task."""

from counting import EVENTS, check_report, count_by_cgroup, nested_trees
from footprint import MEGABYTE, descriptors, map_bytes, peak_resident_bytes
from harness import require


def read_milliseconds(reader, cgroups):
    nanoseconds, rows = map(int, reader.ask().split())
    require(rows >= cgroups, f"a read gave {rows} rows for {cgroups} cgroups")
    return nanoseconds / 1e6


def time_reads(bench, parent, leaves):
    with bench.helper("reader", parent, EVENTS) as reader:
        bench.visit(leaves)
        yield "first read", read_milliseconds(reader, len(leaves))
        yield "read", min(read_milliseconds(reader, len(leaves)) for _ in range(5))


def weigh_many(bench, parent, leaves):
    with count_by_cgroup(bench, parent) as ktally:
        yield "maps", map_bytes(ktally.pid) / MEGABYTE
        bench.visit(leaves)
        ktally.interrupt()
        # The report is far larger than a pipe, so ktally now waits for us, at its peak.
        yield "resident", peak_resident_bytes(ktally.pid) / MEGABYTE
        yield "descriptors", len(descriptors(ktally.pid))
        check_report(ktally.final_report(), len(leaves), switches=0)


def weigh_one(bench, leaf):
    with count_by_cgroup(bench, leaf) as ktally:
        bench.visit([leaf])
        yield "descriptors for one", len(descriptors(ktally.pid))
        ktally.interrupt()
        check_report(ktally.final_report(), cgroups=1, switches=0)


def run(bench):
    parent, leaves = nested_trees(bench)[10_000]

    def one_round():
        yield from time_reads(bench, parent, leaves)
        yield from weigh_many(bench, parent, leaves)
        yield from weigh_one(bench, leaves[0])

    got = bench.rounds(one_round, most=5, seconds=15)
    bench.under("One read of 10,000 cgroups, the first", got["first read"], "ms", 50)
    bench.under("One read of 10,000 cgroups, a later one", got["read"], "ms", 50)
    bench.under("Peak resident memory, with the JSON report", got["resident"], "MB", 64)
    bench.ratio("Descriptors", f"{got['descriptors']:.0f}", got["descriptors"],
                got["descriptors for one"], 1, "those for one cgroup")
    bench.note("Kernel memory in maps, between reads", f"{got['maps']:.1f} MB")
