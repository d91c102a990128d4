/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The kernel types and fields that ktally touches, and no others. CO-RE finds each field by name
 * when a program is loaded, so order and gaps mean nothing. A ___suffix marks another kernel's
 * spelling of the same type.
 */
#pragma once

#include "bpf_abi.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct kernfs_node {
	const char *name;
	__u64 id;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct signal_struct {
	int nr_threads;
};

struct rq {
	__u64 clock;
	__u64 clock_pelt;
	unsigned long lost_idle_time;
};

struct cfs_rq {
	struct rq *rq;
	int throttle_count;
	__u64 throttled_clock_pelt;
	__u64 throttled_clock_pelt_time;
	__u64 throttled_clock_self;	 /* 6.5 */
	__u64 throttled_clock_self_time; /* 6.5 */
};

struct sched_entity {
	struct cfs_rq *cfs_rq;
};

struct sched_info {
	unsigned long long run_delay;
	unsigned long long last_arrival;
	unsigned long long last_queued;
};

struct thread_info {
	unsigned long flags;
	__u32 status; /* x86 */
};

struct mm_struct {
	unsigned long exec_vm;
	unsigned long end_code;
	unsigned long start_stack;
};

struct uprobe_task {
	unsigned int depth;
};

struct seccomp {
	int mode;
};

struct sigpending {
	struct {
		unsigned long sig[1];
	} signal;
};

struct pt_regs___x86 {
	unsigned long ax;
	unsigned long orig_ax;
};

struct pt_regs___arm64 {

	__s32 syscallno;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state;
	unsigned int flags;
	unsigned int policy;
	int on_cpu; /* one byte on newer kernels */
	int wake_cpu;
	unsigned int sched_migrated : 1;
	unsigned int in_execve : 1;
	int pid;
	int tgid;
	__u64 start_time;
	char comm[16];
	struct sched_entity se;
	struct sched_info sched_info;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	void *worker_private;
	struct signal_struct *signal;
	struct sigpending pending;
	struct seccomp seccomp;
	__u64 self_exec_id;
	struct mm_struct *mm;
	struct uprobe_task *utask;
	struct css_set *cgroups;
};

struct task_struct___before_5_14 {
	long state;
};

struct thread_struct___x86 {
	unsigned long fsbase;
};

struct task_struct___x86 {
	struct thread_struct___x86 thread;
};

struct thread_struct___arm64 {
	struct {
		unsigned long tp_value;
	} uw;
};

struct task_struct___arm64 {
	struct thread_struct___arm64 thread;
};

/* Registers come first, so the offset depends on the architecture. */
struct bpf_perf_event_data {
	__u64 sample_period;
};

struct trace_event_raw_sys_enter {
	long id;
};

struct trace_event_raw_sys_exit {
	long ret;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop

#define TASK_RUNNING 0
#define TASK_ASLEEP 0x3 /* interruptibly or not */
#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_USER_WORKER 0x4000
#define PF_KTHREAD 0x200000

#define X86_TS_COMPAT 0x2
#define ARM64_TIF_32BIT (1UL << 22)

#define SCHED_FIFO 1
#define SCHED_RR 2
#define SCHED_DEADLINE 6
