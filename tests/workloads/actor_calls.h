/* SPDX-License-Identifier: BSD-2-Clause */
/* The steps of actor.c that make particular system calls. */
#pragma once

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "actor_base.h"

#define CALL_WORDS 7 /* a number and six arguments */
#define FIRST_UNASSIGNED 1000

static void parse_call(char *text, unsigned long words[CALL_WORDS])
{
	for (int i = 0; i < CALL_WORDS; i++) {
		words[i] = strtoul(text, &text, 0);
		text += *text == ',';
	}
}

static void step_syscall(char **args)
{
	unsigned long words[CALL_WORDS];

	parse_call(args[0], words);
	syscall((long)words[0], words[1], words[2], words[3], words[4], words[5], words[6]);
}

static void step_int80(char **args)
{
#ifdef __x86_64__
	unsigned long words[CALL_WORDS];

	parse_call(args[0], words);
	/* The sixth argument goes in the frame pointer, which no constraint can name. */
	__asm__ volatile("mov %6, %%r12; xchg %%r12, %%rbp; int $0x80; mov %%r12, %%rbp"
			 : "+a"(words[0])
			 : "b"(words[1]), "c"(words[2]), "d"(words[3]), "S"(words[4]),
			   "D"(words[5]), "r"(words[6])
			 : "r8", "r9", "r10", "r11", "r12", "memory");
#else
	errx(99, "int80 %s: only x86 has it", args[0]);
#endif
}

static void step_unassigned(char **args)
{
	for (long i = 0; i < number(args[0]); i++)
		syscall(FIRST_UNASSIGNED + i);
}

static void step_zeros(char **args)
{
	size_t size = number(args[0]) * getpagesize();
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
	int file = open("/dev/zero", O_RDONLY);

	must(memory != MAP_FAILED && file >= 0, "zeros");
	madvise(memory, size, MADV_NOHUGEPAGE);
	must(pread(file, memory, size, 0) == (ssize_t)size, "/dev/zero");
	close(file);
	munmap(memory, size);
}

static void do_nothing(int signal)
{
	(void)signal;
}

static void step_catch(char **args)
{
	struct sigaction action = {.sa_handler = do_nothing, .sa_flags = SA_RESTART};

	must(sigaction((int)number(args[0]), &action, NULL) == 0, "catch");
}

static void step_mask(char **args)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, (int)number(args[0]));
	must(sigprocmask(SIG_BLOCK, &set, NULL) == 0, "mask");
}

static void step_vfork(char **args)
{
	pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */

	if (child == 0)
		_exit(0);
	(void)args;
	must(child > 0, "vfork");
}

static void step_filter(char **args)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number(args[0]), 0, 1),
		BPF_STMT(BPF_RET | BPF_K, number(args[1])),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = {sizeof(code) / sizeof(code[0]), code};

	must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
		     prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0,
	     "filter");
}

/* Asking for its frame's address makes a function keep a frame pointer, whatever the flags. */
static __attribute__((noinline)) void *call_from_frame(void)
{
	void *volatile frame = __builtin_frame_address(0);

	syscall(SYS_getppid);
	return frame ? __builtin_return_address(0) : NULL;
}

static void step_framed(char **args)
{
	(void)args;
	dprintf(STDOUT_FILENO, "%p\n", call_from_frame());
}
