# SPDX-License-Identifier: BSD-2-Clause
"""`ktally report` against `perf report --stdio`, on 200 MB recordings of 1,024 call paths."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from footprint import MEGABYTE
from harness import Bench, require

# By the way that stacks are taken: perf's flags, and roughly the bytes in a sample.
KINDS = {"call chains": ("fp", 150), "stack copies": ("dwarf", 8400)}


def record(bench: Bench, path: Path, call_graph: str, samples: int) -> None:
    """Page faults, since a clock would take minutes to give as many samples."""
    subprocess.run(["perf", "record", "-q", "-N", "--no-bpf-event", "-m", "8M", "-o", path,
                    "-e", "page-faults:u", "-c", "1", "--call-graph", call_graph,
                    bench.program("wander"), str(samples)], check=True)


def cost(*command: str | Path) -> tuple[float, int]:
    """Seconds and peak resident bytes; the latter are never below those of this process."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    require(status == 0, f"{command[0]} failed")
    return time.perf_counter() - start, 1024 * usage.ru_maxrss


def check(bench: Bench, path: Path, samples: int) -> None:
    report = json.loads(subprocess.check_output(
        [bench.build / "ktally", "report", path, "--format", "json"]))
    under_main = sum(row["values"]["total_samples"] for row in report["rows"]
                     if row["key"].get("function") == "main")
    require(under_main + report["lost"].get("records", 0) >= samples,
            f"only {under_main} of {samples} stacks reach main")


def compare(bench: Bench, kind: str, path: Path) -> None:
    def one_round() -> Iterator[tuple[str, float]]:
        for tool, (seconds, memory) in (
                ("ktally", cost(bench.build / "ktally", "report", path)),
                ("perf", cost("perf", "report", "--stdio", "-i", path))):
            yield f"{tool} time", seconds
            yield f"{tool} memory", memory / MEGABYTE

    figures = bench.rounds(one_round, most=5, seconds=15)
    case = f"Report on {path.stat().st_size / MEGABYTE:.0f} MB of {kind}"
    ours, perfs = figures["ktally time"], figures["perf time"]
    bench.ratio(f"{case}, time", f"{ours:.2f} s; perf {perfs:.2f} s", ours, perfs, 0.5,
                "perf report")
    ours, perfs = figures["ktally memory"], figures["perf memory"]
    bench.note(f"{case}, peak memory", f"{ours:.0f} MB, {ours / perfs:.2f}x perf's")


def run(bench: Bench) -> None:
    for kind, (call_graph, sample_bytes) in KINDS.items():
        samples = (10 if bench.quick else 200) * MEGABYTE // sample_bytes
        with bench.scratch() as directory:
            path = Path(directory) / "perf.data"
            record(bench, path, call_graph, samples)
            check(bench, path, samples)
            compare(bench, kind, path)
