# SPDX-License-Identifier: BSD-2-Clause
"""What timing adds to a function's call, how true its times are, and how fast probes attach."""

import json
import platform
import time
from functools import partial

import tracers
from bench_redis import PROGRAM as REDIS
from caller import BATCH_CALLS
from harness import Child, added, require

CALLS = 20_000
SPINS = 2_000
MANY = 2_000
FUNCLATENCY, BPFTRACE = "funclatency", "bpftrace, a histogram"
TIMED, EXITS, COUNTED = "ktally", "ktally --returns exits", "ktally --count-only"
# Each function of callee.c: what it is, the entry that ktally must find on x86-64, and the target.
FUNCTIONS = {"framed": ("that starts `endbr64; push`", "cheap", 0.3),
             "bare": ("with no cheap site", "stepped", 1.05)}


def list_functions(bench, spec):
    with Child(bench.build / "ktally", "list", "functions", spec, "--format", "json") as child:
        text, errors = child.communicate()
    require(child.returncode == 0, errors)
    return [row["values"] for row in json.loads(text)["rows"]]


def check_sites(bench):
    for function, (_, entry, _) in FUNCTIONS.items():
        sites = [(row["entry"], row["returns"])
                 for row in list_functions(bench, f"{bench.program('callee')}:{function}")]
        require(sites == [(entry, "trampoline")] or platform.machine() != "x86_64",
                f"{function} would be probed as {sites}, which is not the case to be measured")


def call(callee, function, calls=CALLS):
    return float(callee.ask(f"{function} {calls // BATCH_CALLS}"))


def under_ktally(bench, callee, function, *options, calls=CALLS):
    """Returns the program's own figure, and the values of its row."""
    spec = f"{bench.program('callee')}:{function}"
    with bench.ktally("funcs", spec, "-p", callee.pid, *options) as ktally:
        figure = call(callee, function, calls)
        ktally.interrupt()
        report = ktally.final_report()
    counted = tracers.total_calls(report)
    require(counted == calls, f"ktally counted {counted} of {calls} calls of {function}")
    return figure, report["rows"][0]["values"]


def costs(bench, callee, function):
    bare = call(callee, function)
    yield "nothing", bare
    for name, peer in (FUNCLATENCY, tracers.funclatency), (BPFTRACE, tracers.bpftrace_function):
        tracer = peer(callee.pid, function)
        yield name, tracers.traced(name, tracer, partial(call, callee, function), CALLS) - bare
    for name in TIMED, EXITS, COUNTED:
        figure, values = under_ktally(bench, callee, function, *name.split()[1:])
        yield name, figure - bare
        if name != COUNTED:
            yield (name, "mean"), values["mean_ns"]
            yield (name, "net"), values["net_mean_ns"]


def spin_error(bench, callee):
    own_ns, values = under_ktally(bench, callee, "spin", calls=SPINS)
    return 100 * (values["net_mean_ns"] / own_ns - 1)


def attach_and_detach(bench, many):
    start = time.perf_counter()
    with bench.ktally("funcs", f"{bench.program('many')}:many_*", "-p", many.pid) as ktally:
        yield "attach", time.perf_counter() - start
        many.ask()
        start = time.perf_counter()
        ktally.interrupt()
        calls = [row["values"]["calls"] for row in ktally.final_report()["rows"]]
        yield "detach", time.perf_counter() - start
    require(calls == [1] * MANY, f"ktally saw {sum(calls)} calls of {len(calls)} functions")


def measure(bench):
    with bench.helper("callee", bench.cpu) as callee, bench.helper("many") as many:
        def one_round():
            for function in FUNCTIONS:
                for name, figure in costs(bench, callee, function):
                    yield (function, name), figure
            yield "spin", spin_error(bench, callee)
            yield from attach_and_detach(bench, many)

        return bench.rounds(one_round, most=9, seconds=35)


def tabulate_costs(bench, figures):
    for function, (kind, _, limit) in FUNCTIONS.items():
        bench.note(f"**A function {kind}**, nothing attached",
                   f"{figures[function, 'nothing']:.0f} ns")
        for name in FUNCLATENCY, BPFTRACE:
            bench.note(name, added(figures[function, name]))
        ours = figures[function, TIMED]
        bench.ratio(TIMED, added(ours), ours, figures[function, FUNCLATENCY], limit, FUNCLATENCY)
        for name in EXITS, COUNTED:
            bench.note(name, added(figures[function, name]))


def tabulate_truth(bench, figures):
    bench.note("**Net means**", "")
    for function, (kind, _, _) in FUNCTIONS.items():
        for name in TIMED, EXITS:
            net, mean = figures[function, (name, "net")], figures[function, (name, "mean")]
            bench.judge(f"{name}, an empty function {kind}", f"{net:.0f} ns of {mean:.0f} ns",
                        "under 300 ns, or a quarter", net < max(300, mean / 4))
    bench.judge("a 50 us spin, against its own clock", f"{figures['spin']:+.1f}%", "within 5%",
                abs(figures["spin"]) <= 5)


def tabulate_sites(bench):
    bench.note("**Functions with a cheap entry**", "")
    for name, binary in ("libc", "libc"), ("Redis", REDIS):
        entries = [row["entry"] for row in list_functions(bench, f"{binary}:*")]
        cheap = entries.count("cheap")
        bench.note(name, f"{cheap / len(entries):.0%}: {cheap:,} of {len(entries):,}")


def run(bench):
    check_sites(bench)
    figures = measure(bench)
    tabulate_costs(bench, figures)
    tabulate_truth(bench, figures)
    tabulate_sites(bench)
    bench.note(f"**{MANY:,} functions**", "")
    bench.under("from the start to \"measuring\"", figures["attach"], "s", 2)
    bench.under("from the signal to the exit", figures["detach"], "s", 2)
