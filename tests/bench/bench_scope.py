# SPDX-License-Identifier: BSD-2-Clause
"""What a live plot of 64 curves costs, whether its memory grows, and whether intervals drift."""

import contextlib
import fcntl
import json
import os
import re
import select
import struct
import subprocess
import termios
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from footprint import MEGABYTE
from harness import Bench, Child, require

CURVES = 64
COLUMNS, LINES = 120, 40
MILLISECOND = 1_000_000


class Scope:
    """ktally scope on a terminal of ours."""

    def __init__(self, process: "subprocess.Popen[bytes]", terminal: int) -> None:
        self.process = process
        self.terminal = terminal

    def watch(self, seconds: float) -> int:
        """Reads the screen for that long, and returns how many bytes came."""
        size = 0
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and self.process.poll() is None:
            if select.select([self.terminal], [], [], min(left, 0.1))[0]:
                size += len(os.read(self.terminal, 1 << 16))
        return size

    def cpu_ns(self) -> int:
        return int(Path(f"/proc/{self.process.pid}/schedstat").read_text().split()[0])

    def heap_bytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(re.findall(r"RssAnon:\s*(\d+)", status)[0])


@contextlib.contextmanager
def plotting(bench: Bench, target: list[str], interval: str) -> Iterator[Scope]:
    ours, theirs = os.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", LINES, COLUMNS, 0, 0))
    process = subprocess.Popen(
        [str(bench.build / "ktally"), "scope", *target, "--top", str(CURVES), "-I", interval],
        stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True,
        env={**os.environ, "TERM": "xterm-256color", "LC_ALL": "C.UTF-8"})
    try:
        scope = Scope(process, ours)
        require(scope.watch(2) and process.poll() is None, "ktally scope drew nothing")
        yield scope
        os.write(ours, b"q")
        scope.watch(10)
        require(process.poll() == 0, "ktally scope failed")
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def cost(bench: Bench, target: list[str]) -> None:
    seconds = 2 if bench.quick else 30
    with plotting(bench, target, "100ms") as scope:
        before = scope.cpu_ns()
        size = scope.watch(seconds)
        percent = (scope.cpu_ns() - before) / seconds / 1e7
    require(size, "the plot stood still")
    bench.judge(f"{CURVES} curves at 100 ms on {COLUMNS}x{LINES}", f"{percent:.2f}% of a core",
                "under 1%", percent < 1)
    bench.note("  sent to the terminal", f"{size / seconds / 1000:.1f} kB/s")


def memory(bench: Bench, target: list[str]) -> None:
    seconds = 1 if bench.quick else 45
    with plotting(bench, target, "10ms") as scope:
        scope.watch(seconds)
        half = scope.heap_bytes()
        scope.watch(seconds)
        whole = scope.heap_bytes()
    bench.judge(f"heap at 10 ms, after {seconds} s and {2 * seconds} s",
                f"{half / MEGABYTE:.1f} MB, {whole / MEGABYTE:.1f} MB", "within 5%",
                whole < 1.05 * half)


def drift(bench: Bench, target: list[str]) -> None:
    """Counts intervals too: ends that slip would still lie near some multiple of 10 ms."""
    seconds = 1 if bench.quick else 10
    with Child(bench.build / "ktally", "scope", *target, "-I", "10ms", "-d", seconds,
               "--format", "json") as child:
        text, errors = child.communicate()
        require(child.returncode == 0, errors)
    reports = [json.loads(line) for line in text.splitlines()][:-2]
    step = 10 * MILLISECOND
    late = [(report["end_ns"] - reports[0]["start_ns"]) % step for report in reports]
    tenths = [median(late[len(late) * i // 10:len(late) * (i + 1) // 10]) for i in range(10)]
    bench.under(f"drift over {seconds} s at 10 ms", (max(tenths) - min(tenths)) / 1000, "us", 500)
    bench.note("  intervals", f"{len(reports) + 1} of {seconds * 100}")


def run(bench: Bench) -> None:
    cgroups = [bench.cgroup(f"scope/{number}") for number in range(CURVES)]
    target = ["--cgroup", str(bench.cgroup("scope")), "--by", "cgroup"]
    with bench.helper("flicker", *cgroups):
        cost(bench, target)
        memory(bench, target)
        drift(bench, target)
