# SPDX-License-Identifier: BSD-2-Clause
"""What timing adds to a system call. Each case is compared with a bare run just before it."""

from functools import partial

import tracers
from caller import BATCH_CALLS, Caller, caller_in
from container import container
from harness import FLAT, added, require

CALLS = 100_000
STRACE_CALLS = 3_000
SELECTORS = "--cgroup", "--container", "-p"
OURS = "--cgroup", "-p", "--cgroup --off-cpu", "-p --off-cpu"
PERF_HOOKS = "--cgroup --fallback perf-hooks"
SYSCOUNT, BPFTRACE, STRACE = "syscount -L", "bpftrace, a histogram per call", "strace -c"


def under_empty_pair(bench, loop, hooks="syscalls"):
    with bench.helper("hook", bench.program("empty.bpf.o"), hooks, bench.cpu) as hook:
        figure = loop.time(CALLS)
        hook.ask()
        loop.time(CALLS)
        runs = int(hook.ask())
    require(runs >= CALLS, f"the empty pair saw {runs} of {CALLS} calls")
    return figure


def under_peer(name, peer, loop, calls=CALLS, company="alone"):
    return tracers.traced(name, peer(loop.pid), partial(loop.time, calls, company), calls)


def under_ktally(bench, loop, options, company="alone"):
    # A second thread runs for as long as the first, but may have to share its CPU.
    least = CALLS if company == "alone" else CALLS + BATCH_CALLS
    return tracers.traced("ktally", tracers.ktally(bench, *options),
                          partial(loop.time, CALLS, company), least)


def beside_ktally(bench, loop, target, options):
    with tracers.ktally(bench, *options) as finish:
        figure = loop.time(CALLS)
        target.time(BATCH_CALLS)
        counted = finish()
    require(BATCH_CALLS <= counted < 2 * BATCH_CALLS,
            f"ktally {options[0]} counted {counted} calls, of a target that made {BATCH_CALLS}")
    return figure


def list_cases(bench, loop, cgroup, box):
    """Yields the name, the loop's company, and the function that times it."""
    yield "empty", "alone", partial(under_empty_pair, bench, loop)
    yield "clocks", "alone", partial(under_empty_pair, bench, loop, "clocks")
    for selector, value in zip(SELECTORS, (box.cgroup, box.name, box.pid)):
        yield (("untargeted", selector), "alone",
               partial(beside_ktally, bench, loop, Caller(box), [selector, value]))
    for name in *OURS, PERF_HOOKS:
        selector, *more = name.split()
        options = [selector, loop.pid if selector == "-p" else cgroup, *more]
        yield name, "alone", partial(under_ktally, bench, loop, options)
    yield SYSCOUNT, "alone", partial(under_peer, SYSCOUNT, tracers.syscount, loop)
    yield BPFTRACE, "alone", partial(under_peer, BPFTRACE, tracers.bpftrace, loop)
    yield STRACE, "alone", partial(under_peer, STRACE, tracers.strace, loop, STRACE_CALLS)
    if bench.other_cpu != bench.cpu:
        for company in "same", "other":
            yield company, company, partial(under_ktally, bench, loop, ["--cgroup", cgroup],
                                            company)
        yield (("same", SYSCOUNT), "same",
               partial(under_peer, SYSCOUNT, tracers.syscount, loop, company="same"))


def measure(bench):
    cgroup = bench.cgroup("caller")
    command = "caller", bench.cpu, bench.other_cpu
    with (caller_in(bench, cgroup) as loop,
          container(bench, bench.program("caller"), command, "ready") as box):
        cases = list(list_cases(bench, loop, cgroup, box))

        def one_round():
            for name, company, timed in cases:
                bare = loop.time(CALLS, company)
                yield ("bare", company), bare
                yield name, timed() - bare
            cases.reverse()

        return bench.rounds(one_round, most=9, seconds=16)


def tabulate_traced(bench, ns):
    bench.note("**A getppid call**, nothing attached", f"{ns['bare', 'alone']:.0f} ns")
    bench.note("empty programs on sys_enter and sys_exit", added(ns["empty"]))
    bench.note("the same with a clock read in each", added(ns["clocks"]))
    for name in SYSCOUNT, BPFTRACE, STRACE:
        bench.note(name, added(ns[name]))
    for name in OURS:
        bench.ratio(f"ktally {name}", added(ns[name]), ns[name], ns[SYSCOUNT], 0.4, SYSCOUNT)
    bench.note(f"ktally {PERF_HOOKS}", added(ns[PERF_HOOKS]))


def tabulate_untargeted(bench, ns):
    bare, empty = ns["bare", "alone"], ns["empty"]
    bench.note("**A call of a task that is no target**, with the empty programs",
               f"{bare + empty:.0f} ns")
    for selector in SELECTORS:
        ours = ns["untargeted", selector]
        bench.ratio(f"ktally {selector}, the whole call", f"{bare + ours:.0f} ns", bare + ours,
                    bare + empty, 1.15, "with the empty programs")
        bench.ratio(f"ktally {selector}, the added part alone", added(ours), ours, empty, 1.15,
                    "what they add")


def tabulate_contention(bench, ns):
    title = "**Two threads on two CPUs**"
    if "same" not in ns:
        bench.note(title, "not run: there is one CPU")
        return
    bench.note(f"{title}, nothing attached", f"{ns['bare', 'same']:.0f} ns")
    bench.ratio("ktally, both on one row", added(ns["same"]), ns["same"], ns["--cgroup"], FLAT,
                "one thread")
    bench.note(f"{SYSCOUNT}, both on one row", added(ns["same", SYSCOUNT]))
    # Two CPUs that are one core slow each other down without sharing any memory.
    bench.note("ktally, each on a row of its own", added(ns["other"]))


def run(bench):
    ns = measure(bench)
    tabulate_traced(bench, ns)
    tabulate_untargeted(bench, ns)
    tabulate_contention(bench, ns)
