/* SPDX-License-Identifier: BSD-2-Clause */
/* The shell's job that we belong to. */
#pragma once

#include <stdbool.h>

/* Whether our process group is in the foreground of `terminal`. True if it does not control us. */
bool job_has_terminal(int terminal);
/*
 * For a group that is not: whether the screen is somebody else's. timeout(1) in a script, and sudo,
 * may keep us from the foreground while it is ours.
 */
bool job_is_in_background(void);
