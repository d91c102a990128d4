# SPDX-License-Identifier: BSD-2-Clause
"""What benchmarks share: cgroups, child processes, interleaved rounds and the table."""

import contextlib
import json
import os
import platform
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

# Up to the kernel and the machine's other tasks; ktally attaches a second hook after the first.
UNSEEN = "unseen-switches"
FLAT = 1.25  # what still counts as the same cost


class Failure(Exception):
    """The figures would mean nothing."""


def require(condition, message):
    if not condition:
        raise Failure(message)


def added(nanoseconds):
    return f"{nanoseconds:+.0f} ns"


def cgroup_mount():
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, path, kind, *_ = line.split()
        if kind == "cgroup2":
            return Path(path)
    raise Failure("cgroup v2 is not mounted")


def remove_cgroup(path):
    """A cgroup stays busy for a moment after its last task has been told to end."""
    deadline = time.monotonic() + 5
    while True:
        try:
            return path.rmdir()
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.01)


class Child(subprocess.Popen):
    """A process with its streams piped, that does not outlive its `with` block."""

    def __init__(self, *command, **options):
        pipe = subprocess.PIPE
        super().__init__([str(word) for word in command], text=True,
                         stdin=pipe, stdout=pipe, stderr=pipe, **options)

    def __exit__(self, *exception):
        if exception[0]:
            self.kill()
        with contextlib.suppress(BrokenPipeError):
            super().__exit__(*exception)

    def expect(self, stream, start=""):
        line = stream.readline()
        if not line or not line.startswith(start):
            self.kill()
            raise Failure(f"{self.args[0]} failed: {line}{self.stderr.read()}")
        return line

    def await_measuring(self):
        """Returns the line in which ktally says so, whatever it says before."""
        said = ""
        for line in self.stderr:
            if line.startswith("ktally: measuring"):
                return line
            said += line
        raise Failure(f"{self.args[0]} failed: {said}")

    def ask(self, question=""):
        print(question, file=self.stdin, flush=True)
        return self.expect(self.stdout)


class Ktally(Child):
    def interrupt(self):
        """Returns once the final report has been made and is being written."""
        self.send_signal(signal.SIGINT)
        require(self.stdout.read(1) == "{", "ktally gave no report")

    def finish(self):
        """Ends a run whose output is text or in a file, and returns what was printed."""
        self.send_signal(signal.SIGINT)
        text = self.stdout.read()
        require(self.wait() == 0, f"ktally failed: {self.stderr.read()}")
        return text

    def final_report(self):
        """Call after interrupt()."""
        report = json.loads("{" + self.stdout.read())
        require(self.wait() == 0, f"ktally failed: {self.stderr.read()}")
        lost = {cause: n for cause, n in report["lost"].items() if cause != UNSEEN}
        require(not lost, f"ktally lost data: {lost}")
        return report


class Bench(contextlib.ExitStack):
    def __init__(self, build, quick):
        super().__init__()
        self.build = build
        self.quick = quick
        self.rows = []
        self.mount = cgroup_mount()
        self.root = self.mount / f"ktally-bench-{os.getpid()}"
        self.cgroups = set()
        # Workloads get the last CPU; the harness and the tools stay off it where they can.
        cpus = os.sched_getaffinity(0)
        self.cpu = max(cpus)
        self.other_cpu = min(cpus)
        os.sched_setaffinity(0, cpus - {self.cpu} or cpus)

    def describe(self):
        model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        return (f"{model[1] if model else platform.machine()}, {os.cpu_count()} CPUs, "
                f"Linux {platform.release()}, load {os.getloadavg()[0]:.1f}."
                + (" Quick run: the figures mean little." if self.quick else ""))

    def cgroup(self, name):
        """Makes a cgroup of our own, with its parents, and keeps it until the end."""
        path = self.root / name
        if path not in self.cgroups:
            if path != self.root:
                self.cgroup(path.parent)
            path.mkdir()
            self.callback(remove_cgroup, path)
            self.cgroups.add(path)
        return path

    def scratch(self):
        """A directory for a `with` block; on a disk, which /tmp often is not."""
        return tempfile.TemporaryDirectory(prefix="ktally-bench-", dir="/var/tmp")

    def program(self, name):
        return self.build / "bench" / name

    @contextlib.contextmanager
    def helper(self, name, *arguments):
        """One of the programs beside this file, once it is ready."""
        with Child(self.program(name), *arguments) as child:
            child.expect(child.stdout, "ready")
            yield child

    @contextlib.contextmanager
    def ktally(self, *arguments, form="json"):
        """ktally, once it is measuring."""
        with Ktally(self.build / "ktally", *arguments, "--format", form) as child:
            child.await_measuring()
            yield child
            require(child.poll() is not None, "the benchmark did not check ktally's report")

    def visit(self, cgroups, program="visit"):
        """Runs a task in each cgroup."""
        with Child(self.program(program)) as child:
            _, errors = child.communicate("".join(f"{path}\n" for path in cgroups))
            require(child.returncode == 0, errors)

    def rounds(self, one_round, most, seconds):
        """Repeats one_round(), which yields (name, figure) for every case, ours and the peer's.

        Returns each name's median. Past `seconds`, three rounds are enough.
        """
        figures = {}
        deadline = time.monotonic() + seconds
        for done in range(1, 2 if self.quick else most + 1):
            for name, figure in one_round():
                figures.setdefault(name, []).append(figure)
            if done >= 3 and time.monotonic() > deadline:
                break
        print(f"Rounds: {done}; each figure is their median.\n")
        return {name: median(values) for name, values in figures.items()}

    def note(self, case, figure):
        self.rows.append((case, figure, "", "", ""))

    def judge(self, case, figure, target, met):
        self.rows.append((case, figure, "", target, "met" if met else "missed"))

    def under(self, case, value, unit, limit):
        self.judge(case, f"{value:.1f} {unit}", f"under {limit} {unit}", value < limit)

    def ratio(self, case, figure, value, peer, limit, peer_name):
        target = f"at most {limit}x {peer_name}"
        if value <= 0 or peer <= 0:
            self.rows.append((case, figure, "", target, "lost in noise"))
        else:
            self.rows.append((case, figure, f"{value / peer:.2f}x", target,
                              "met" if value / peer <= limit else "missed"))

    def print_table(self):
        for row in [("Case", "Figure", "Ratio", "Target", "Result"), ("---",) * 5, *self.rows]:
            print("| " + " | ".join(row) + " |", flush=True)
        self.rows = []
