# SPDX-License-Identifier: BSD-2-Clause
"""ktally and its peers, each timing the system calls or a function of one target.

Each is a context that yields once it is attached. What it yields ends it, and returns how many
calls it counted.
"""

import contextlib
import json
import os
import re
import signal

from harness import Child, require

WITH_TRACEFS = ("unshare", "-m", "sh", "-c",
                'mountpoint -q "$0" || mount -t tracefs none "$0" && exec "$@"',
                "/sys/kernel/tracing")

# What the interval prints is read only once every probe is attached.
BPFTRACE_READY = 'interval:ms:50 /!@announced/ { @announced = 1; printf("ready"); }'
BPFTRACE_SYSCALLS = """
tracepoint:raw_syscalls:sys_enter /pid == $1/ { @start[tid] = nsecs; }
tracepoint:raw_syscalls:sys_exit /pid == $1/ {
    $start = @start[tid];
    if ($start) { @ns[args->id] = hist(nsecs - $start); delete(@start[tid]); }
}
"""
BPFTRACE_FUNCTION = """
uprobe:PLACE /pid == $1/ { @start[tid] = nsecs; }
uretprobe:PLACE /pid == $1/ {
    $start = @start[tid];
    if ($start) { @ns[pid] = hist(nsecs - $start); delete(@start[tid]); }
}
"""


def total_calls(report):
    return sum(row["values"]["calls"] for row in report["rows"])


def last_words(child):
    child.send_signal(signal.SIGINT)
    return "".join(child.stdout) + "".join(child.stderr)


@contextlib.contextmanager
def ktally(bench, *options):
    def finish():
        child.interrupt()
        return total_calls(child.final_report())

    with bench.ktally("syscalls", *options) as child:
        yield finish


@contextlib.contextmanager
def syscount(pid):
    def finish():
        return sum(map(int, re.findall(r"(?m) (\d+) +\d+\.\d+$", last_words(child))))

    with Child(*WITH_TRACEFS, "stdbuf", "-oL", "syscount", "-L", "-T", 500, "-p", pid) as child:
        child.expect(child.stdout, "Tracing")
        yield finish


@contextlib.contextmanager
def bpftrace(pid, script=BPFTRACE_SYSCALLS):
    def finish():
        printed = [json.loads(line) for line in last_words(child).splitlines()
                   if line.startswith('{"type": "hist"')]
        return sum(bucket["count"] for item in printed
                   for histogram in item["data"]["@ns"].values() for bucket in histogram)

    script += BPFTRACE_READY
    with Child(*WITH_TRACEFS, "bpftrace", "-f", "json", "-e", script, pid) as child:
        while "ready" not in child.expect(child.stdout):
            pass
        yield finish


def bpftrace_function(pid, function):
    program = os.readlink(f"/proc/{pid}/exe")
    return bpftrace(pid, BPFTRACE_FUNCTION.replace("PLACE", f"{program}:{function}"))


@contextlib.contextmanager
def funclatency(pid, function):
    def finish():
        return sum(map(int, re.findall(r"-> \d+ +: (\d+)", last_words(child))))

    with Child("stdbuf", "-oL", "funclatency", "-p", pid, f":{function}") as child:
        child.expect(child.stdout, "Tracing")
        yield finish


@contextlib.contextmanager
def strace(pid):
    def finish():
        return sum(map(int, re.findall(r"(\d+) total", last_words(child))))

    with Child("strace", "-f", "-c", "-U", "calls,name", "-p", pid) as child:
        child.expect(child.stderr, f"strace: Process {pid} attached")
        yield finish


def traced(name, tracer, work, calls):
    """Returns what work() does under the tracer, which must see that many calls."""
    with tracer as finish:
        figure = work()
        counted = finish()
    require(counted >= calls, f"{name} counted {counted} of {calls} calls")
    return figure
