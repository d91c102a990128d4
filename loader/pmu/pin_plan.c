// SPDX-License-Identifier: BSD-2-Clause
#include "pmu/pin_plan.h"

#include <errno.h>
#include <stdlib.h>

/* Bounds the work for one fork, and ends a loop made of reused pids. */
#define MAX_ANCESTORS 64

struct process {
	int parent;
	int first_slot;
	int latest_slot;
	int threads;
};

static struct process *find(const struct pin_plan *plan, int pid)
{
	return dict_find(&plan->processes, &pid, sizeof(pid));
}

static void weigh_lineage(struct pin_plan *plan, int pid, int weight)
{
	const struct process *process = find(plan, pid);

	for (int i = 0; process && i < MAX_ANCESTORS; i++) {
		plan->loads[process->first_slot] += weight;
		process = find(plan, process->parent);
	}
}

/* Ancestors do not count: a shell or a launcher mostly waits for its child. */
static int emptiest_slot(struct pin_plan *plan, int parent)
{
	int best = 0;

	weigh_lineage(plan, parent, -1);
	for (int slot = 1; slot < plan->slot_count; slot++)
		if (plan->loads[slot] < plan->loads[best])
			best = slot;
	weigh_lineage(plan, parent, 1);
	return best;
}

static int add_process(struct pin_plan *plan, int pid, int parent)
{
	bool added;
	int slot = emptiest_slot(plan, parent);
	struct process *process = dict_obtain(&plan->processes, &pid, sizeof(pid), &added);

	if (!process)
		return -ENOMEM;
	if (!added)
		plan->loads[process->first_slot]--;
	*process = (struct process){parent, slot, slot, 1};
	plan->loads[slot]++;
	return slot;
}

int pin_plan_init(struct pin_plan *plan, int slot_count, int pid)
{
	*plan = (struct pin_plan){
		.slot_count = slot_count,
		.loads = calloc((size_t)slot_count, sizeof(int)),
		.processes.value_size = sizeof(struct process),
	};
	return plan->loads ? add_process(plan, pid, 0) : -ENOMEM;
}

int pin_plan_add(struct pin_plan *plan, int pid, int parent)
{
	if (pid != parent)
		return add_process(plan, pid, parent);

	/* A process whose start was missed is taken up at its next thread. */
	int err = find(plan, pid) ? 0 : add_process(plan, pid, 0);
	struct process *process = find(plan, pid);

	if (!process)
		return err;
	process->threads++;
	process->latest_slot = (process->latest_slot + 1) % plan->slot_count;
	return process->latest_slot;
}

void pin_plan_remove(struct pin_plan *plan, int pid)
{
	struct process *process = find(plan, pid);

	if (!process || --process->threads)
		return;
	plan->loads[process->first_slot]--;
	dict_remove(&plan->processes, process);
}

void pin_plan_free(struct pin_plan *plan)
{
	dict_clear(&plan->processes);
	free(plan->loads);
}
