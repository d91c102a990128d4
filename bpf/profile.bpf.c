// SPDX-License-Identifier: BSD-2-Clause
/* Samples stacks on the CPU, and times them off it. */
#include "profile_types.h"

#define meter_task profile_task

#include "counters.h"
#include "sleeps.h"
#include "table_hooks.h"
#include "target_hooks.h"

#define STACK_WORDS (MAX_TAKEN_FRAMES_SIZE / sizeof(__u64))

const volatile struct profile_settings profile;

static __always_inline struct profile_cpu *measured_cpu(__u32 number)
{
	struct profile_cpu *cpu = cpu_state(number);

	return cpu && READ_ONCE(cpu->control.measuring) ? cpu : NULL;
}

/* Starts the payload of a record. */
static __always_inline struct profile_record *add_owner(struct record_head *head,
							struct task_struct *task)
{
	struct profile_record *record = record_payload(head);

	*record = (struct profile_record){};
	__builtin_memcpy(&record->owner, &head->owner, OWNER_SHORT_SIZE);
	if (rows_are_by_task())
		owner_add_task(&record->owner, task);
	if (!table.by_cpu)
		record->owner.cpu = ANY_CPU;
	return record;
}

static __always_inline const __u64 *stack_words(const void *record)
{
	return record + PROFILE_STACK_AT;
}

/* Returns whether the drafted sample was added to the table, where equal hashes prove nothing. */
__noinline int sum_sample(__u32 index)
{
	struct profile_cpu *cpu = cpu_state(bpf_get_smp_processor_id());
	struct draft *draft = draft_at(index);
	struct profile_record *record, *sums;
	struct profile_key key = {};
	__u64 words, period, difference = 0;
	struct record_head *row;

	if (!profile.sums || !cpu || !draft)
		return false;
	record = record_payload(&draft->head);
	words = draft->head.stack_size / sizeof(__u64);
	for (__u32 i = 0; i < STACK_WORDS && i < words; i++)
		key.hash = mix(key.hash, stack_words(&draft->head)[i]);
	key.event = record->event;
	copy_owner(&key.owner, &record->owner);
	period = record->sample.period;
	record->sample.count = record->sample.period = 0;
	row = shared_row_starting(&cpu->control, &key, &draft->head);
	record->sample.count = 1;
	record->sample.period = period;
	if (!row)
		return false;
	for (__u32 i = 0; i < STACK_WORDS && i < words; i++)
		difference |= stack_words(row)[i] ^ stack_words(&draft->head)[i];
	if (difference)
		return false;
	sums = record_payload(row);
	atomic_add(sums->sample.count, 1);
	atomic_add(sums->sample.period, period);
	return true;
}

/* The loader has to see a process once, and to open its files, before its samples can wait. */
static __always_inline bool can_be_summed(const struct record_head *head)
{
	const struct taken_stack *stack = (const void *)stack_words(head);

	return profile.sums && stack->extra == STACK_FRAMES_ONLY &&
	       (!stack->image || image_is_framed(stack->image));
}

static __always_inline void take_sample(void *context, const struct owner *owner, __u64 event,
					__u64 period, const __u64 branch_room)
{
	struct task_struct *task = current_task();
	struct profile_record *record;
	struct record_head *head;

	head = record_begin(context, task, owner, bpf_ktime_get_ns(),
			    sizeof(*record) + branch_room);
	if (!head)
		return;
	record = add_owner(head, task);
	record->event = event;
	record->sample.count = 1;
	record->sample.period = period;
	if (branch_room) {
		long bytes = bpf_read_branch_records(context, record + 1, branch_room, 0);

		record->branch_count = bytes > 0 ? (__u64)bytes / BRANCH_BYTES : 0;
	} else if (can_be_summed(head) && sum_sample(draft_holding(head)->index)) {
		draft_release(draft_holding(head));
		return;
	}
	draft_send(draft_holding(head)->index);
}

/* Whether the stretch that ends here passes the test of --when. It starts the next one. */
__noinline int end_stretch(void)
{
	__u32 number = bpf_get_smp_processor_id();
	struct profile_cpu *cpu = cpu_state(number);
	struct bpf_perf_event_value whole = {}, part = {};
	__u64 limit, scaled;

	if (!profile.tests_ratio || !cpu)
		return false;
	if (read_counter(number * 2, &whole) || read_counter(number * 2 + 1, &part)) {
		lose(LOSS_COUNTER_READS);
		return false;
	}
	limit = (whole.counter - cpu->whole) * profile.ratio;
	scaled = (part.counter - cpu->part) << RATIO_BITS;
	cpu->whole = whole.counter;
	cpu->part = part.counter;
	return profile.below ? scaled < limit : scaled > limit;
}

static __always_inline bool passes_test(void)
{
	if (!profile.tests_ratio)
		return true;
	atomic_add(profile_shared.tested, 1);
	if (!end_stretch())
		return false;
	atomic_add(profile_shared.passed, 1);
	return true;
}

/* Returning 0 keeps the sample out of the event's own buffer. */
SEC("perf_event")
int profile_overflow(struct bpf_perf_event_data *context)
{
	struct profile_cpu *cpu = measured_cpu(bpf_get_smp_processor_id());
	struct owner owner = {};
	__u64 event;

	if (!cpu || !owner_select(&owner, current_task()) || owner.kind != OWNER_TASK ||
	    !passes_test() || !cpu_enter(&cpu->control))
		return 0;
	event = profile.cookies ? bpf_get_attach_cookie(context) : 0;
	if (profile.branches)
		take_sample(context, &owner, event, context->sample_period,
			    MAX_BRANCHES * BRANCH_BYTES);
	else
		take_sample(context, &owner, event, context->sample_period, 0);
	cpu_leave(&cpu->control);
	return 0;
}

/* The kernel runs this for every hit, whatever the event's period. */
SEC("tracepoint")
int profile_hit(void *context)
{
	struct profile_cpu *cpu = measured_cpu(bpf_get_smp_processor_id());
	__u64 event = profile.cookies ? bpf_get_attach_cookie(context) % MAX_PROFILE_EVENTS : 0;
	struct task_struct *task = current_task();
	struct owner owner = {};

	keep_ordinary_stack(context);
	if (!cpu || !owner_select(&owner, task) || owner.kind != OWNER_TASK ||
	    !stream_wants(&owner, task) || !cpu_enter(&cpu->control))
		return PASS_ON;
	if (++cpu->hits[event] >= profile.periods[event]) {
		cpu->hits[event] = 0;
		take_sample(context, &owner, event, profile.periods[event], 0);
	}
	cpu_leave(&cpu->control);
	return PASS_ON;
}

static __always_inline void begin_sleep(void *context, struct task_struct *task, bool preempted,
					__u64 now)
{
	struct owner owner = {};
	struct task_state *state = sleeper_if_wanted(&owner, task);
	struct record_head *head;

	if (!state)
		return;
	remember_sleep(state, task, &owner, now);
	head = record_begin(context, task, &owner, now, sizeof(struct profile_record));
	state->meter.stackless = true;
	if (!head)
		return;
	describe_sleep(add_owner(head, task), task, PROFILE_SLEEP, now,
		       preempted || task_is_runnable(task));
	state->meter.stackless = !record_send(context, head);
}

/* Two programs, so that the verifier walks each once rather than their product. */
SEC("tp_btf/sched_switch")
int BPF_PROG(profile_leaves, bool preempted, struct task_struct *prev)
{
	end_unseen_sleep();
	if (measured_cpu(bpf_get_smp_processor_id()) && is_measured(prev))
		begin_sleep(ctx, prev, preempted, bpf_ktime_get_ns());
	return 0;
}

static __always_inline void name_thread(struct task_struct *task)
{
	struct record_head *head;
	struct owner owner = {};

	if (!profile.names_threads || !owner_select(&owner, task) || owner.kind != OWNER_TASK ||
	    !stream_wants(&owner, task))
		return;
	head = record_begin(NULL, task, &owner, bpf_ktime_get_ns(), sizeof(struct profile_record));
	if (!head)
		return;
	add_owner(head, task)->kind = PROFILE_THREAD;
	record_send(NULL, head);
}

/* A sample belongs to whoever its task belongs to at that moment. */
static __always_inline void meter_owner_changed(const char *new_comm)
{
}

SEC("tp_btf/sched_switch")
int BPF_PROG(profile_arrives, bool preempted, struct task_struct *prev, struct task_struct *next)
{
	if (profile.off_cpu) {
		struct task_state *state = task_state_find(next);

		if (is_asleep(state))
			end_sleep(next, state, bpf_ktime_get_ns());
	}
	if (profile.tests_ratio && is_measured(next))
		end_stretch();
	name_thread(prev);
	return 0;
}

/* Run by the loader on each CPU, for the threads that are still on it. */
SEC("raw_tp")
int profile_running(void *context)
{
	name_thread(current_task());
	return 0;
}

/* For a kernel that keeps some switches from the hook above. */
SEC("raw_tp/sched_exit_tp")
int switch_arrival(void *context)
{
	return end_unseen_sleep();
}

/* Finds the tasks that were off the CPU when the meter was enabled. */
SEC("iter/task")
int profile_seed(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	__u64 from_ns = profile_shared.from_ns;
	struct task_state *state;
	struct record_head *head;
	struct owner owner = {};

	if (!task || PEEK_INT(task, on_cpu) || !measured_cpu(task->wake_cpu))
		return 0;
	state = sleeper_if_wanted(&owner, task);
	if (!state || is_asleep(state))
		return 0;
	head = record_create(true, task, &owner, from_ns, sizeof(struct profile_record));
	if (head) {
		take_sleepers_stacks(task, head, sizeof(struct profile_record));
		describe_sleep(add_owner(head, task), task, PROFILE_SLEEP_FOUND, from_ns,
			       task_is_runnable(task));
		draft_send(draft_holding(head)->index);
	}
	/* It may have woken since, and even have gone back to sleep or exited. */
	if (!is_asleep(state))
		remember_sleep(state, task, &owner, from_ns);
	if ((PEEK_INT(task, on_cpu) || has_left_for_good(task)) &&
	    READ_ONCE(state->meter.since_ns) == from_ns)
		end_sleep(task, state, bpf_ktime_get_ns());
	return 0;
}

SEC("raw_tp")
int profile_probe(void *context)
{
	return kernel_times_waits();
}
