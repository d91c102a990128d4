// SPDX-License-Identifier: BSD-2-Clause
/* The threads that are off the CPU: each with its stack, and how far it has been charged. */
#include <errno.h>
#include <stdlib.h>

#include "profile/live.h"

struct sleeper {
	struct record_head head;
	struct owner owner;
	struct kept_stack *stack;
	uint64_t charged_until_ns;
	bool counted;
	bool runnable;
	/* For its record, which is made when the sleep ends: the kernel's, then the user's. */
	uint64_t *addresses;
	size_t kernel_depth;
	size_t depth;
};

static void forget(struct live_profile *live, struct sleeper *sleeper)
{
	if (sleeper->stack)
		folder_release(live->folder, sleeper->stack);
	free(sleeper->addresses);
	dict_remove(&live->sleepers, sleeper);
}

static int keep_addresses(struct sleeper *sleeper, const struct walk *walk)
{
	sleeper->addresses = malloc((walk->depth + 1) * sizeof(uint64_t));
	if (!sleeper->addresses)
		return -ENOMEM;
	for (size_t i = 0; i < walk->depth; i++) {
		sleeper->addresses[sleeper->depth++] = walk->steps[i].address;
		sleeper->kernel_depth += walk->steps[i].site->frames[0]->kernel;
	}
	return 0;
}

int sleepers_begin(struct live_profile *live, const struct record_head *head)
{
	const struct profile_record *record = profile_record_of(head);
	struct stream_stacks *stacks = &live->bpf.stream.stacks;
	const __u64 *task = &record->sleep.task;
	struct sleeper *sleeper = dict_find(&live->sleepers, task, sizeof(*task));

	if (sleeper && record->kind == PROFILE_SLEEP_FOUND)
		return 0;
	if (sleeper) /* the end of its last sleep was lost, and counted as that */
		forget(live, sleeper);
	live->sleepers.value_size = sizeof(*sleeper);
	sleeper = dict_obtain(&live->sleepers, task, sizeof(*task), NULL);
	if (!sleeper || stream_stacks_walk(stacks, head, record->kind == PROFILE_SLEEP))
		return -ENOMEM;
	*sleeper = (struct sleeper){
		.head = *head,
		.owner = record->owner,
		.stack = folder_keep(live->folder, stacks->walk),
		.charged_until_ns = record->sleep.since_ns,
		.runnable = record->runnable,
	};
	if (!sleeper->stack)
		return -ENOMEM;
	return live->bpf.stream.sink ? keep_addresses(sleeper, stacks->walk) : 0;
}

/* `waited_ns` is the stretch at its end for which the thread could have run. */
static struct sample sleep_sample(const struct live_profile *live, const struct sleeper *sleeper,
				  uint64_t from_ns, uint64_t until_ns, uint64_t waited_ns)
{
	uint64_t length = until_ns > from_ns ? until_ns - from_ns : 0;

	return (struct sample){
		.event = live->sleep_event,
		.count = 1,
		.period = length,
		.off_cpu = true,
		.waiting_ns = sleeper->runnable || waited_ns > length ? length : waited_ns,
		.stack = {.pid = sleeper->head.owner.pid, .time_ns = until_ns},
	};
}

static int charge(struct live_profile *live, struct sleeper *sleeper, uint64_t until_ns,
		  uint64_t waited_ns)
{
	struct sample sample =
		sleep_sample(live, sleeper, sleeper->charged_until_ns, until_ns, waited_ns);

	if (!sample.period && sleeper->counted)
		return 0;
	sample.count = !sleeper->counted;
	sleeper->counted = true;
	sleeper->charged_until_ns += sample.period;
	return folder_add_kept(live->folder, &live->bpf.meter.ledger, &sleeper->owner, &sample,
			       sleeper->stack);
}

static int send(struct live_profile *live, const struct sleeper *sleeper, uint64_t until_ns,
		uint64_t waited_ns)
{
	struct sample sample =
		sleep_sample(live, sleeper, sleeper->head.made_ns, until_ns, waited_ns);
	struct stream_stacks *stacks = &live->bpf.stream.stacks;

	if (!sleeper->addresses)
		return 0;
	sample.stack.kernel = sleeper->addresses;
	sample.stack.kernel_depth = sleeper->kernel_depth;
	sample.stack.user = (struct user_stack){
		.machine = THIS_MACHINE,
		.chain = sleeper->addresses + sleeper->kernel_depth,
		.chain_depth = sleeper->depth - sleeper->kernel_depth,
	};
	return spaces_walk(stacks->spaces, &sample.stack, stacks->walk)
		       ?: live_send(live, &sleeper->head, &sample, stacks->walk);
}

static int finish(struct live_profile *live, struct sleeper *sleeper, uint64_t until_ns,
		  uint64_t waited_ns)
{
	int err = charge(live, sleeper, until_ns, waited_ns)
			  ?: send(live, sleeper, until_ns, waited_ns);

	forget(live, sleeper);
	return err;
}

int sleepers_end(struct live_profile *live, const struct record_head *head)
{
	const struct profile_record *record = profile_record_of(head);
	const __u64 *task = &record->sleep.task;
	struct sleeper *sleeper = dict_find(&live->sleepers, task, sizeof(*task));
	uint64_t waited_ns = (int64_t)record->sleep.waited_ns > 0 ? record->sleep.waited_ns : 0;
	struct sleeper stackless = {
		.owner = {.kind = OWNER_OTHER, .cpu = ANY_CPU},
		.charged_until_ns = record->sleep.since_ns,
	};

	if (sleeper && sleeper->head.made_ns == record->sleep.since_ns)
		return finish(live, sleeper, head->made_ns, waited_ns);
	if (sleeper)
		forget(live, sleeper);
	return charge(live, &stackless, head->made_ns, waited_ns);
}

int sleepers_settle(struct live_profile *live, uint64_t until_ns, bool ending)
{
	int err = 0;

	for (struct sleeper *sleeper = dict_first(&live->sleepers), *next; sleeper && !err;
	     sleeper = next) {
		next = dict_next(sleeper);
		err = ending ? finish(live, sleeper, until_ns, 0)
			     : charge(live, sleeper, until_ns, 0);
	}
	stream_flush(&live->bpf.stream);
	return err;
}

void sleepers_free(struct live_profile *live)
{
	while (live->sleepers.count)
		forget(live, dict_first(&live->sleepers));
	dict_clear(&live->sleepers);
}
