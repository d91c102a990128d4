/* SPDX-License-Identifier: BSD-2-Clause */
/* What every BPF header starts from: settings, reads of kernel memory, losses and notes. */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "target_types.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile struct target_settings target;
struct target_shared shared;

/* The first value of a new hash entry, which may not fit on the stack. */
char zeros[2048] __attribute__((aligned(8)));

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 2 << 20);
} notes SEC(".maps");

/*
 * A plain load is many times cheaper than a helper call, but needs a typed pointer, which older
 * kernels do not have for the current task. Each object is built both ways, since a setting would
 * double its size and so the time to load it. PEEK_INT suits bit fields, and fields whose width
 * varies.
 */
#ifndef PROBED_READS
#define DIRECT_READS true
#define PEEK(from, field) ((from)->field)
#ifdef __clang_analyzer__ /* it cannot know that a field has 1, 2, 4 or 8 bytes */
#define PEEK_INT(from, field) ((__u64)(from)->field)
#else
#define PEEK_INT(from, field) BPF_CORE_READ_BITFIELD(from, field)
#endif
#else
#define DIRECT_READS false
#define PEEK(from, field) BPF_CORE_READ(from, field)
#define PEEK_INT(from, field) BPF_CORE_READ_BITFIELD_PROBED(from, field)
#endif

#define READ_ONCE(place) (*(volatile __typeof__(place) *)&(place))
#define WRITE_ONCE(place, value) (*(volatile __typeof__(place) *)&(place) = (value))
/* Of any stronger order, newer compilers make an instruction that older kernels lack. */
#define atomic_add(place, amount)                                                                  \
	({                                                                                         \
		__typeof__(place) *added_to = &(place), added = (amount);                          \
		barrier();                                                                         \
		__atomic_fetch_add(added_to, added, __ATOMIC_RELAXED);                             \
		barrier();                                                                         \
	})

const volatile bool never;

/*
 * For a program that can start on a CPU while it is preempted or interrupted there. Since 6.13,
 * Linux gives a program one stack per CPU, where the second run overwrites the pointers of the
 * first, and that crashes the kernel. A program with a tail call keeps the ordinary stack, even if
 * the verifier then drops the call.
 */
static __always_inline void keep_ordinary_stack(void *context)
{
	if (never)
		bpf_tail_call(context, NULL, 0);
}

static __always_inline struct task_struct *current_task(void)
{
	if (DIRECT_READS)
		return bpf_get_current_task_btf();
	return (struct task_struct *)bpf_get_current_task();
}

/* A pointer as a plain number, which is what a negated one is to the verifier. */
static __always_inline __u64 address_of(const void *pointer)
{
	__u64 address = (__u64)pointer;

	asm("%0 = -%0" : "+r"(address));
	return -address;
}

static __always_inline __u32 run_state(struct task_struct *task)
{
	if (bpf_core_field_exists(task->__state))
		return PEEK(task, __state);
	return BPF_CORE_READ((struct task_struct___before_5_14 *)task, state);
}

static __always_inline bool task_is_runnable(struct task_struct *task)
{
	return run_state(task) == TASK_RUNNING;
}

/* Also the threads that io_uring, vhost and KVM add to a process, whose registers mean nothing. */
static __always_inline bool never_leaves_kernel(struct task_struct *task)
{
	/* On kernels that are too old for that field, the bit has another meaning. */
	__u32 worker = bpf_core_field_exists(task->worker_private) ? PF_USER_WORKER : 0;

	return PEEK(task, flags) & (PF_KTHREAD | PF_IO_WORKER | worker);
}

static __always_inline bool signal_is_pending(struct task_struct *task, int signal)
{
	return PEEK(task, pending.signal.sig[0]) >> (signal - 1) & 1;
}

/* The scheduler's sums spare a hook on every wakeup. Without its option, the struct is empty. */
static __always_inline bool kernel_sums_waits(void)
{
	return bpf_core_field_exists(struct sched_info, run_delay);
}

/* For how long the running task has had its CPU, by the scheduler's own record. */
static __always_inline __u64 time_since_arrival(struct task_struct *task)
{
	struct cfs_rq *queue;
	struct rq *cpu_queue;

	if (!kernel_sums_waits() || !bpf_core_field_exists(task->se.cfs_rq))
		return 0;
	queue = PEEK(task, se.cfs_rq);
	cpu_queue = PEEK(queue, rq);
	return PEEK(cpu_queue, clock) - PEEK(task, sched_info.last_arrival);
}

/* The top `bits` of a well-mixed `value`. */
static __always_inline __u32 spread(__u64 value, int bits)
{
	return (value * 0x9e3779b97f4a7c15ULL) >> (64 - bits);
}

static __always_inline __u64 mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

static __always_inline void lose(enum loss cause)
{
	atomic_add(shared.lost[cause], 1);
}

static __always_inline void send_note(void *note, __u64 size)
{
	if (bpf_ringbuf_output(&notes, note, size, 0))
		atomic_add(shared.dropped_notes, 1);
}

static __always_inline void send_news(enum note_kind kind)
{
	__u64 note = kind;

	send_note(&note, sizeof(note));
}
