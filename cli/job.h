/* SPDX-License-Identifier: BSD-2-Clause */
/* The shell's job that we belong to. */
#pragma once

#include <stdbool.h>

/*
 * Whether a shell with job control has it in the background. Our own process group does not tell:
 * timeout(1) in a script, and sudo, may keep that from the foreground while the screen is ours.
 */
bool job_is_in_background(void);
