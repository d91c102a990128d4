# SPDX-License-Identifier: BSD-2-Clause
"""A one-second report on the simulated BlueField-3: its wall time, and the skew of its blocks."""

import json
import subprocess
import time

from harness import Child, require

BLOCKS = 18
SCRIPT_SECONDS = BLOCKS  # by its design, a window of 1 s for each; it is not run
MOMENTS = "started", "stopped", "last read"


def spread_ms(times_ns):
    require(len(times_ns) == BLOCKS and all(times_ns), "a block was not measured")
    return (max(times_ns) - min(times_ns)) / 1e6


def run(bench):
    with bench.scratch() as sysfs, \
            Child("unshare", "--mount", bench.build / "workloads/bluefield", sysfs) as simulator:
        simulator.expect(simulator.stdout, "ready")

        def output_of(*command):
            done = subprocess.run(["nsenter", "--mount", "--target", str(simulator.pid), *command],
                                  capture_output=True, text=True)
            require(done.returncode == 0, f"{command[0]} failed: {done.stderr}")
            return done.stdout

        def one_round():
            start = time.perf_counter()
            text = output_of(bench.build / "ktally", "devices", "--sysfs", sysfs, "-d", "1",
                             "--format", "bfperf")
            yield "wall", time.perf_counter() - start
            rates = json.loads(text)["pmc_res_bw"]
            require(sum(map(len, rates.values())) == BLOCKS, "the report lacks a block")
            times = [line.split() for line in output_of("cat", f"{sysfs}/times").splitlines()]
            for column, moment in enumerate(MOMENTS, 1):
                yield moment, spread_ms([int(block[column]) for block in times])

        figures = bench.rounds(one_round, most=5, seconds=6)
    wall = figures["wall"]
    bench.judge(f"One-second report of {BLOCKS} simulated blocks", f"{wall:.2f} s", "under 1.2 s",
                wall < 1.2)
    bench.note("The vendor's script, by its design (not run)", f"at least {SCRIPT_SECONDS} s")
    for moment in MOMENTS:
        bench.note(f"Skew of first and last block, when {moment}", f"{figures[moment]:.1f} ms")
