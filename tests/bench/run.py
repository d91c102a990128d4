# SPDX-License-Identifier: BSD-2-Clause
"""Runs the benchmarks, and prints their figures as Markdown.

A benchmark is a bench_NAME.py beside this file, with a function run(bench).
"""

import argparse
import importlib
import os
import signal
import sys
from pathlib import Path

from harness import Bench, Failure


def parse_arguments(known):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the build directory")
    parser.add_argument("--only", default="", help="some of: " + ",".join(known))
    parser.add_argument("--quick", action="store_true", help="only see that they work")
    arguments = parser.parse_args()
    arguments.only = arguments.only.replace(",", " ").split() or known
    for name in arguments.only:
        if name not in known:
            parser.error(f"no benchmark {name!r}; choose from {', '.join(known)}")
    return arguments


def main():
    files = sorted(Path(__file__).parent.glob("bench_*.py"))
    arguments = parse_arguments([file.stem.removeprefix("bench_") for file in files])
    if os.geteuid() != 0:
        sys.exit("bench: making cgroups and loading BPF programs needs root: sudo make bench")
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.default_int_handler)
    try:
        with Bench(arguments.build.resolve(), arguments.quick) as bench:
            print(bench.describe())
            for name in arguments.only:
                print(f"\n### {name}\n", flush=True)
                importlib.import_module(f"bench_{name}").run(bench)
                bench.print_table()
    except (Failure, OSError) as failure:
        sys.exit(f"bench: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
