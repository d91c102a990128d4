// SPDX-License-Identifier: BSD-2-Clause
/* Charges each CPU's time and counters to the owner of the CPU, whenever that changes. */
#include "count_types.h"
#include "counters.h"
#include "table.h"
#include "waits.h"

struct meter_task {
	struct wait wait;
};

#include "target_hooks.h"

const volatile struct count_settings count;
struct count_shared count_shared;

static __always_inline struct count_cpu *this_cpu(void)
{
	return cpu_state(bpf_get_smp_processor_id());
}

/* A multiplexed count is scaled by its own CPU's times, so it may not be mixed with others. */
static __always_inline bool must_keep_cpu(const struct count_sums *sums)
{
	const __u64 *words = &sums->words[FIXED_WORDS];
	__u64 missed = 0;

	if (table.by_cpu || (counters.timed && !counters.have_times))
		return true;
	for (__u64 i = 0; i < MAX_COUNTERS && i < counters.timed; i++)
		missed |= words[i * TIMED_WORDS + 1] ^ words[i * TIMED_WORDS + 2];
	return missed;
}

static __always_inline void evict(struct count_cpu *cpu, struct count_cell *cell)
{
	struct count_sums *row;

	cell->owner.cpu = must_keep_cpu(&cell->sums) ? cpu->cpu : ANY_CPU;
	row = shared_row(&cpu->control, &cell->owner);
	if (!row) {
		struct count_cell *overflow = overflow_cell(&cpu->control, 0);

		if (!overflow)
			return;
		overflow->owner.kind = OWNER_OTHER;
		row = &overflow->sums;
		lose(LOSS_ROWS);
	}
	if (row->seen_ns < cell->sums.seen_ns)
		row->seen_ns = cell->sums.seen_ns;
	for (__u32 i = 0; i < FIXED_WORDS + MAX_COUNTER_WORDS && i < FIXED_WORDS + counter_words();
	     i++) {
		atomic_add(row->words[i], cell->sums.words[i]);
		cell->sums.words[i] = 0;
	}
}

/* Of the owner's two cells, the one longer out of use makes way. Returns the one that it gets. */
static __noinline __u32 find_cell(struct count_cpu *cpu, __u32 index)
{
	struct count_cell *cell = cell_at(cpu->control.first_cell + index);
	struct count_cell *twin = cell_at(cpu->control.first_cell + (index ^ 1));

	if (!cell || !twin)
		return index;
	if (same_owner(&twin->owner, &cpu->owner))
		return index ^ 1;
	if (twin->sums.seen_ns < cell->sums.seen_ns) {
		cell = twin;
		index ^= 1;
	}
	if (cell->sums.seen_ns)
		evict(cpu, cell);
	copy_owner(&cell->owner, &cpu->owner);
	return index;
}

static __always_inline void claim_cell(struct count_cpu *cpu, __u64 now)
{
	__u32 index = spread(owner_hash(&cpu->owner), table.cell_bits),
	      first = cpu->control.first_cell;
	struct count_cell *cell = cell_at(first + index);

	if (cell && !same_owner(&cell->owner, &cpu->owner)) {
		index = find_cell(cpu, index);
		cell = cell_at(first + index);
	}
	if (cell)
		cell->sums.seen_ns = now;
	cpu->cell = first + index;
}

static __always_inline struct count_cell *owners_cell(const struct count_cpu *cpu)
{
	return cpu->owner.kind != OWNER_NOBODY ? cell_at(cpu->cell) : NULL;
}

static __always_inline void settle_time(struct count_cpu *cpu, struct count_cell *cell, __u64 now)
{
	if (cell) {
		cell->sums.words[WORD_TIME] += now - cpu->since_ns;
		cell->sums.words[WORD_SWITCHES] += cpu->switches;
		cell->sums.words[WORD_MIGRATIONS] += cpu->migrations;
	}
	cpu->switches = 0;
	cpu->migrations = 0;
	cpu->since_ns = now;
}

static __always_inline void settle_counters(struct count_cpu *cpu, struct count_cell *cell)
{
	advance_counters(cpu->cpu, cpu->readings, cell ? &cell->sums.words[FIXED_WORDS] : NULL);
}

/* Charges the CPU's owner with all that happened since it was last charged. */
static __always_inline void settle(struct count_cpu *cpu, __u64 now)
{
	struct count_cell *cell = owners_cell(cpu);

	settle_time(cpu, cell, now);
	settle_counters(cpu, cell);
}

static __always_inline void adopt(struct count_cpu *cpu, const struct owner *owner, __u64 now)
{
	copy_owner(&cpu->owner, owner);
	if (owner->kind != OWNER_NOBODY)
		claim_cell(cpu, now);
}

static __always_inline void stop(struct count_cpu *cpu)
{
	cpu->owner.kind = OWNER_NOBODY;
	barrier();
	WRITE_ONCE(cpu->control.measuring, false);
}

static __always_inline bool is_waiting(const struct task_state *state)
{
	return state && state->meter.wait.since_ns >= count_shared.waits_from_ns;
}

static __always_inline struct task_state *state_if_measured(struct task_struct *task)
{
	struct task_state *state = task_state_find(task);
	struct owner owner = {};

	if (state || !owner_select(&owner, task) || owner.kind != OWNER_TASK)
		return state;
	return task_state_create(task);
}

/* `task` has just got the CPU, whose owner is already its own. */
static __always_inline void end_wait(struct count_cpu *cpu, struct task_struct *task,
				     struct task_state *state, __u64 now)
{
	struct count_cell *cell = cpu->owner.kind == OWNER_TASK ? cell_at(cpu->cell) : NULL;
	__u64 waited = now - state->meter.wait.since_ns;

	state->meter.wait.since_ns = 0;
	if (cell && (__s64)waited > 0) {
		cell->sums.words[WORD_WAIT] += waited;
		cell->sums.words[WORD_THROTTLED] +=
			wait_throttled(&state->meter.wait, task, waited);
	}
}

static __always_inline void switch_waits(struct count_cpu *cpu, struct task_struct *prev,
					 bool preempted, struct task_struct *next)
{
	struct task_state *state = state_if_measured(prev);
	__u64 now = 0;

	if (state && (preempted || task_is_runnable(prev))) {
		now = bpf_ktime_get_ns();
		wait_begin(&state->meter.wait, prev, now);
	} else if (state) {
		state->meter.wait.since_ns = 0;
	}
	state = task_state_find(next);
	if (is_waiting(state))
		end_wait(cpu, next, state, now ? now : bpf_ktime_get_ns());
}

/*
 * Gives the CPU to the running task's owner, outside of a switch: the task has moved or is being
 * renamed, or it got the CPU in a switch that the hook did not see. The scheduler knows when that
 * was, so time can be put right. The counters can be split only if it was `just_now`; else they go
 * to the likelier side, and that is a loss.
 *
 * One function for all rare cases keeps the programs small, and so the start quick.
 */
__noinline int reassess(bool just_now, bool renaming)
{
	struct task_struct *task = current_task();
	struct count_cpu *cpu = this_cpu();
	__u64 now = bpf_ktime_get_ns(), ran = 0;
	struct task_state *state;
	struct owner owner = {};
	bool unseen, late;

	if (!cpu)
		return 0;
	unseen = cpu->running != task_handle(task);
	late = unseen && !just_now;
	if (late)
		ran = time_since_arrival(task);
	if (ran > now - cpu->since_ns)
		ran = now - cpu->since_ns;
	cpu->running = task_handle(task);
	cpu->switches += unseen;
	if (owner_of(&owner, task) && renaming)
		owner_rename(&owner, task, cpu->new_comm);
	if (!same_owner(&owner, &cpu->owner)) {
		struct count_cell *cell = owners_cell(cpu);
		bool mostly_the_new = cell ? 2 * ran > now - cpu->since_ns : cpu->switches <= 2;

		if (!late || !mostly_the_new)
			settle_counters(cpu, cell);
		settle_time(cpu, cell, now - ran);
		adopt(cpu, &owner, now);
		if (late && counters.count) {
			lose(LOSS_UNSEEN_SWITCHES);
			send_news(NOTE_SWITCH_UNSEEN);
		}
	}
	state = count.waits && unseen && count_shared.tracks_waits ? task_state_find(task) : NULL;
	if (is_waiting(state))
		end_wait(cpu, task, state, now - ran);
	return 0;
}

static __always_inline void change_owner(struct count_cpu *cpu, struct task_struct *next)
{
	struct owner owner = {};

	owner_of(&owner, next);
	if (!same_owner(&owner, &cpu->owner)) {
		__u64 now = bpf_ktime_get_ns();

		settle(cpu, now);
		adopt(cpu, &owner, now);
	}
}

static __always_inline void switch_owner(struct count_cpu *cpu, struct task_struct *prev,
					 struct task_struct *next)
{
	cpu->running = task_handle(next);
	/* As in perf, a switch counts for the task that leaves, a migration for the one that comes.
	 */
	cpu->switches++;
	if (!plainly_same_owner(prev, next))
		change_owner(cpu, next);
	/* The kernel keeps this bit while any cpu-migrations event is open; the loader opens one.
	 */
	if (count.migrations)
		cpu->migrations += PEEK_INT(next, sched_migrated);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(count_switch, bool preempted, struct task_struct *prev, struct task_struct *next)
{
	struct count_cpu *cpu = this_cpu();

	if (!cpu)
		return 0;
	if (cpu->control.busy) {
		lose(LOSS_SKIPPED_HOOKS);
		return 0;
	}
	if (cpu->control.measuring) {
		if (cpu->running != task_handle(prev))
			reassess(false, false);
		switch_owner(cpu, prev, next);
	}
	if (count.waits && count_shared.tracks_waits)
		switch_waits(cpu, prev, preempted, next);
	return 0;
}

/* Attached only on a kernel that has been seen to keep some switches from the hook above. */
SEC("raw_tp/sched_exit_tp")
int switch_arrival(void *context)
{
	struct task_struct *task = current_task();
	struct count_cpu *cpu = this_cpu();

	if (!cpu || cpu->running == task_handle(task) || !cpu_enter(&cpu->control))
		return 0;
	if (cpu->control.measuring)
		reassess(true, false);
	cpu_leave(&cpu->control);
	return 0;
}

static __always_inline void meter_owner_changed(const char *new_comm)
{
	struct count_cpu *cpu = this_cpu();

	if (!cpu || !cpu_enter(&cpu->control))
		return;
	if (new_comm) {
		__builtin_memset(cpu->new_comm, 0, sizeof(cpu->new_comm));
		bpf_probe_read_kernel_str(cpu->new_comm, sizeof(cpu->new_comm), new_comm);
	}
	if (cpu->control.measuring)
		reassess(false, new_comm != NULL);
	cpu_leave(&cpu->control);
}

/* Run on each CPU by the loader. This is also what credits a task that is never switched out. */
SEC("raw_tp")
int table_control(__u64 *args)
{
	__u32 number = bpf_get_smp_processor_id();
	struct count_cpu *cpu = cpu_state(number);
	__u64 command = args[0], half = args[1], now;

	if (!cpu || cpu->control.busy)
		return CONTROL_BUSY;
	if (command == CONTROL_START) {
		cpu->cpu = number;
		cpu->running = task_handle(current_task());
		cpu->control.measuring = true;
		turn_to(&cpu->control, number, half);
	}
	if (!cpu->control.measuring)
		return 0;
	reassess(false, false);
	now = bpf_ktime_get_ns();
	settle(cpu, now);
	turn_to(&cpu->control, number, half);
	if (command == CONTROL_STOP)
		stop(cpu);
	else if (cpu->owner.kind != OWNER_NOBODY)
		claim_cell(cpu, now);
	return 0;
}

/* A CPU's perf events freeze for good when it goes offline. It pauses until they are reopened. */
SEC("tp_btf/cpuhp_enter")
int BPF_PROG(count_hotplug, unsigned int changing)
{
	struct count_cpu *cpu = this_cpu();

	if (!cpu || !announce_hotplug(&cpu->control, changing) || !cpu_enter(&cpu->control))
		return 0;
	if (cpu->control.measuring) {
		settle(cpu, bpf_ktime_get_ns());
		stop(cpu);
	}

	cpu_leave(&cpu->control);
	return 0;
}

static __always_inline void begin_wait(struct task_struct *task)
{
	struct task_state *state;

	if (!count_shared.tracks_waits || PEEK_INT(task, on_cpu))
		return;
	state = state_if_measured(task);
	if (state && !is_waiting(state))
		wait_begin(&state->meter.wait, task, bpf_ktime_get_ns());
}

SEC("tp_btf/sched_wakeup")
int BPF_PROG(waits_wakeup, struct task_struct *task)
{
	begin_wait(task);
	return 0;
}

SEC("tp_btf/sched_wakeup_new")
int BPF_PROG(waits_birth, struct task_struct *task)
{
	begin_wait(task);
	return 0;
}

SEC("tp_btf/sched_migrate_task")
int BPF_PROG(waits_migrate, struct task_struct *task, int new_cpu)
{
	struct task_state *state = task_state_find(task);

	if (count_shared.tracks_waits && is_waiting(state) && new_cpu != task->wake_cpu)
		wait_leaves_queue(&state->meter.wait, task, bpf_ktime_get_ns());
	return 0;
}

SEC("raw_tp")
int waits_probe(void *context)
{
	return kernel_times_throttling();
}

/* Finds the tasks that are waiting already when the meter is enabled. */
SEC("iter/task")
int waits_seed(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (task && task_is_runnable(task))
		begin_wait(task);
	return 0;
}

/* Lists the waits in progress, or a task that is starved would show none. */
SEC("iter/task")
int waits_list(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;
	struct open_wait open = {};
	struct task_state *state;
	__u64 since;

	if (!task)
		return 0;
	state = task_state_find(task);
	if (!state)
		return 0;
	since = READ_ONCE(state->meter.wait.since_ns);
	if (since < count_shared.waits_from_ns || since >= count_shared.walk_ns ||
	    !owner_of(&open.owner, task))
		return 0;
	open.owner.cpu = task->wake_cpu;
	open.wait_ns = count_shared.walk_ns - since;
	open.throttled_ns = wait_throttled(&state->meter.wait, task, open.wait_ns);
	bpf_seq_write(context->meta->seq, &open, sizeof(open));
	return 0;
}
