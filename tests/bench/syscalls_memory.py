# SPDX-License-Identifier: BSD-2-Clause
"""Memory with 1,000 cgroups that each make 50 different system calls.

Only since Linux 6.4 does a map's memlock follow the elements that it has allocated.
"""

import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait

from footprint import MEGABYTE, map_bytes, peak_resident_bytes
from harness import require

CGROUPS = 1_000
KINDS, CALLS_OF_EACH = 50, 16  # as in variety.c
SAMPLE_SECONDS = 0.02
LIMIT_MB = 128


def peak_map_bytes(bench, pid, leaves):
    with ThreadPoolExecutor() as pool:
        work = pool.submit(bench.visit, leaves, "variety")
        peak = 0
        while not wait([work], SAMPLE_SECONDS).done:
            peak = max(peak, map_bytes(pid))
        work.result()
    return max(peak, map_bytes(pid))


def checked_rows(ktally):
    rows = [row for row in ktally.final_report()["rows"] if row["values"]["calls"]]
    kinds = Counter(row["key"]["cgroup"] for row in rows if row["values"]["calls"] == CALLS_OF_EACH)
    complete = sum(count == KINDS for count in kinds.values())
    require(complete == CGROUPS, f"ktally has every call of {complete} of {CGROUPS} cgroups")
    return rows


def powers_of_two(row):
    return len({low_ns.bit_length() for low_ns, _, _ in row["histogram"]})


def run(bench):
    leaves = [bench.cgroup(f"variety/{i}") for i in range(CGROUPS)]
    arguments = "syscalls", "--cgroup", bench.cgroup("variety"), "--by", "cgroup"
    with bench.ktally(*arguments) as ktally:
        idle = map_bytes(ktally.pid)
        drained = peak_map_bytes(bench, ktally.pid, leaves)
        ktally.interrupt()
        # The report is far larger than a pipe, so ktally now waits for us, at its peak.
        resident = peak_resident_bytes(ktally.pid)
        checked_rows(ktally)
    with bench.ktally(*arguments, "--hist") as ktally:
        ktally.send_signal(signal.SIGSTOP)
        undrained = peak_map_bytes(bench, ktally.pid, leaves)
        ktally.send_signal(signal.SIGCONT)
        ktally.interrupt()
        rows = checked_rows(ktally)

    bench.note(f"**{CGROUPS:,} cgroups x {KINDS} system calls**, none lost; a row's times fall in",
               f"{sum(map(powers_of_two, rows)) / len(rows):.1f} powers of two")
    bench.note("kernel memory in maps, before any call", f"{idle / MEGABYTE:.1f} MB")
    bench.under("at its peak", drained / MEGABYTE, "MB", LIMIT_MB)
    bench.under("with ktally stopped, so that nothing is drained", undrained / MEGABYTE, "MB",
                LIMIT_MB)
    bench.note("peak resident memory, with the JSON report", f"{resident / MEGABYTE:.1f} MB")
