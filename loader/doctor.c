// SPDX-License-Identifier: BSD-2-Clause
/* Tries what ktally needs, one thing at a time. */
#include <string.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/error.h"
#include "kernel/features.h"
#include "report/report.h"
#include "syscalls/hooks.h"
#include "target/hierarchy.h"

#define TRIAL_SPIN_NS MILLISECOND_NS

struct doctor {
	struct ktally_options options;
	struct features features;
	struct ktally_report *report;
};

static void add_check(struct doctor *doctor, const char *check, const char *status,
		      const char *detail, const char *fix)
{
	struct ktally_report *report = doctor->report;
	struct report_row *row =
		report->arena.failed ? NULL : report_add_row(report, KTALLY_ROW_PLAIN);

	if (!row)
		return;
	row->keys[0] = report_text(report, check);
	row->values[0] = report_text(report, status);
	row->values[1] = report_text(report, detail);
	row->values[2] = report_text(report, fix);
}

/* Messages have the form "cause; fix". */
static void add_problem(struct doctor *doctor, const char *check, const char *status,
			const char *message, const char *usual_fix)
{
	const char *fix = strstr(message, "; ");
	int length = (int)(fix ? (size_t)(fix - message) : strlen(message));

	add_check(doctor, check, status,
		  arena_format(&doctor->report->arena, "%.*s", length, message),
		  usual_fix || !fix ? usual_fix : fix + 2);
}

static void check_features(struct doctor *doctor)
{
	static const struct {
		enum feature feature;
		const char *check, *with, *without, *fix;
	} checks[] = {
		{FEATURE_COUNTER_TIMES, "counter times", "read in BPF at each switch",
		 "no bpf_perf_event_read_value: bpf_perf_event_read is used, and coverage is taken "
		 "per CPU in user space",
		 "none is needed, but multiplexed counts are less exact"},
		{FEATURE_TYPED_TASK, "task reads", "by plain loads",
		 "by helper calls, which costs more per event", "use Linux 5.11 or later"},
		{FEATURE_TASK_REGISTERS, "task registers",
		 "system calls in flight at the start are seen",
		 "system calls in flight at the start are left out", "use Linux 5.15 or later"},
		{FEATURE_UPROBE_MULTI, "function probes", "attached all at once",
		 "attached and detached one by one, which is slow for many",
		 "use Linux 6.10 or later"},
		{FEATURE_SAFE_ALLOC, "table memory", "taken as rows are used",
		 "taken in full at the start", "use Linux 6.1 or later, or a smaller --max-rows"},
		{FEATURE_EVERY_SWITCH, "switch hook", "one, and another if a switch goes unseen",
		 "the arriving task checks each switch too", NULL},
	};
	const struct features *features = &doctor->features;
	struct arena *arena = &doctor->report->arena;

	if (!features->has[FEATURE_BPF]) {
		add_problem(doctor, "bpf",
			    features->forced_off[FEATURE_BPF] ? "fallback" : "failed",
			    features->no_bpf.message, NULL);
		return;
	}
	add_check(doctor, "bpf", "ok", "programs load, and the kernel has BTF (else: no-bpf)",
		  NULL);
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		enum feature feature = checks[i].feature;
		const char *name = feature_fallback_name(feature);

		if (features->has[feature])
			add_check(doctor, checks[i].check, "ok",
				  arena_format(arena, "%s (else: %s)", checks[i].with, name), NULL);
		else
			add_check(doctor, checks[i].check, "fallback",
				  arena_format(arena, "%s: %s", name, checks[i].without),
				  features->forced_off[feature] ? "stop forcing it"
								: checks[i].fix);
	}
}

static void check_syscall_hooks(struct doctor *doctor)
{
	const char *check = "system call hooks";
	struct syscall_hooks hooks = {0};
	struct ktally_error error;

	if (!doctor->features.has[FEATURE_BPF])
		return;
	if (syscall_hooks_choose(&hooks, &doctor->features, &error))
		add_problem(doctor, check, "missing", error.message, NULL);
	else if (hooks.obstacle)
		add_problem(doctor, check, "missing",
			    arena_format(&doctor->report->arena,
					 "calls may be lost without perf-hooks: %s", hooks.obstacle)
				    ?: hooks.obstacle,
			    NULL);
	else if (hooks.on_perf)
		add_check(doctor, check, "fallback",
			  "perf-hooks: on perf events, which are not preempted",
			  doctor->features.forced_off[FEATURE_WHOLE_HOOKS] ? "stop forcing it"
									   : "none is needed");
	else
		add_check(doctor, check, "ok", "raw, and not preempted (else: perf-hooks)", NULL);
	syscall_hooks_free(&hooks);
}

static void check_cgroups(struct doctor *doctor)
{
	struct hierarchies hierarchies = {0};
	struct ktally_report *containers;
	const struct hierarchy *used;
	struct ktally_error error;

	hierarchies_load(&hierarchies, "/proc/self", NULL);
	used = hierarchies_default(&hierarchies);
	if (used)
		add_check(doctor, "cgroups", "ok",
			  arena_format(&doctor->report->arena, "%s, followed at %s",
				       hierarchies_layout(&hierarchies), used->mount),
			  NULL);
	hierarchies_free(&hierarchies);
	if (ktally_list(NULL, "containers", NULL, &containers, &error)) {
		add_problem(doctor, used ? "containers" : "cgroups", "missing", error.message,
			    NULL);
		return;
	}
	add_check(doctor, "containers", "ok",
		  arena_format(&doctor->report->arena, "%zu found", containers->row_count), NULL);
	ktally_report_free(containers);
}

/* Counts this very thread while it spins and makes system calls. */
static int count_self(const struct doctor *doctor, const struct ktally_count_options *count,
		      struct ktally_report **report, struct ktally_error *error)
{
	const struct ktally_selector self = {.kind = KTALLY_SELECT_THREAD};
	struct ktally_options options = {
		.size = sizeof(options),
		.selectors = &self,
		.selector_count = 1,
		.fallbacks = doctor->options.fallbacks,
		.log = doctor->options.log,
		.log_context = doctor->options.log_context,
	};
	struct ktally_meter *meter;
	int err = ktally_count_open(&options, count, &meter, error) ?: ktally_enable(meter, error);
	int64_t until_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + TRIAL_SPIN_NS;

	while (!err && clock_ns(CLOCK_THREAD_CPUTIME_ID) < until_ns)
		;
	err = err ?: ktally_read(meter, KTALLY_TOTAL, report, error);
	ktally_close(meter);
	return err;
}

static void check_counting(struct doctor *doctor)
{
	/* In the order of the columns. */
	static const struct {
		const char *check, *bad_status, *fix;
		bool must_tick;
	} checks[] = {
		{"count", "failed", NULL, true},
		{"software events", "missing", NULL, false},
		{"hardware counters", "missing",
		 "use bare metal or a virtual PMU; the other events work without", true},
		{"tracepoints", "missing", NULL, true},
		{"waits", "missing", NULL, false},
		{"throttling", "missing", NULL, false},
	};
	const struct ktally_count_options count = {
		.size = sizeof(count),
		.events = "task-clock,page-faults,cycles,raw_syscalls:sys_enter",
		.flags = KTALLY_COUNT_WAITS,
	};
	struct ktally_report *report = NULL;
	struct ktally_error error;

	if (count_self(doctor, &count, &report, &error)) {
		add_problem(doctor, "count", "failed", error.message, NULL);
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		const struct ktally_column *column = &report->columns[i];
		const struct ktally_value *value = &report->total->values[i];

		if (column->unmeasured)
			add_problem(doctor, checks[i].check, checks[i].bad_status,
				    column->unmeasured, checks[i].fix);
		else if (value->type == KTALLY_NULL || (checks[i].must_tick && !value->integer))
			add_check(doctor, checks[i].check, checks[i].bad_status,
				  "it opens, but counted nothing",
				  "stop other users of the counters");
		else
			add_check(doctor, checks[i].check, "ok",
				  arena_format(&doctor->report->arena, "measured %s", column->name),
				  NULL);
	}
	ktally_report_free(report);
}

int ktally_doctor(const struct ktally_options *options, struct ktally_report **report,
		  struct ktally_error *error)
{
	static const char *const columns[] = {"status", "detail", "fix"};
	struct utsname system;
	struct doctor doctor;
	int err = options_import(&doctor.options, sizeof(doctor.options), options, error)
			  ?: features_probe(&doctor.features, doctor.options.fallbacks, error);

	*report = NULL;
	if (err)
		return err;
	doctor.report = report_create("doctor");
	if (!doctor.report)
		return fail_memory(error);
	report_add_key(doctor.report, "check", false);
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		report_add_column(doctor.report,
				  (struct ktally_column){.name = columns[i], .unit = ""});
	uname(&system);
	add_check(&doctor, "kernel", "ok",
		  arena_format(&doctor.report->arena, "Linux %s on %s", system.release,
			       system.machine),
		  NULL);
	check_features(&doctor);
	check_syscall_hooks(&doctor);
	check_cgroups(&doctor);
	check_counting(&doctor);
	return report_finish(doctor.report, report, error);
}
