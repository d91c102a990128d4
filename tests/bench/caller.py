# SPDX-License-Identifier: BSD-2-Clause
"""The getppid loop of caller.c."""

import contextlib

BATCH_CALLS = 100


class Caller:
    def __init__(self, child):
        self.child = child
        self.pid = child.pid

    def time(self, calls, company="alone"):
        """Nanoseconds per call in the median batch."""
        return float(self.child.ask(f"{company} {calls // BATCH_CALLS}"))

    def pace(self, calls, rate):
        """The calls per second that it reached."""
        return float(self.child.ask(f"pace {calls // BATCH_CALLS} {rate}"))


@contextlib.contextmanager
def caller_in(bench, cgroup):
    with bench.helper("caller", bench.cpu, bench.other_cpu) as child:
        (cgroup / "cgroup.procs").write_text(str(child.pid))
        yield Caller(child)
