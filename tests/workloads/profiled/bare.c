// SPDX-License-Identifier: BSD-2-Clause
/* The split for 400 ms, with frame pointers throughout: there is no C library to lack them. */
#include <sys/syscall.h>
#include <time.h>

#include "split.h"

/* The trap keeps the address of a sample inside exit from being that of the next function. */
#ifdef __aarch64__
__asm__(".text; .globl _start; .type _start, %function\n"
	"_start: .cfi_startproc; .cfi_undefined x30; mov x29, #0; bl main; mov x8, #94; svc #0\n"
	"brk #0\n"
	".cfi_endproc; .size _start, . - _start");

static void read_clock(long clock, struct timespec *time)
{
	register long first __asm__("x0") = clock;
	register void *second __asm__("x1") = time;
	register long call __asm__("x8") = SYS_clock_gettime;

	__asm__ volatile("svc #0" : "+r"(first) : "r"(second), "r"(call) : "memory");
}
#else
__asm__(".text; .globl _start; .type _start, @function\n"
	"_start: .cfi_startproc; .cfi_undefined rip; xor %ebp, %ebp; call main\n"
	"mov %eax, %edi; mov $231, %eax; syscall; ud2; .cfi_endproc; .size _start, . - _start");

static void read_clock(long clock, struct timespec *time)
{
	long call = SYS_clock_gettime;

	__asm__ volatile("syscall" : "+a"(call) : "D"(clock), "S"(time) : "rcx", "r11", "memory");
}
#endif

static long cpu_ns(void)
{
	struct timespec time = {0};

	read_clock(CLOCK_THREAD_CPUTIME_ID, &time);
	return time.tv_sec * 1000 * MILLISECOND_NS + time.tv_nsec;
}

int main(void)
{
	split(400);
	return 0;
}
