// SPDX-License-Identifier: BSD-2-Clause
#include "perfdata/threads.h"

static struct thread *slot_of(struct threads *threads, uint32_t tid)
{
	threads->by_tid.value_size = sizeof(struct thread);
	if (!threads->last_found || threads->last_found->tid != tid)
		threads->last_found = dict_obtain(&threads->by_tid, &tid, sizeof(tid), NULL);
	if (threads->last_found)
		threads->last_found->tid = tid;
	return threads->last_found;
}

static void begin(struct threads *threads, struct thread *thread, struct thread *leader)
{
	*thread = (struct thread){
		.pid = leader->tid,
		.tid = thread->tid,
		.born = ++threads->births,
		.leader = leader,
	};
	leader->living++;
	if (!thread->tid)
		strcpy(thread->comm, "swapper");
}

static struct thread *begin_in(struct threads *threads, struct thread *thread, uint32_t pid)
{
	struct thread *leader = slot_of(threads, pid);

	if (!leader)
		return NULL;
	if (leader != thread && leader->leader != leader)
		begin(threads, leader, leader);
	begin(threads, thread, leader);
	return thread;
}

struct thread *threads_obtain(struct threads *threads, uint32_t pid, uint32_t tid)
{
	struct thread *thread = slot_of(threads, tid);

	if (!thread || (thread->leader && (pid == NO_ID || pid == thread->pid)))
		return thread;
	return begin_in(threads, thread, pid == NO_ID ? tid : pid);
}

struct thread *threads_fork(struct threads *threads, uint32_t pid, uint32_t tid, uint32_t parent)
{
	const struct thread *found = dict_find(&threads->by_tid, &parent, sizeof(parent));
	struct thread before = found ? *found : (struct thread){0};
	struct thread *thread = slot_of(threads, tid);

	if (!thread || !begin_in(threads, thread, pid))
		return NULL;
	memcpy(thread->comm, before.comm, sizeof(thread->comm));
	return thread;
}

bool threads_end(struct thread *thread)
{
	if (thread->ended || !thread->leader->living)
		return false;
	thread->ended = true;
	return !--thread->leader->living;
}

void threads_free(struct threads *threads)
{
	dict_clear(&threads->by_tid);
}
