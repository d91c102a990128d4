# SPDX-License-Identifier: BSD-2-Clause
"""The throughput that Redis, in a runc container, loses while its system calls are timed.

redis-benchmark runs on another CPU, and may be the slower of the two. So the server's CPU time per
request is shown too.
"""

import contextlib
import csv
import os
from functools import partial
from pathlib import Path

import tracers
from container import container
from harness import Child, require

REQUESTS = 60_000
STRACE_SHARE = 10
CALLS_PER_REQUEST = 2  # a read and a write
SOCKET = "redis.sock"
# Debian's redis-server is a link to this program, which goes by the name that it is given.
PROGRAM = "redis-check-rdb"
DURABLE = "--appendonly", "yes", "--appendfsync", "always"


@contextlib.contextmanager
def redis(bench, *settings):
    command = "redis-server", "--port", 0, "--unixsocket", f"/{SOCKET}", "--save", "", *settings
    with container(bench, PROGRAM, command, "eady to accept connections") as server:
        os.sched_setaffinity(server.pid, {bench.cpu})
        yield server


def cpu_ns(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])


def load(server, requests):
    """Requests per second from 50 clients, and the server's CPU time for one."""
    before_ns = cpu_ns(server.pid)
    with Child("redis-benchmark", "-s", server.root / SOCKET, "-t", "set", "-c", 50,
               "-n", requests, "--csv") as client:
        output, errors = client.communicate()
    require(client.returncode == 0, f"redis-benchmark failed: {errors}")
    rate = float(next(csv.DictReader(output.splitlines()))["rps"])
    return rate, (cpu_ns(server.pid) - before_ns) / requests


def measure(bench, server):
    requests = REQUESTS // (3 if bench.quick else 1)
    ours = partial(tracers.ktally, bench, "--container", server.name)
    cases = [
        ("ktally --container", ours, requests),
        ("ktally --container --off-cpu", partial(ours, "--off-cpu"), requests),
        ("syscount -L", partial(tracers.syscount, server.pid), requests),
        ("bpftrace, a histogram per call", partial(tracers.bpftrace, server.pid), requests),
        ("strace -c", partial(tracers.strace, server.pid), requests // STRACE_SHARE),
    ]
    names = [name for name, _, _ in cases]

    def one_round():
        for name, tracer, count in cases:
            bare_rate, bare_ns = load(server, requests)
            rate, ns = tracers.traced(name, tracer(), partial(load, server, count),
                                      CALLS_PER_REQUEST * count)
            yield "rate", bare_rate
            yield "cpu", bare_ns
            yield (name, "rate"), rate / bare_rate - 1
            yield (name, "cpu"), ns / bare_ns - 1
        cases.reverse()

    return names, bench.rounds(one_round, most=11, seconds=36)


def print_report(bench, server):
    arguments = "syscalls", "--container", server.name, "--off-cpu", "--top", "8"
    with bench.ktally(*arguments, form="text") as ktally:
        rate, _ = load(server, REQUESTS // 3)
        report = ktally.finish()
    require("fdatasync" in report, f"the report does not show Redis syncing its log:\n{report}")
    print(f"With `{' '.join(DURABLE)}`, at {rate:,.0f} requests/s:\n\n"
          f"```\n$ ktally {' '.join(arguments)}\n{report}```\n")


def run(bench):
    with redis(bench) as server:
        names, got = measure(bench, server)
    with redis(bench, *DURABLE) as server:
        print_report(bench, server)
    bench.note("**SET from 50 clients on a unix socket**, nothing attached",
               f"{got['rate']:,.0f} requests/s, {got['cpu'] / 1000:.1f} us of server CPU each")
    for name in names:
        bench.note(name, f"{got[name, 'rate']:+.1%} throughput, {got[name, 'cpu']:+.1%} CPU")
