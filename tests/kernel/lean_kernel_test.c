// SPDX-License-Identifier: BSD-2-Clause
/* Kernels built without some option, made up by renaming its fields in the sandbox's BTF. */
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "harness.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

SANDBOXED_SUITE(lean_kernel);

static void hide_fields(const char *const *names)
{
	FILE *real = fopen(KERNEL_BTF, "re"), *copy = fopen("btf", "we");
	struct stat file;
	size_t size;
	char *types;

	cr_assert(real && copy && !fstat(fileno(real), &file));
	size = (size_t)file.st_size;
	types = malloc(size);
	cr_assert(types && fread(types, 1, size, real) == size);
	for (; *names; names++) {
		char whole[32] = "", *found; /* with a NUL on either side */

		snprintf(whole + 1, sizeof(whole) - 1, "%s", *names);
		found = memmem(types, size, whole, strlen(*names) + 2);
		if (found)
			found[1] = 'X';
	}
	cr_assert(fwrite(types, 1, size, copy) == size && !fclose(copy) && !fclose(real));
	free(types);
	cr_assert(!mount("btf", KERNEL_BTF, NULL, MS_BIND, NULL));
}

static void expect_mention(json_object *report, const char *option)
{
	expect_contains(json_object_to_json_string(report), option);
}

/* The struct is in every task; only its members depend on the option. */
Test(lean_kernel, without_sched_info_waits_are_unmeasured)
{
	hide_fields((const char *[]){"run_delay", "last_arrival", "last_queued", NULL});
	expect_calls(run_report("count -e " CALLS " --by comm -- actor calls 9"), 9, "comm=actor");
	expect_mention(run_report("syscalls --off-cpu -- actor calls 9"), "CONFIG_SCHED_INFO");
	expect_mention(run_report("profile --off-cpu --symbols elf -- actor calls 9"),
		       "CONFIG_SCHED_INFO");
}

Test(lean_kernel, without_group_scheduling_throttling_is_unmeasured)
{
	json_object *report;

	hide_fields((const char *[]){"cfs_rq", NULL});
	report = run_report("count --waits -e " CALLS " -- actor calls 9");
	expect_equal(printed_total(report, CALLS), 9);
	expect_unmeasured(report, "throttled_ns");
	run_report("syscalls --off-cpu -- actor calls 9");
	run_report("profile --off-cpu --symbols elf -- actor calls 9");
}

/* Only then can the first probe find out, and name the option. */
Test(lean_kernel, without_uprobes_the_programs_load)
{
	hide_fields((const char *[]){"utask", NULL});
	run_report("funcs actor:main -- actor calls 9");
}
