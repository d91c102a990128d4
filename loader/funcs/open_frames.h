/* SPDX-License-Identifier: BSD-2-Clause */
/* The loader's side of bpf/frames.h: the calls that have not returned. */
#pragma once

#include "calls/call_meter.h"

/*
 * Counts those of processes that have ended as unfinished, and frees their room. With `list_rest`,
 * adds the others as open. Returns 0 or a negative errno.
 */
int open_frames_sweep(struct call_meter *meter, bool list_rest);
