/* SPDX-License-Identifier: BSD-2-Clause */
/* Where each architecture keeps a system call's number and arguments. */
#pragma once

#include "common.h"
#include "syscalls_types.h"

#define X32_BIT 0x40000000

const volatile struct syscalls_settings syscalls;

static __always_inline bool in_compat_call(struct task_struct *task)
{
	if (syscalls.arm64)
		return PEEK(task, thread_info.flags) & ARM64_TIF_32BIT;
	/* Per call, not per process: 64-bit code may use int 0x80. */
	return PEEK(task, thread_info.status) & X86_TS_COMPAT;
}

static __always_inline __u64 syscall_item(struct task_struct *task, __u32 number)
{
	if (in_compat_call(task))
		return (__u64)ABI_COMPAT << 32 | number;
	if (!syscalls.arm64 && number >> 30 == 1)
		return (__u64)ABI_X32 << 32 | (number & ~X32_BIT);
	return number;
}

static __always_inline bool syscall_is_wanted(__u64 item)
{
	__u64 bit = (item >> 32) * FILTERED_NUMBERS + (__u32)item;

	if (!syscalls.filters)
		return true;
	barrier_var(bit);
	if ((__u32)item >= FILTERED_NUMBERS || bit >= ABI_COUNT * FILTERED_NUMBERS)
		return syscalls.excludes;
	return (syscalls.wanted[bit / 64] >> bit % 64 & 1) != syscalls.excludes;
}

/* Negative outside of a call. */
static __always_inline __s32 syscall_number(struct pt_regs *registers)
{
	if (syscalls.arm64)
		return BPF_CORE_READ((struct pt_regs___arm64 *)registers, syscallno);
	return (__s32)BPF_CORE_READ((struct pt_regs___x86 *)registers, orig_ax);
}

static __always_inline void syscall_arguments(struct pt_regs *registers, __u64 item, __u64 *to)
{
	bool compat = item >> 32 == ABI_COMPAT;
	__u64 all[X86_DI + 1];

	if (syscalls.arm64) {
		bpf_probe_read_kernel(to, SYSCALL_ARGUMENTS * sizeof(*to), registers);
	} else {
		bpf_probe_read_kernel(all, sizeof(all), registers);
		to[0] = compat ? all[X86_BX] : all[X86_DI];
		to[1] = compat ? all[X86_CX] : all[X86_SI];
		to[2] = all[X86_DX];
		to[3] = compat ? all[X86_SI] : all[X86_R10];
		to[4] = compat ? all[X86_DI] : all[X86_R8];
		to[5] = compat ? all[X86_BP] : all[X86_R9];
	}
	for (int i = 0; compat && i < SYSCALL_ARGUMENTS; i++)
		to[i] = (__u32)to[i];
}

static __always_inline __s64 syscall_result(__u64 item, __s64 result)
{
	/* A 32-bit errno is not always sign-extended; a 32-bit address must not be. */
	if (item >> 32 == ABI_COMPAT)
		return (__u32)result >= (__u32)-MAX_ERRNO ? (__s32)result : (__s64)(__u32)result;
	return result;
}

static __always_inline bool returns_from_signal(__u64 item)
{
	__u64 abi = item >> 32;

	barrier_var(abi);
	return abi < ABI_COUNT && ((__u32)item == syscalls.signal_returns[abi][0] ||
				   (__u32)item == syscalls.signal_returns[abi][1]);
}

/* For a task that is not the running one. */
static __always_inline bool seems_inside_call(struct task_struct *task, struct pt_regs *registers)
{
	if (syscall_number(registers) < 0)
		return false;
	if (syscalls.arm64)
		return run_state(task) & TASK_ASLEEP;
	/* The kernel puts this in the result's place at entry. */
	return BPF_CORE_READ((struct pt_regs___x86 *)registers, ax) == (__u64)-ENOSYS;
}
