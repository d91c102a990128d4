// SPDX-License-Identifier: BSD-2-Clause
/* The meter of system calls. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/plain_locale.h"
#include "calls/call_meter.h"
#include "syscalls/hooks.h"
#include "syscalls/names.h"

#include "syscalls.skel.h"
#include "syscalls_probed.skel.h"

#define NUMBER_NAME_SIZE 16

struct syscall_meter {
	struct call_meter calls;
	struct syscalls_bpf *skeleton;
	struct syscalls_settings settings;
	struct syscall_hooks hooks;
	bool has_blind_spot;
	char name[NUMBER_NAME_SIZE]; /* of the record on its way, where these are made up */
	char errno_name[ERRNO_NAME_SIZE];
};

/* A number that is newer than the tables, or that means nothing, is its own name. */
static const char *name_of(uint64_t item, char buffer[NUMBER_NAME_SIZE])
{
	const char *name = syscall_name((enum syscall_abi)(item >> 32), (uint32_t)item);

	if (!name)
		snprintf(buffer, NUMBER_NAME_SIZE, "%d", (int32_t)item);
	return name ? name : buffer;
}

static void add_keys(void *columns, struct ktally_report *report)
{
	(void)columns;
	report_add_key(report, "syscall", false);
	report_add_key(report, "abi", true);
}

static void show_keys(void *columns, struct ktally_report *report, struct ktally_value *keys,
		      uint64_t item)
{
	char buffer[NUMBER_NAME_SIZE];

	(void)columns;
	keys[0] = report_text(report, name_of(item, buffer));
	keys[1] = report_text(report, syscall_abi_name((enum syscall_abi)(item >> 32)));
}

static size_t decode(struct call_meter *calls, const struct call_record *call, const __u64 *own,
		     struct ktally_record *record, struct ktally_field *keys,
		     struct ktally_field *values)
{
	static const struct ktally_column key_columns[] = {
		{.name = "syscall", .unit = ""},
		{.name = "abi", .unit = "", .annotation = true},
	};
	static const struct ktally_column columns[] = {
		{.name = "result", .unit = ""},	 {.name = "errno", .unit = "", .annotation = true},
		{.name = "arg0", .unit = "hex"}, {.name = "arg1", .unit = "hex"},
		{.name = "arg2", .unit = "hex"}, {.name = "arg3", .unit = "hex"},
		{.name = "arg4", .unit = "hex"}, {.name = "arg5", .unit = "hex"},
	};
	struct syscall_meter *meter = (struct syscall_meter *)calls;
	const char *abi = syscall_abi_name((enum syscall_abi)(call->item >> 32));

	record->name = name_of(call->item, meter->name);
	keys[0] = (struct ktally_field){&key_columns[0], value_text(record->name)};
	keys[1] = (struct ktally_field){&key_columns[1], value_text(abi)};
	record->key_count += ARRAY_SIZE(key_columns);
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		values[i].column = &columns[i];
	values[0].value = value_integer((int64_t)own[SYSCALL_ARGUMENTS]);
	values[1].value =
		value_text(call->outcome ? errno_name(call->outcome, meter->errno_name) : NULL);
	if (call->outcome == OUTCOME_UNFINISHED || call->outcome == OUTCOME_SIGSYS)
		values[0].value.type = KTALLY_NULL;
	if (call->outcome == OUTCOME_UNFINISHED)
		values[1].value.type = KTALLY_NULL;
	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		values[2 + i].value =
			(struct ktally_value){.type = KTALLY_UNSIGNED, .unsigned_integer = own[i]};
	return ARRAY_SIZE(columns);
}

static int list_open(struct call_meter *meter)
{
	return call_meter_walk_open(meter, "calls_list");
}

static const struct call_kind syscall_kind = {add_keys, show_keys, decode, list_open,
					      SYSCALL_RECORD_WORDS};

static void describe_hooks(const struct syscall_meter *meter, struct ktally_report *report)
{
	if (meter->hooks.obstacle)
		report_add_note(
			report,
			arena_format(&report->arena,
				     "tasks that share a CPU may lose calls, as the fallback "
				     "perf-hooks cannot be had: %s",
				     meter->hooks.obstacle));
	else if (!meter->hooks.on_perf && meter->calls.bpf.meter.lost.counts[LOST_SKIPPED_HOOKS])
		report_add_note(report, "if this kernel preempts its hooks, --fallback perf-hooks "
					"keeps calls from being skipped");
}

static void describe(struct ktally_meter *meter, struct ktally_report *report)
{
	call_meter_describe(meter, report);
	if (report->final)
		describe_hooks((struct syscall_meter *)meter, report);
	if (((struct syscall_meter *)meter)->has_blind_spot)
		report_add_loss(
			report, "open-calls", 1,
			"calls in flight are found only in ktally's own pid namespace, so those of "
			"other tasks are missing from \"unfinished\"; run it in the host's");
	if (!meter->features.has[FEATURE_TASK_REGISTERS] && report->final)
		report_add_note(report,
				"calls that were in flight at the start are left out; seeing "
				"them takes Linux 5.15");
}

static void release(struct ktally_meter *meter)
{
	syscall_hooks_free(&((struct syscall_meter *)meter)->hooks);
	call_meter_release(meter);
	syscalls_bpf__destroy(((struct syscall_meter *)meter)->skeleton);
}

static const struct meter_type syscalls_type = {
	.kind = "syscalls",
	.enable = call_meter_enable,
	.disable = call_meter_disable,
	.poll = bpf_meter_poll,
	.gather = call_meter_gather,
	.describe = describe,
	.release = release,
};

static void configure(struct syscall_meter *meter)
{
	struct syscalls_settings *settings = &meter->settings;
	size_t clock_words = meter->calls.settings.clock_words;

#ifdef __aarch64__
	settings->arm64 = true;
#endif
	for (int abi = 0; abi < ABI_COUNT; abi++) {
		settings->signal_returns[abi][0] = (__u32)syscall_number(abi, "rt_sigreturn");
		settings->signal_returns[abi][1] = (__u32)syscall_number(abi, "sigreturn");
		if (settings->signal_returns[abi][1] == (__u32)-1)
			settings->signal_returns[abi][1] = settings->signal_returns[abi][0];
	}
	settings->record_at = CALL_WORDS + meter->calls.settings.extra_words;
	settings->clock_at =
		settings->record_at + (meter->calls.bpf.stream.sink ? SYSCALL_RECORD_WORDS : 0);
	settings->snapshot_at = (__u32)(settings->clock_at + clock_words);
	meter->skeleton->rodata->syscalls = *settings;
	call_meter_configure(&meter->calls, CALL_METER_MEMORY(meter->skeleton),
			     offsetof(struct syscall_task, words) +
				     (settings->clock_at + 3 * clock_words) * sizeof(__u64));
	programs_want(&meter->calls.bpf.programs, "calls_seed",
		      meter->calls.bpf.meter.features.has[FEATURE_TASK_REGISTERS]);
	syscall_hooks_configure(&meter->hooks, &meter->calls.bpf.programs);
	programs_want(&meter->calls.bpf.programs, "take_row", meter->hooks.on_perf);
}

static int start(struct syscall_meter *meter, struct ktally_error *error)
{
	struct bpf_meter *bpf = &meter->calls.bpf;
	int err = syscall_hooks_choose(&meter->hooks, &bpf->meter.features, error);

	if (err)
		return err;
	if (BPF_METER_OPEN(bpf, syscalls, meter->skeleton))
		return fail_memory(error);
	configure(meter);
	meter->has_blind_spot = !target_is_tasks(&bpf->meter.target) && in_own_pid_namespace();
	err = call_meter_start(&meter->calls, CALL_METER_MEMORY(meter->skeleton), error)
		      ?: syscall_hooks_attach(&meter->hooks, &bpf->programs, error);
	if (err)
		return err;
	if (meter->hooks.on_perf)
		table_take_by_program(&bpf->table, "take_row", &meter->skeleton->bss->taken_row);
	bpf_meter_set_description(bpf,
				  meter->settings.filters ? "some system calls" : "system calls");
	if (bpf->meter.features.has[FEATURE_TASK_REGISTERS])
		err = programs_walk(&bpf->programs, "calls_seed", 0, NULL, NULL);
	return err ? fail(error, EIO, "cannot walk the tasks: %s", strerror(-err)) : 0;
}

int ktally_syscalls_open(const struct ktally_options *given,
			 const struct ktally_syscalls_options *given_own, struct ktally_meter **out,
			 struct ktally_error *error)
{
	IN_PLAIN_LOCALE;
	struct ktally_syscalls_options own;
	struct ktally_options options;
	struct syscall_meter *meter;
	struct ktally_meter *base = NULL;
	const char *only;
	int err = meter_create(&base, sizeof(*meter), &syscalls_type, error);

	err = err ?: meter_take_options(base, &options, given, error);
	err = err ?: options_import(&own, sizeof(own), given_own, error);
	if (err)
		return meter_deliver(base, err, out);
	meter = (struct syscall_meter *)base;
	only = own.only;
	meter->calls.kind = &syscall_kind;
	meter->calls.columns.errors = true;
	base->target.keys.own_key = "syscall";
	meter->settings.filters = only != NULL;
	meter->settings.excludes = only && only[0] == '!';
	bpf_meter_begin(&meter->calls.bpf, &options);
	err = only ? syscall_set_parse(meter->settings.wanted, only + meter->settings.excludes,
				       error)
		   : 0;
	err = err
		      ?: call_meter_prepare(
				 &meter->calls, &options,
				 (struct call_options){own.events, own.flags, own.slower_ns},
				 error);
	err = err ?: start(meter, error);
	bpf_meter_end(&meter->calls.bpf);
	return meter_deliver(base, err, out);
}
