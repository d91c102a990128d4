// SPDX-License-Identifier: BSD-2-Clause
#include "funcs/calibrate.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

#define STUB_SIZE ((size_t)64)
#define STUB_COUNT (ENTRY_KINDS * EXIT_KINDS + 1) /* the last is for the seccomp trial */
#define ROUNDS 201
#define WARM_UP_ROUNDS 20

#ifdef __aarch64__
static const uint32_t stubs[ENTRY_KINDS][3] = {
	[ENTRY_EMULATED] = {0x10000000, 0xaa0103e0, 0xd65f03c0}, /* adr x0; mov x0, x1; ret */
	[ENTRY_STEPPED] = {0xaa0103e0, 0xaa0103e0, 0xd65f03c0},
};
static const uint64_t exit_offsets[EXIT_KINDS] = {[EXIT_STEPPED] = 4, [EXIT_EMULATED] = 8};
#else
static const uint8_t stubs[ENTRY_KINDS][6] = {
	[ENTRY_EMULATED] = {0x55, 0x5d, 0x90, 0xeb, 0x00, 0xc3}, /* push; pop; nop; jmp; ret */
	[ENTRY_STEPPED] = {0x48, 0x89, 0xf8, 0xeb, 0x00, 0xc3},	 /* mov; jmp; ret */
};
static const uint64_t exit_offsets[EXIT_KINDS] = {[EXIT_EMULATED] = 3, [EXIT_STEPPED] = 5};
#define TRAMPOLINE_SYSCALL 335
#endif

void calibrator_open(struct calibrator *calibrator, struct prober *prober,
		     volatile struct funcs_shared *shared)
{
	uint8_t code[STUB_COUNT * STUB_SIZE] = {0};
	int fd = memfd_create("ktally-calibration", MFD_CLOEXEC);
	void *mapped = MAP_FAILED;

	*calibrator = (struct calibrator){.prober = prober, .shared = shared, .fd = fd};
	for (size_t i = 0; i < STUB_COUNT; i++)
		memcpy(code + i * STUB_SIZE, stubs[i / EXIT_KINDS % ENTRY_KINDS], sizeof(stubs[0]));
	if (fd >= 0 && write(fd, code, sizeof(code)) == sizeof(code))
		mapped = mmap(NULL, sizeof(code), PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	if (mapped != MAP_FAILED)
		calibrator->code = mapped;
	else if (fd >= 0)
		close(fd);
}

void calibrator_close(struct calibrator *calibrator)
{
	if (!calibrator->code)
		return;
	munmap(calibrator->code, STUB_COUNT * STUB_SIZE);
	close(calibrator->fd);
}

static void call_stub(const struct calibrator *calibrator, size_t stub)
{
	((void (*)(void))((char *)calibrator->code + stub * STUB_SIZE))();
}

static bool probe_stub(struct calibrator *calibrator, size_t stub, enum entry_kind entry,
		       enum exit_kind exit, struct links *links)
{
	struct probe_site site = {.function = FUNCTION_MASK,
				  .entry_kind = entry,
				  .exit_kind = exit,
				  .calibrates = true};
	struct probe_site last = site;
	struct prober *prober = calibrator->prober;
	struct probe_set set = {0};
	size_t total = prober->total, done = prober->done;
	int err = calibrator->code ? 0 : -ENOEXEC;

	site.enters = true;
	last.test = SITE_EXITS;
	err = err ?: probe_set_add(prober, &set, &site, stub * STUB_SIZE, NULL);
	if (!err && exit != EXIT_TRAMPOLINE)
		err = probe_set_add(prober, &set, &last, stub * STUB_SIZE + exit_offsets[exit],
				    NULL);
	prober->total = 0; /* this is no part of the progress */
	err = err ?: probe_set_attach(prober, &set, calibrator->fd, "", 0, links, NULL);
	prober->total = total;
	prober->done = done;
	probe_set_free(&set);
	return !err;
}

static int ascending(const void *first, const void *second)
{
	uint32_t a = *(const uint32_t *)first, b = *(const uint32_t *)second;

	return (a > b) - (a < b);
}

static uint32_t median(uint32_t *times)
{
	qsort(times, ROUNDS, sizeof(*times), ascending);
	return times[ROUNDS / 2];
}

static struct probe_cost time_stub(struct calibrator *calibrator, size_t stub)
{
	uint32_t inside[ROUNDS], whole[ROUNDS];
	struct probe_cost cost;

	calibrator->shared->calibration_ns = 0;
	for (int round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
		int64_t before_ns = clock_ns(CLOCK_MONOTONIC), start_ns = clock_ns(CLOCK_MONOTONIC),
			spent_ns;

		call_stub(calibrator, stub);
		spent_ns = clock_ns(CLOCK_MONOTONIC) - start_ns - (start_ns - before_ns);
		whole[round < 0 ? 0 : round] = spent_ns > 0 ? (uint32_t)spent_ns : 0;
		inside[round < 0 ? 0 : round] = (uint32_t)calibrator->shared->calibration_ns;
	}
	cost = (struct probe_cost){.inside_ns = median(inside), .whole_ns = median(whole)};
	if (cost.whole_ns < cost.inside_ns)
		cost.whole_ns = cost.inside_ns;
	return cost;
}

void calibrator_measure(struct calibrator *calibrator, enum entry_kind entry, enum exit_kind exit)
{
	size_t stub = (size_t)entry * EXIT_KINDS + exit;
	struct probe_cost cost = {0};
	struct links links = {0};

	if (calibrator->measured[entry][exit])
		return;
	calibrator->measured[entry][exit] = true;
	/* A trampoline that trips filters could end this very process, if it has one. */
	if ((exit != EXIT_TRAMPOLINE || prctl(PR_GET_SECCOMP) <= 0 ||
	     calibrator_trampoline_is_harmless(calibrator)) &&
	    probe_stub(calibrator, stub, entry, exit, &links))
		cost = time_stub(calibrator, stub);
	calibrator->shared->costs[entry][exit] = cost;
	calibrator->failed |= !cost.inside_ns;
	links_abandon(&links);
}

#ifdef TRAMPOLINE_SYSCALL
static void leave_tripped(int signal_number)
{
	(void)signal_number;
	_exit(1);
}

/* In a child: returns through the trampoline, under a filter that traps its system call. */
static int try_under_filter(const struct calibrator *calibrator)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, TRAMPOLINE_SYSCALL, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog filter = {ARRAY_SIZE(rules), rules};
	const struct sigaction action = {.sa_handler = leave_tripped};
	sigset_t others;

	sigfillset(&others);
	sigdelset(&others, SIGSYS);
	if (sigaction(SIGSYS, &action, NULL) || sigprocmask(SIG_SETMASK, &others, NULL) ||
	    prctl(PR_SET_DUMPABLE, 0) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		return 1;
	call_stub(calibrator, STUB_COUNT - 1);
	return 0;
}

/* From Linux 6.11 the trampoline makes a system call, and only later did filters let it pass. */
static bool try_trampoline(struct calibrator *calibrator)
{
	struct links links = {0};
	int status = 1;
	long child = -1;

	/* Not fork(): the host program gets no SIGCHLD, and its fork handlers do not run. */
	if (probe_stub(calibrator, STUB_COUNT - 1, ENTRY_EMULATED, EXIT_TRAMPOLINE, &links))
		child = syscall(SYS_clone, 0, NULL, NULL, NULL, NULL);
	if (child == 0)
		_exit(try_under_filter(calibrator));
	while (child > 0 && waitpid((pid_t)child, &status, __WCLONE) < 0 && errno == EINTR)
		;
	links_abandon(&links);
	return status == 0;
}
#else
static bool try_trampoline(struct calibrator *calibrator)
{
	(void)calibrator;
	return true; /* it is a breakpoint */
}
#endif

bool calibrator_trampoline_is_harmless(struct calibrator *calibrator)
{
	if (!calibrator->trampoline_tried)
		calibrator->trampoline_harmless = try_trampoline(calibrator);
	calibrator->trampoline_tried = true;
	return calibrator->trampoline_harmless;
}
