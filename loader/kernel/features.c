// SPDX-License-Identifier: BSD-2-Clause
#include "kernel/features.h"

#include <bpf/bpf.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/capability.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "kernel/preemption.h"
#include "kernel/uprobe_multi.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

#define SET(reg, value)                                                                            \
	{                                                                                          \
		.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = (reg), .imm = (value)              \
	}
#define CALL(helper)                                                                               \
	{                                                                                          \
		.code = BPF_JMP | BPF_CALL, .imm = (helper)                                        \
	}
#define RETURN                                                                                     \
	SET(BPF_REG_0, 0),                                                                         \
	{                                                                                          \
		.code = BPF_JMP | BPF_EXIT                                                         \
	}

static const char *const fallback_names[FEATURE_COUNT] = {
	[FEATURE_BPF] = "no-bpf",
	[FEATURE_TYPED_TASK] = "probe-read",
	[FEATURE_COUNTER_TIMES] = "counter-read",
	[FEATURE_TASK_REGISTERS] = "no-registers",
	[FEATURE_UPROBE_MULTI] = "single-probes",
	[FEATURE_SAFE_ALLOC] = "prealloc",
	[FEATURE_EVERY_SWITCH] = "second-hook",
	[FEATURE_WHOLE_HOOKS] = "perf-hooks",
};

const char *feature_fallback_name(enum feature feature)
{
	return fallback_names[feature];
}

/* Turns a descriptor that a trial made into 0, and passes an error on. */
static int discard(int fd)
{
	if (fd < 0)
		return fd;
	close(fd);
	return 0;
}

static int try_program(const struct bpf_insn *code, size_t length)
{
	return discard(bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "ktally_probe", "Dual BSD/GPL",
				     code, length, NULL));
}

static int try_helper(int helper)
{
	const struct bpf_insn code[] = {CALL(helper), RETURN};

	return try_program(code, ARRAY_SIZE(code));
}

static int try_task_registers(void)
{
	const struct bpf_insn code[] = {
		CALL(BPF_FUNC_get_current_task_btf),
		{.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_1, .src_reg = BPF_REG_0},
		CALL(BPF_FUNC_task_pt_regs),
		RETURN,
	};

	return try_program(code, ARRAY_SIZE(code));
}

/*
 * A kernel that has these links gets as far as finding that "/" is no file. The fix that made their
 * pid filter cover all threads also made it refuse a negative pid before that.
 */
static int try_uprobe_multi(void)
{
	const struct bpf_insn code[] = {RETURN};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = ATTACH_UPROBE_MULTI);
	int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, "ktally_probe", "Dual BSD/GPL", code,
				    ARRAY_SIZE(code), &options);
	const uint64_t offset = 0;
	bool sound =
		program >= 0 &&
		discard(uprobe_multi_link(program, "/", &offset, NULL, 1, false, 0)) == -EBADF &&
		discard(uprobe_multi_link(program, "/", &offset, NULL, 1, false, -1)) == -EINVAL;

	discard(program);
	return sound ? 0 : -EOPNOTSUPP;
}

static int try_ring(enum bpf_map_type type)
{
	return discard(bpf_map_create(type, "ktally_probe", 0, 0, (__u32)getpagesize(), NULL));
}

/* A whole, valid call: libbpf's own probe takes some kernels' refusal for a wrong argument. */
static int try_counter_times(void)
{
	int map = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "ktally_probe", 4, 4, 1, NULL);
	const int size = sizeof(struct bpf_perf_event_value);
	const struct bpf_insn code[] = {
		{.code = BPF_LD | BPF_DW,
		 .dst_reg = BPF_REG_1,
		 .src_reg = BPF_PSEUDO_MAP_FD,
		 .imm = map},
		{0},
		SET(BPF_REG_2, 0),
		{.code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_3, .src_reg = BPF_REG_10},
		{.code = BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_3, .imm = -size},
		SET(BPF_REG_4, size),
		CALL(BPF_FUNC_perf_event_read_value),
		RETURN,
	};
	int err = map < 0 ? map : try_program(code, ARRAY_SIZE(code));

	discard(map);
	return err;
}

static int refused(struct ktally_error *why)
{
	bool admin = has_capability(CAP_SYS_ADMIN);
	bool bpf = admin || has_capability(CAP_BPF), perfmon = admin || has_capability(CAP_PERFMON);

	if (bpf && perfmon)
		return fail(why, EPERM,
			    "the kernel refuses BPF although this process has CAP_BPF and "
			    "CAP_PERFMON; run it outside any user namespace or seccomp filter");
	return fail(why, EPERM,
		    "this process lacks %s%s%s; run it with sudo, or grant both capabilities with "
		    "\"setcap cap_bpf,cap_perfmon=ep\"",
		    bpf ? "" : "CAP_BPF", bpf || perfmon ? "" : " and ",
		    perfmon ? "" : "CAP_PERFMON");
}

static int try_bpf(struct ktally_error *why)
{
	int err = try_helper(BPF_FUNC_get_current_task);

	if (!err)
		err = try_ring(BPF_MAP_TYPE_RINGBUF);
	if (err == -EPERM || err == -EACCES)
		return refused(why);
	if (err == -ENOSYS && prctl(PR_GET_SECCOMP) == SECCOMP_MODE_FILTER)
		return fail(why, EOPNOTSUPP,
			    "this process has no bpf system call; allow it and perf_event_open in "
			    "the seccomp filter, or use a kernel built with CONFIG_BPF_EVENTS");
	if (err == -EMFILE || err == -ENFILE || err == -ENOMEM)
		return fail(why, -err, "cannot load a BPF program: %s; raise the limit",
			    strerror(-err));
	if (err)
		return fail(why, EOPNOTSUPP,
			    "this kernel cannot run BPF tracing programs (%s); use Linux 5.10 or "
			    "later, built with CONFIG_BPF_EVENTS",
			    strerror(-err));
	if (access(KERNEL_BTF, F_OK))
		return fail(why, EOPNOTSUPP,
			    "there is no " KERNEL_BTF
			    "; mount /sys, or use a kernel built with CONFIG_DEBUG_INFO_BTF");
	return 0;
}

static int try_feature(struct features *features, enum feature feature)
{
	switch (feature) {
	case FEATURE_TYPED_TASK:
		return try_helper(BPF_FUNC_get_current_task_btf);
	case FEATURE_COUNTER_TIMES:
		return try_counter_times();
	case FEATURE_TASK_REGISTERS:
		return try_task_registers();
	case FEATURE_UPROBE_MULTI:
		return try_uprobe_multi();
	case FEATURE_SAFE_ALLOC:
		/* Trying it is what would be unsafe; this map type came in the same release. */
		return try_ring(BPF_MAP_TYPE_USER_RINGBUF);
	case FEATURE_EVERY_SWITCH:
	case FEATURE_WHOLE_HOOKS:
		return 0;
	default:
		return try_bpf(&features->no_bpf);
	}
}

static int force_fallback(struct features *features, const char *name, struct ktally_error *error)
{
	struct nearest nearest = {.typed = name};

	for (int feature = 0; feature < FEATURE_COUNT; feature++) {
		if (strcasecmp(name, fallback_names[feature]) == 0) {
			features->forced_off[feature] = true;
			return 0;
		}
		nearest_offer(&nearest, fallback_names[feature]);
	}
	return fail(error, EINVAL, "unknown fallback \"%s\"%s; \"ktally doctor\" names them", name,
		    nearest_hint(&nearest));
}

int features_probe(struct features *features, const char *fallbacks, struct ktally_error *error)
{
	char name[64];

	memset(features, 0, sizeof(*features));
	while (text_next_item(&fallbacks, name, sizeof(name))) {
		int err = name[0] ? force_fallback(features, name, error) : 0;

		if (err)
			return err;
	}
	if (features->forced_off[FEATURE_BPF])
		error_set(&features->no_bpf, EOPNOTSUPP,
			  "the no-bpf fallback is forced; drop it to use BPF");
	for (int feature = 0; feature < FEATURE_COUNT; feature++) {
		if (feature != FEATURE_BPF && !features->has[FEATURE_BPF])
			break;
		features->has[feature] =
			!features->forced_off[feature] && try_feature(features, feature) == 0;
	}
	return 0;
}

/* The change that let these hooks sleep is the one that stopped turning preemption off for them. */
static bool hooks_may_sleep(void)
{
	const struct bpf_insn code[] = {RETURN};
	LIBBPF_OPTS(bpf_prog_load_opts, options, .prog_flags = BPF_F_SLEEPABLE);

	return discard(bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "ktally_probe", "Dual BSD/GPL",
				     code, ARRAY_SIZE(code), &options)) != -EINVAL;
}

void features_probe_hooks(struct features *features)
{
	if (features->has[FEATURE_WHOLE_HOOKS] && hooks_may_sleep() && kernel_preempts())
		features->has[FEATURE_WHOLE_HOOKS] = false;
}
