// SPDX-License-Identifier: BSD-2-Clause
/* From a recorded sample to the folder and the sink, the way that live samples go. */
#include "perfdata/recording.h"

#define RECORD_KEYS 4
/* Has nothing mapped: the addresses of a guest mean nothing in the host's process. */
#define GUEST_PID (KERNEL_PID - 1)
#define MAX_CALL_BRANCHES 128
/* Days of cycles. Only damage gives more, and it would drown all other samples. */
#define LONGEST_PERIOD ((uint64_t)1 << 48)

int samples_prepare(struct recording *recording)
{
	int err;

	if (recording->spaces)
		return 0;
	err = spaces_create(&recording->spaces, &recording->spaces_options);
	recording->folder_options.spaces = recording->spaces;
	if (!err)
		err = feature_assume_kernel(recording)
			      ?: folder_create(&recording->folder, &recording->folder_options);
	if (!err)
		err = ledger_init(&recording->ledger, &recording->target,
				  folder_sums_type(recording->folder));
	/* Or a full ledger would look for dead processes, among those of this machine. */
	recording->ledger.swept = true;
	return err;
}

static int announce(struct recording *recording, struct recorded_event *event)
{
	size_t length = strnlen(event->name, sizeof(event->name) - 16), *uses;

	recording->names_in_use.value_size = sizeof(*uses);
	uses = dict_obtain(&recording->names_in_use, event->name, length, NULL);
	if (!uses)
		return -ENOMEM;
	if (++*uses > 1)
		snprintf(event->name + length, sizeof(event->name) - length, "#%zu", *uses);
	event->in_folder = true;
	event->folder_index = recording->folder_events++;
	return folder_add_event(recording->folder, event->name, &event->attr);
}

static bool is_for_samples(const struct recording *recording, const struct perf_event_attr *attr)
{
	bool is_dummy = attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY;
	bool is_trace = attr->type >= PERF_TYPE_MAX && !attr->freq && attr->sample_period == 1;

	if (recording->folder_options.view == VIEW_BRANCHES)
		return !is_dummy && attr->sample_type & PERF_SAMPLE_BRANCH_STACK;
	return recording->folder_options.view == VIEW_SAMPLES && !is_dummy && !is_trace &&
	       !(recording->aux.is_spe && attr->type == recording->aux.pmu_type);
}

int samples_announce_events(struct recording *recording)
{
	int err = 0;

	folder_set_midr(recording->folder, recording->folder_options.midr);
	for (size_t i = 0; !err && i < recording->attrs.count; i++) {
		struct recorded_event *event = recording->attrs.events[i];

		if (!event->in_folder && is_for_samples(recording, &event->attr))
			err = announce(recording, event);
	}
	return err;
}

static struct owner owner_of(const struct keys *keys, const struct thread *thread, uint32_t cpu)
{
	struct owner owner = {.kind = OWNER_TASK, .cpu = ANY_CPU};
	const struct thread *named = thread;

	if (keys->by[KEY_CPU] && cpu < ANY_CPU)
		owner.cpu = (uint16_t)cpu;
	if (!keys_need_task(keys) || thread->tid == NO_ID)
		return owner;
	if (keys->by[KEY_THREAD]) {
		owner.pid = thread->pid;
		owner.tid = thread->tid;
		owner.born = thread->born;
	} else if (keys->by[KEY_PROCESS]) {
		owner.pid = thread->pid;
		owner.born = thread->leader->born;
		if (!keys->by[KEY_COMM] && thread->leader->comm[0])
			named = thread->leader;
	}
	memcpy(owner.comm, named->comm, COMM_SIZE);
	return owner;
}

static struct ktally_value id_value(uint32_t id)
{
	return id == NO_ID ? value_text(NULL) : value_integer(id);
}

static int send(struct recording *recording, const struct origin *origin,
		const struct thread *thread, const struct sample *sample)
{
	static const struct ktally_column columns[RECORD_KEYS] = {
		{.name = "pid", .unit = ""},
		{.name = "tid", .unit = ""},
		{.name = "comm", .unit = ""},
		{.name = "cpu", .unit = ""},
	};
	struct ktally_field keys[RECORD_KEYS + 1] = {
		{&columns[0], id_value(origin->pid == NO_ID ? thread->pid : origin->pid)},
		{&columns[1], id_value(thread->tid)},
		{&columns[2],
		 value_text(thread->comm[0] && thread->tid != NO_ID ? thread->comm : NULL)},
		{&columns[3], id_value(origin->cpu)},
	};
	struct ktally_record record = {
		.time_ns = (int64_t)origin->time + recording->epoch_ns,
		.keys = keys,
		.key_count = RECORD_KEYS,
	};
	int err = folder_fill_record(recording->folder, sample, &recording->walk, &record,
				     keys + RECORD_KEYS);

	if (err)
		return err;
	recording->sink(recording->sink_context, &record);
	recording->unflushed = true;
	return 0;
}

static void count(struct recording *recording, uint64_t time)
{
	recording->samples++;
	if (time && (!recording->first_time || time < recording->first_time))
		recording->first_time = time;
	if (time > recording->last_time)
		recording->last_time = time;
}

int samples_add(struct recording *recording, const struct origin *origin, struct sample *sample)
{
	const struct thread *thread = threads_obtain(&recording->threads, origin->pid, origin->tid);
	bool walks = recording->sink || recording->folder_options.view != VIEW_BRANCHES;
	struct owner owner;
	int err = thread ? 0 : -ENOMEM;

	if (!err && !recording->samples)
		err = samples_announce_events(recording);
	if (!err && !origin->event->in_folder)
		err = announce(recording, origin->event);
	if (!err && walks)
		err = spaces_walk(recording->spaces, &sample->stack, &recording->walk);
	if (err)
		return err;
	count(recording, origin->time);
	recording->lacks_cpu |= origin->cpu == NO_ID;
	sample->event = origin->event->folder_index;
	owner = owner_of(&recording->target.keys, thread, origin->cpu);
	err = folder_add(recording->folder, &recording->ledger, &owner, sample,
			 walks ? &recording->walk : NULL);
	return err || !recording->sink ? err : send(recording, origin, thread, sample);
}

static uint64_t context_of(uint16_t misc)
{
	switch (misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_KERNEL:
		return PERF_CONTEXT_KERNEL;
	case PERF_RECORD_MISC_HYPERVISOR:
	case PERF_RECORD_MISC_GUEST_KERNEL:
	case PERF_RECORD_MISC_GUEST_USER:
		return PERF_CONTEXT_GUEST;
	default:
		return PERF_CONTEXT_USER;
	}
}

/* A marker starts each part of a chain. */
static void split_chain(struct raw_stack *stack, const struct sample_fields *fields,
			uint64_t context)
{
	for (size_t start = 0, end; start < fields->chain_size; start = end + 1) {
		for (end = start; end < fields->chain_size; end++)
			if (fields->chain[end] >= (uint64_t)PERF_CONTEXT_MAX)
				break;
		if (context == (uint64_t)PERF_CONTEXT_KERNEL && !stack->kernel_depth) {
			stack->kernel = fields->chain + start;
			stack->kernel_depth = end - start;
		} else if (context == (uint64_t)PERF_CONTEXT_USER && !stack->user.chain_depth) {
			stack->user.chain = fields->chain + start;
			stack->user.chain_depth = end - start;
		}
		if (end < fields->chain_size)
			context = fields->chain[end];
	}
}

static void set_addresses(struct raw_stack *stack, const struct sample_fields *fields,
			  uint64_t context)
{
	if (context == (uint64_t)PERF_CONTEXT_GUEST) {
		stack->pid = GUEST_PID;
		stack->user.copy = NULL;
	} else {
		split_chain(stack, fields, context);
	}
	if (stack->user.chain_depth && !fields->stack_size)
		stack->user.copy = NULL;
	if (context == (uint64_t)PERF_CONTEXT_KERNEL) {
		if (!stack->kernel_depth) {
			stack->kernel = &fields->ip;
			stack->kernel_depth = 1;
		}
	} else if (!stack->kernel_depth && !stack->user.chain_depth && !stack->user.copy) {
		stack->user.chain = &fields->ip;
		stack->user.chain_depth = 1;
	}
}

/* With "--call-graph lbr", the branches are the calls that have not returned. */
static void chain_from_calls(struct user_stack *user, const struct sample_fields *fields,
			     uint64_t chain[MAX_CALL_BRANCHES + 1])
{
	size_t depth = 0;

	chain[depth++] = user->chain_depth ? user->chain[0] : fields->branches[0].to;
	for (size_t i = 0; i < fields->branch_count && i < MAX_CALL_BRANCHES; i++)
		chain[depth++] = fields->branches[i].from;
	user->chain = chain;
	user->chain_depth = depth;
}

/* As in perf, each count that has grown makes a sample, whose period is that growth. */
static int add_counts(struct recording *recording, const struct sample_fields *fields,
		      struct sample *sample)
{
	const struct read_counts *counts = &fields->counts;
	struct origin origin = fields->origin;
	int err = 0;

	recording->last_counts.value_size = sizeof(uint64_t);
	for (size_t i = 0; !err && i < counts->count; i++) {
		const uint64_t *words = counts->words + i * counts->stride;
		uint64_t key[2] = {words[counts->id_at]}, *last;

		origin.event = attrs_find(&recording->attrs, key[0]);
		if (!origin.event)
			continue;
		key[1] = origin.event->attr.inherit ? origin.tid : 0;
		last = dict_obtain(&recording->last_counts, key, sizeof(key), NULL);
		if (!last)
			return -ENOMEM;
		sample->period = words[0] > *last ? words[0] - *last : 0;
		*last = words[0];
		if (sample->period && sample->period < LONGEST_PERIOD)
			err = samples_add(recording, &origin, sample);
	}
	return err;
}

static int add_fields(struct recording *recording, const struct sample_fields *fields,
		      uint64_t context)
{
	const struct perf_event_attr *attr = &fields->origin.event->attr;
	uint64_t calls[MAX_CALL_BRANCHES + 1];
	struct stack_copy copy;
	struct sample sample = {
		.count = 1,
		.period = fields->period,
		.stack = {.pid = fields->origin.pid, .time_ns = recording->now},
		.branches = fields->branches,
		.branch_count = fields->branch_count,
	};

	sample.stack.user.machine = recording->spaces_options.machine;
	/* The copy may be empty, as in a fault on the stack; the registers still give a frame. */
	if (fields->registers && fields->stack && !recording->foreign_arch[0]) {
		copy = (struct stack_copy){.machine = sample.stack.user.machine};
		stack_copy_set_from_perf(&copy, attr->sample_regs_user, fields->registers);
		copy.bytes = fields->stack;
		copy.size = fields->stack_size;
		sample.stack.user.copy = copy.pc ? &copy : NULL;
	}
	set_addresses(&sample.stack, fields, context);
	if (fields->branch_count && attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
		chain_from_calls(&sample.stack.user, fields, calls);
	if (fields->counts.id_at)
		return add_counts(recording, fields, &sample);
	return samples_add(recording, &fields->origin, &sample);
}

int samples_take(struct recording *recording, const struct perf_event_header *record)
{
	enum profile_view view = recording->folder_options.view;
	struct sample_fields fields;

	if (!fields_of_sample(&recording->attrs, record, &fields) ||
	    fields.period >= LONGEST_PERIOD) {
		recording_damaged(recording, recording->record_position,
				  "a sample before this place does not fit its event");
		return 0;
	}
	if (fields.origin.time > recording->now)
		recording->now = fields.origin.time;
	if (view == VIEW_SPE || (view == VIEW_BRANCHES && !fields.branches)) {
		/* A pipe may never end, so say at once that it has nothing to show. */
		int err = recording->view_checked ? 0 : recording_check_view(recording);

		recording->view_checked = true;
		return err;
	}
	return add_fields(recording, &fields, context_of(record->misc));
}
