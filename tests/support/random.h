/* SPDX-License-Identifier: BSD-2-Clause */
/* Repeatable random numbers for property tests. */
#pragma once

#include <stdint.h>

/* `state` starts as any seed, zero included. */
uint64_t random_next(uint64_t *state);
