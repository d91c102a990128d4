/* SPDX-License-Identifier: BSD-2-Clause */
/* The part of the kernel's stable BPF interface that our programs and libbpf's headers need. */
#pragma once

#include <stdbool.h>

typedef signed char __s8;
typedef unsigned char __u8;
typedef short __s16;
typedef unsigned short __u16;
typedef int __s32;
typedef unsigned int __u32;
typedef long long __s64;
typedef unsigned long long __u64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;

enum bpf_map_type {
	BPF_MAP_TYPE_HASH = 1,
	BPF_MAP_TYPE_ARRAY = 2,
	BPF_MAP_TYPE_PERF_EVENT_ARRAY = 4,
	BPF_MAP_TYPE_RINGBUF = 27,
};

#define BPF_ANY 0
#define BPF_NOEXIST 1
#define BPF_F_NO_PREALLOC 1
#define BPF_F_MMAPABLE 1024

#define BPF_F_USER_STACK 256
#define BPF_RB_NO_WAKEUP 1
#define BPF_RB_FORCE_WAKEUP 2
#define BPF_RB_AVAIL_DATA 0
#define CLONE_THREAD 0x10000
#define CLONE_INTO_CGROUP (1ULL << 33)

#define ENOENT 2
#define ENOSYS 38
#define MAX_ERRNO 4095
#define SIGKILL 9
#define SIGSYS 31

/* The words of struct pt_regs, whose order ptrace has fixed. */
enum register_word {

	X86_R14 = 1,
	X86_BP = 4,
	X86_BX = 5,
	X86_R10 = 7,
	X86_R9 = 8,
	X86_R8 = 9,
	X86_CX = 11,
	X86_DX = 12,
	X86_SI = 13,
	X86_DI = 14,
	X86_IP = 16,
	X86_CS = 17,
	X86_FLAGS = 18,
	X86_SP = 19,
	X86_WORDS = 21,
	ARM64_X28 = 28,
	ARM64_LR = 30,
	ARM64_SP = 31,
	ARM64_PC = 32,
	ARM64_PSTATE = 33,
};

#define X86_USER32_CS 0x23
#define ARM64_MODE_32BIT 0x10

struct bpf_perf_event_value {
	__u64 counter;
	__u64 enabled;
	__u64 running;
};
