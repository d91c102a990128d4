// SPDX-License-Identifier: BSD-2-Clause
/* The doctor's findings on kernels whose features are known. */
#include <sys/utsname.h>

#include "base/text.h"
#include "harness.h"

SANDBOXED_SUITE(guest_doctor);

static void expect_finding(json_object *report, const char *check, const char *fallback,
			   bool needed)
{
	cr_expect_str_eq(run_diagnosis(report, check, "status"), needed ? "fallback" : "ok", "%s",
			 check);
	expect_contains(run_diagnosis(report, check, "detail"), fallback);
}

Test(guest_doctor, names_the_fallbacks_that_this_kernel_needs)
{
	struct utsname system;
	json_object *report;
	bool old;

	need_guest();
	uname(&system);
	old = text_after(system.release, "5.10.");
	report = run_once("ktally doctor");
	cr_expect_str_eq(run_diagnosis(report, "count", "status"), "ok");
	cr_expect_str_eq(run_diagnosis(report, "tracepoints", "status"), "ok");
	expect_finding(report, "task reads", "probe-read", old);
	expect_finding(report, "table memory", "prealloc", old);
	/* Debian's kernels preempt by default since before their hooks could be. */
	expect_finding(report, "system call hooks", "perf-hooks",
		       strverscmp(system.release, "7.2") >= 0);
	/* Other releases of 6.12 have the helper, or may have it back. */
	if (text_after(system.release, "6.12.122"))
		expect_finding(report, "counter times", "counter-read", true);
	else if (!text_after(system.release, "6.12."))
		expect_finding(report, "counter times", "counter-read", false);
}
