# SPDX-License-Identifier: BSD-2-Clause
"""How many calls a second `--calls` writes to a file, as JSON.

The ring buffer alone would get a slow writer through a short run. So a rate counts as sustained
only if nothing is lost, and the file is nearly complete when the calls end.
"""

import json
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from caller import BATCH_CALLS, caller_in
from harness import require
from tracers import total_calls

WANTED_RATE = 500_000
UNREACHABLE_RATE = 1_000_000_000
NEARLY_COMPLETE = 0.9
STEPS_DOWN = 0.95, 0.8, 0.65, 0.5
CHUNK_BYTES = 1 << 20


@dataclass
class Trial:
    rate: float  # of the calls
    written_rate: float  # while they were being made
    lost: int

    def sustained(self):
        return not self.lost and self.written_rate >= NEARLY_COMPLETE * self.rate


def read_output(path):
    """The number of records, and the report that follows them."""
    with path.open("rb") as file:
        lines = sum(chunk.count(b"\n") for chunk in iter(partial(file.read, CHUNK_BYTES), b""))
        file.seek(-min(file.tell(), CHUNK_BYTES), os.SEEK_END)
        return lines - 1, json.loads(file.read().splitlines()[-1])


def stream(bench, loop, cgroup, rate, calls):
    calls = int(calls) // BATCH_CALLS * BATCH_CALLS
    with bench.scratch() as directory:
        path = Path(directory, "calls.json")
        with bench.ktally("syscalls", "--cgroup", cgroup, "--calls", "-o", path) as ktally:
            reached = loop.pace(calls, rate)
            bytes_in_time = path.stat().st_size
            ktally.finish()
        records, report = read_output(path)
        in_time = records * bytes_in_time / path.stat().st_size
    lost, counted = report["lost"].pop("records", 0), total_calls(report)
    require(not report["lost"], f"ktally lost data: {report['lost']}")
    unfinished = report["total"]["values"]["unfinished"]
    require(records + lost - unfinished == counted >= calls,
            f"of {calls} calls, ktally counted {counted}, wrote {records} and lost {lost}")
    return Trial(reached, reached * in_time / calls, lost)


def highest_sustained(attempt, seconds):
    """Floods the writer to learn its pace, and steps down from there. None if all fail."""
    flood = attempt(UNREACHABLE_RATE, 3 * WANTED_RATE * seconds)
    if flood.sustained():
        return flood
    rates = (max(flood.written_rate * share, BATCH_CALLS) for share in STEPS_DOWN)
    return next(filter(Trial.sustained, (attempt(rate, rate * seconds) for rate in rates)), None)


def run(bench):
    cgroup = bench.cgroup("caller")
    seconds = 1 if bench.quick else 4
    with caller_in(bench, cgroup) as loop:
        attempt = partial(stream, bench, loop, cgroup)
        paced = attempt(WANTED_RATE, WANTED_RATE * seconds)
        best = highest_sustained(attempt, seconds / 2)
    bench.judge(f"**--calls to a JSON file**, {paced.rate:,.0f} calls/s for {seconds} s",
                f"{paced.written_rate:,.0f} written/s, {paced.lost:,} lost",
                f"{WANTED_RATE:,} calls/s, none lost",
                paced.sustained() and paced.rate >= 0.99 * WANTED_RATE)
    bench.note("highest rate sustained without loss",
               f"{best.rate:,.0f} calls/s" if best else "none of those tried")
