/* SPDX-License-Identifier: BSD-2-Clause */
#pragma once

#include "harness.h"

/* A test of `ktally syscalls`, and the same as perf_hooks_NAME with that fallback forced. */
#define TEST_BOTH_HOOKS(suite, name)                                                               \
	static void name(void);                                                                    \
	Test(suite, name)                                                                          \
	{                                                                                          \
		name();                                                                            \
	}                                                                                          \
	Test(suite, perf_hooks_##name)                                                             \
	{                                                                                          \
		setenv("KTALLY_FALLBACK", sandbox_fallbacks("perf-hooks"), 1);                     \
		name();                                                                            \
	}                                                                                          \
	static void name(void)
