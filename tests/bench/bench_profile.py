# SPDX-License-Identifier: BSD-2-Clause
"""Sampling a program without frame pointers, against `perf record --call-graph dwarf`."""

import re
import subprocess
import time
from pathlib import Path

from footprint import MEGABYTE, peak_resident_bytes
from harness import FLAT, Child, require

RATE = 999


def spin_under(bench, tool, seconds):
    """Returns the share of the spinner's time that was taken, and when it ended."""
    command = [*tool, bench.program("spinner"), bench.cpu, seconds]
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    found = re.search(r"^spinner (\S+) (\S+)$", done.stderr, re.MULTILINE)
    require(done.returncode == 0 and found, f"{command[0]} failed: {done.stderr}")
    return float(found[1]), float(found[2])


def check_whole(whole, seconds, name):
    require(whole > 0.8 * RATE * seconds, f"{name} has only {whole} stacks that reach main")


def under_ktally(bench, directory, seconds):
    path = Path(directory) / "folded"
    taken, ended = spin_under(bench, [bench.build / "ktally", "profile", "-e", "cpu-clock", "-F",
                                      RATE, "--format", "folded", "-o", path, "--"], seconds)
    waited = time.monotonic() - ended
    lines = path.read_text().splitlines()
    check_whole(sum(int(line.split()[-1]) for line in lines if ";main;" in line), seconds, "ktally")
    return taken, waited


def under_perf(bench, directory, seconds):
    """Only `perf script` is timed, not the end of `perf record` or a script that folds."""
    path = Path(directory) / "perf.data"
    # Without its cache of binaries, perf cannot unwind through the vDSO.
    perf = "perf", "--buildid-dir", Path(directory) / "cache"
    taken, _ = spin_under(bench, [*perf, "record", "-e", "cpu-clock", "-F", RATE,
                                  "--call-graph", "dwarf", "-o", path, "--"], seconds)
    waits = []
    for options in ([], ["--no-inline"]):
        start = time.monotonic()
        text = subprocess.run([*perf, "script", "-i", path, *options], capture_output=True,
                              text=True, check=True).stdout
        waits.append(time.monotonic() - start)
        check_whole(text.count(" main+0x"), seconds, "perf")
    return taken, *waits


def compare(bench):
    seconds = 1 if bench.quick else 5

    def one_round():
        with bench.scratch() as directory:
            idle, _ = spin_under(bench, [], 1)
            taken, waited = under_ktally(bench, directory, seconds)
            yield from (("ktally", taken - idle), ("ktally's wait", waited))
            taken, inlined, plain = under_perf(bench, directory, seconds)
            yield from (("perf", taken - idle), ("script", inlined), ("plain script", plain))

    figures = bench.rounds(one_round, most=5, seconds=60)
    bench.note("Slowdown under perf record", f"{figures['perf']:.2%}")
    bench.ratio(f"Slowdown at {RATE} Hz", f"{figures['ktally']:.2%}", figures["ktally"],
                figures["perf"], 1, "perf record")
    wait = figures["ktally's wait"]
    bench.note("perf script, and with --no-inline",
               f"{figures['script']:.2f} s, {figures['plain script']:.2f} s")
    bench.ratio(f"From the end of {seconds} s to folded stacks and exit", f"{wait:.2f} s", wait,
                figures["script"], 0.2, "perf script")


def memory(bench):
    """At ten times the rate, so that the buffer has been all round before the first reading."""
    short, long = (1, 2) if bench.quick else (5, 40)
    with Child(bench.program("spinner"), bench.cpu, long + 3) as spinner:
        with bench.ktally("profile", "-e", "cpu-clock", "-F", 10 * RATE,
                          "-p", spinner.pid) as ktally:
            time.sleep(short)
            early = peak_resident_bytes(ktally.pid)
            time.sleep(long - short)
            late = peak_resident_bytes(ktally.pid)
            ktally.interrupt()
            ktally.final_report()
    bench.ratio(f"Peak memory after {long} s", f"{late / MEGABYTE:.1f} MB", late, early, FLAT,
                f"that after {short} s")


def run(bench):
    compare(bench)
    memory(bench)
