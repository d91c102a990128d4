/* SPDX-License-Identifier: BSD-2-Clause */
/* Whether a task can lose its CPU at any point in the kernel. */
#pragma once

#include <stdbool.h>

/* By the model in force now. True if that cannot be told. */
bool kernel_preempts(void);

/* Whether the last preempt= of a kernel's command line names a model that does not. */
bool boot_asks_no_preemption(const char *command_line);
