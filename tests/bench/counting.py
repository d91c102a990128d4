# SPDX-License-Identifier: BSD-2-Clause
"""What the benchmarks of `ktally count` share."""

from harness import require

EVENTS = "cpu-clock,page-faults,context-switches,cpu-migrations"


def nested_trees(bench):
    """Maps 2, 100 and 10,000 to a parent and that many leaves below it.

    Each tree holds the smaller ones, so one workload in the first two leaves serves for all.
    """
    trees, leaves = {}, []
    for size, parent in (2, "large/medium/small"), (100, "large/medium"), (10_000, "large"):
        leaves = leaves + [bench.cgroup(f"{parent}/{i}") for i in range(len(leaves), size)]
        trees[size] = bench.cgroup(parent), leaves
    return trees


def count_by_cgroup(bench, parent, *options):
    return bench.ktally("count", "--cgroup", parent, "--by", "cgroup", "-e", EVENTS, *options)


def check_report(report, cgroups, switches):
    """The report must show that this many cgroups ran, and switched this often."""
    rows = [row["values"] for row in report["rows"] if row["values"]["cpu-clock"]]
    counted = sum(row["context-switches"] for row in rows)
    require(len(rows) >= cgroups, f"ktally saw {len(rows)} of {cgroups} cgroups run")
    require(counted >= 0.99 * switches, f"ktally counted {counted} of {switches} switches")
