# SPDX-License-Identifier: BSD-2-Clause
"""ktally's own CPU time and peak memory for a job of its usual size, and of ten times that.

A job of size 1 gives the cost of starting, which would hide growth and so is taken off both.
"""

import json
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from bench_report import record
from footprint import MEGABYTE
from harness import FLAT, Bench, Child, require

Cost = tuple[float, float]  # milliseconds and megabytes
Words = list[str | Path]
# The start varies, and its own peak hides a small job's. So a usual job counts as adding at least
# this much, and this share of the start.
NOISE: Cost = (25, 1)
HIDDEN_SHARE = 0.2
ROUNDS = 2


class Jobs:
    """A method that takes a size runs such a job, checks that it was done, and gives its Cost."""

    def __init__(self, bench: Bench, scratch: Path) -> None:
        self.bench = bench
        self.ktally = bench.build / "ktally"
        self.scratch = scratch
        self.output = scratch / "output"
        self.cgroup = bench.cgroup("growth")

    def weigh(self, command: Words, script: str = "") -> Cost:
        """The actor's script runs meanwhile, and its cost is not counted."""
        with Child(self.bench.program("weigh"), *command) as child:
            if script:
                child.await_measuring()
                subprocess.run([self.bench.build / "workloads/actor", "join", self.cgroup,
                                *script.split()], input=b"\n", stdout=subprocess.DEVNULL,
                               check=True)
            figures, errors = child.communicate()
        require(child.returncode == 0, f"{command[0]} failed: {errors}")
        seconds, peak = map(float, figures.split())
        return 1000 * seconds, peak / MEGABYTE

    def run(self, words: str, script: str = "", rows: int = 1, records: int = 0) -> Cost:
        target = ["--until-eof", "--cgroup", f"/{self.cgroup.relative_to(self.bench.mount)}"]
        cost = self.weigh([self.ktally, *words.split(), *(target if script else []),
                           "--format", "json", "-o", self.output], script)
        lines = self.output.read_bytes().splitlines()
        report = json.loads(lines[-1])
        require(len(report["rows"]) >= rows and len(lines) > records,
                f"{words}: {len(report['rows'])} rows, {len(lines)} lines, lost {report['lost']}")
        return cost

    def count_rows(self, size: int) -> Cost:
        return self.run("count --by thread", threads(size), rows=size)

    def count_events(self, size: int) -> Cost:
        events = ",".join(f"software/config=2,name=e{i}/" for i in range(size))
        return self.run(f"count --by thread -e {events}", threads(2000), rows=2000)

    def syscalls_rows(self, size: int) -> Cost:
        return self.run("syscalls --by thread --only getppid --hist", threads(size), rows=size)

    def syscalls_records(self, size: int) -> Cost:
        return self.run("syscalls --calls --only getppid", f"calls {size}", records=size)

    def funcs_functions(self, size: int) -> Cost:
        many = self.bench.program("many")
        glob = "many_" + "0000"[:5 - len(str(size))] + "*"
        return self.run(f"funcs {many}:{glob}", f"exec {many}", rows=size)

    def trace_records(self, size: int) -> Cost:
        return self.run("trace syscalls:sys_enter_getppid", f"calls {size}", records=size)

    def profile_samples(self, size: int) -> Cost:
        return self.run("profile -e page-faults --period 1 --unwind fp",
                        f"exec {self.bench.program('wander')} {size}")

    def profile_processes(self, size: int) -> Cost:
        return self.run("profile -e page-faults --period 1 --unwind fp --by process",
                        f"repeat {size} {{ fork {{ faults 5 }} reap }}", rows=size)

    def report_samples(self, size: int) -> Cost:
        path = self.scratch / f"{size}.data"
        if not path.exists():
            record(self.bench, path, "fp", size)
        return self.run(f"report {path}")

    def report_rows(self, size: int) -> Cost:
        path = self.scratch / f"{size}.json"
        path.write_text(json.dumps({
            "schema": 1, "kind": "count", "start_ns": 1, "end_ns": 2, "final": True,
            "keys": [{"name": "cgroup"}], "columns": {"cs": {"unit": "count", "adds": True}},
            "rows": [{"key": {"cgroup": f"/{i}"}, "values": {"cs": i}} for i in range(size)],
            "total": {"values": {"cs": size * (size - 1) // 2}}}))
        return self.run(f"report {path}", rows=size)

    def regions_names(self, size: int) -> Cost:
        return self.weigh([self.bench.program("marker"), "1", str(size)])

    def regions_threads(self, size: int) -> Cost:
        return self.weigh([self.bench.program("marker"), str(size), "2"])


def threads(count: int) -> str:
    return f"repeat {count} {{ thread {{ calls 1 }} reap }}"


def cases(jobs: Jobs) -> Iterator[tuple[str, int, Callable[[int], Cost]]]:
    yield "count, {} threads", 2000, jobs.count_rows
    yield "count, {} events", 6, jobs.count_events
    yield "syscalls, {} threads", 1000, jobs.syscalls_rows
    yield "syscalls, {} records", 10_000, jobs.syscalls_records
    yield "funcs, {} functions", 100, jobs.funcs_functions
    yield "trace, {} records", 10_000, jobs.trace_records
    yield "profile, {} samples", 20_000, jobs.profile_samples
    yield "profile, {} processes", 300, jobs.profile_processes
    yield "report, {} samples", 100_000, jobs.report_samples
    yield "report, {} saved rows", 10_000, jobs.report_rows
    yield "regions, {} names", 6000, jobs.regions_names
    yield "regions, {} threads", 1000, jobs.regions_threads


def run(bench: Bench) -> None:
    with bench.scratch() as directory:
        for case, usual, job in cases(Jobs(bench, Path(directory))):
            rounds = [[job(size) for size in (1, usual, 10 * usual)]
                      for _ in range(1 if bench.quick else ROUNDS)]
            for index, (what, unit) in enumerate((("CPU time", "ms"), ("peak memory", "MB"))):
                start, small, large = (min(cost[index] for cost in costs) for costs in zip(*rounds))
                growth = (large - start) / max(small - start, NOISE[index], HIDDEN_SHARE * start)
                bench.judge(f"{case.format(f'{usual:,} to {10 * usual:,}')}: {what}",
                            f"{small:.0f} to {large:.0f} {unit}, of which {start:.0f} to start: "
                            f"{growth:.1f}x", f"at most {10 * FLAT}x", growth <= 10 * FLAT)
