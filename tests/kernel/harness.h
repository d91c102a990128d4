/* SPDX-License-Identifier: BSD-2-Clause */
/* All that a test on the real kernel needs. A helper that cannot do its job fails the test. */
#pragma once

#include <criterion/criterion.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "child.h"
#include "figures.h"
#include "ktally.h"
#include "printed.h"
#include "run.h"
#include "sandbox.h"

#define SANDBOXED_SUITE(name) TestSuite(name, .init = sandbox_open, .fini = sandbox_close)

/* The event that the actor's `calls` step makes, and nothing else in it does. */
#define CALLS "syscalls:sys_enter_getppid"

/* Exactly one row matches the filter that follows, and it holds this many calls. */
#define expect_calls(report, expected, ...)                                                        \
	expect_equal(printed_value(printed_row(report, __VA_ARGS__), CALLS), expected)

/* The same for the completed calls and the errors in a row of `ktally syscalls`. */
#define expect_syscalls(report, calls, errors, ...)                                                \
	do {                                                                                       \
		json_object *matching = printed_row(report, __VA_ARGS__);                          \
		expect_equal(printed_value(matching, "calls"), calls);                             \
		expect_equal(printed_value(matching, "errors"), errors);                           \
	} while (0)

#define expect_no_loss(report)                                                                     \
	cr_expect(json_object_object_length(printed_member(report, "lost")) == 0, "lost: %s",      \
		  json_object_to_json_string(printed_member(report, "lost")))

#define expect_equal(actual, expected)                                                             \
	do {                                                                                       \
		int64_t exactly = (expected);                                                      \
		expect_between(actual, exactly, exactly);                                          \
	} while (0)

#define expect_between(actual, low, high)                                                          \
	do {                                                                                       \
		int64_t seen = (actual);                                                           \
		int64_t least = (low);                                                             \
		int64_t most = (high);                                                             \
		cr_expect(seen >= least && seen <= most,                                           \
			  "%s is %" PRId64 ", outside %" PRId64 "..%" PRId64, #actual, seen,       \
			  least, most);                                                            \
	} while (0)

/* Within 2% of the scheduler's figure, which leaves out what the hypervisor stole. */
#define expect_cpu_time(actual, reference, stolen)                                                 \
	do {                                                                                       \
		int64_t scheduled = (reference);                                                   \
		expect_between(actual, scheduled - scheduled / 50 - sandbox.pause_ns,              \
			       scheduled + scheduled / 50 + sandbox.pause_ns + (stolen));          \
	} while (0)

#define expect_contains(text, part)                                                                \
	cr_expect(strstr(text, part), "\"%s\" is not in:\n%.2000s", part, text)
