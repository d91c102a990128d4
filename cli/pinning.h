/* SPDX-License-Identifier: BSD-2-Clause */
/* --pin: a thread of ours that places the command's threads as they start. */
#pragma once

/* Before the fork: tells the command's runtime, through the environment, how many CPUs it has. */
int pinning_prepare(const char *cpus);
/* While the command is held. */
int pinning_start(int pid, const char *cpus);
/* Does nothing if it was not started. */
void pinning_stop(void);
