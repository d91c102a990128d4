# SPDX-License-Identifier: BSD-2-Clause
"""`ktally syscalls`: its cost per call, the rate of single calls, and its memory."""

import syscalls_cost
import syscalls_memory
import syscalls_stream


def run(bench):
    syscalls_cost.run(bench)
    syscalls_stream.run(bench)
    syscalls_memory.run(bench)
