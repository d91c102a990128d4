// SPDX-License-Identifier: BSD-2-Clause
#include "kernel/programs.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

/*
 * libbpf has one print function per process and gives it no context. This is the least state that
 * keeps it quiet for us and unchanged for a host program that uses libbpf too.
 */
static pthread_once_t print_installed = PTHREAD_ONCE_INIT;
static libbpf_print_fn_t hosts_print;
static _Thread_local struct programs *capturing;

__attribute__((format(printf, 2, 0))) static int print(enum libbpf_print_level level,
						       const char *format, va_list args)
{
	char *text, *rest;

	if (!capturing)
		return hosts_print ? hosts_print(level, format, args) : 0;
	if (level == LIBBPF_DEBUG || vasprintf(&text, format, args) < 0)
		return 0;
	for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
		if (level == LIBBPF_WARN && !capturing->complaint[0])
			snprintf(capturing->complaint, sizeof(capturing->complaint), "%s", line);
		if (capturing->log)
			capturing->log(capturing->log_context, line);
	}
	free(text);
	return 0;
}

static void install_print(void)
{
	hosts_print = libbpf_set_print(print);
}

void programs_capture_log(struct programs *programs)
{
	pthread_once(&print_installed, install_print);
	capturing = programs;
}

void programs_release_log(void)
{
	capturing = NULL;
}

void programs_want(struct programs *programs, const char *program, bool wanted)
{
	bpf_program__set_autoload(bpf_object__find_program_by_name(programs->object, program),
				  wanted);
}

struct bpf_map *programs_map(const struct programs *programs, const char *name)
{
	return bpf_object__find_map_by_name(programs->object, name);
}

void programs_size_map(struct programs *programs, const char *name, size_t entries)
{
	bpf_map__set_max_entries(programs_map(programs, name), entries ? (__u32)entries : 1);
}

static int explain(const struct programs *programs, const char *verb, int err,
		   struct ktally_error *error)
{
	/* libbpf gives another errno when its own probes, or its reading of BTF, run short. */
	if (strstr(programs->complaint, "kernel BTF") && !access("/sys/kernel/btf/vmlinux", R_OK))
		return fail(
			error, ENOMEM,
			"cannot read the kernel's BTF: memory or descriptors ran short, or libbpf "
			"is too old for it; check \"ulimit -v\" and \"ulimit -n\", and --verbose");
	if (err == -EMFILE || err == -ENFILE || strstr(programs->complaint, "Too many open files"))
		return fail(error, EMFILE,
			    "cannot %s the BPF programs: too many open files; raise \"ulimit -n\"",
			    verb);
	if (err == -ENOMEM)
		return fail(error, ENOMEM,
			    "cannot %s the BPF programs: out of memory; try a smaller --max-rows",
			    verb);
	/* Before Linux 5.11, the release of that helper, maps count as locked memory. */
	if (err == -EPERM && !programs->features->has[FEATURE_TYPED_TASK] &&
	    !programs->features->forced_off[FEATURE_TYPED_TASK])
		return fail(error, EPERM,
			    "cannot %s the BPF programs: this kernel counts them as locked memory; "
			    "raise \"ulimit -l\", or run as root",
			    verb);
	return fail(error, err == -EPERM ? EPERM : EOPNOTSUPP,
		    "the kernel refused to %s the BPF programs (%s); --verbose shows more, and "
		    "\"ktally doctor\" what works here",
		    verb, programs->complaint[0] ? programs->complaint : strerror(-err));
}

static size_t count_shared_maps(const struct programs *programs)
{
	const struct bpf_map *map;
	size_t count = 0;

	bpf_object__for_each_map(map, programs->object)
		count += bpf_map__is_internal(map) && bpf_map__autocreate(map) &&
			 (bpf_map__map_flags(map) & BPF_F_MMAPABLE);
	return count;
}

/*
 * The interpreter refuses the tail call of keep_ordinary_stack(), and needs none. Any other helper
 * will do in its place, as it is never reached.
 */
static void suit_interpreter(struct programs *programs)
{
	struct bpf_program *program;
	int64_t compiles;

	if (file_read_integer(&compiles, "/proc/sys/net/core/bpf_jit_enable") || compiles)
		return;
	bpf_object__for_each_program(program, programs->object) {
		struct bpf_insn *code = (struct bpf_insn *)bpf_program__insns(program);

		for (size_t i = 0; i < bpf_program__insn_cnt(program); i++)
			if (code[i].code == (BPF_JMP | BPF_CALL) && !code[i].src_reg &&
			    code[i].imm == BPF_FUNC_tail_call)
				code[i].imm = BPF_FUNC_ktime_get_ns;
	}
}

int programs_load(struct programs *programs, struct bpf_object_skeleton *skeleton,
		  struct ktally_error *error)
{
	size_t shared = count_shared_maps(programs);
	struct bpf_map *map;
	int err;

	bpf_object__for_each_map(map, programs->object)
		if (!programs->features->has[FEATURE_SAFE_ALLOC])
			bpf_map__set_map_flags(map, bpf_map__map_flags(map) & ~BPF_F_NO_PREALLOC);
	suit_interpreter(programs);
	err = bpf_object__load_skeleton(skeleton);
	/* libbpf 1.4.0 to 1.4.2 lose this flag. */
	bpf_object__for_each_map(map, programs->object)
		if (!err && bpf_map__autocreate(map))
			fcntl(bpf_map__fd(map), F_SETFD, FD_CLOEXEC);
	/* If one of its probes fails, libbpf takes the kernel for an old one and loads without. */
	if (!err && count_shared_maps(programs) != shared)
		return fail(error, ENOMEM,
			    "cannot share memory with the BPF programs: memory or descriptors ran "
			    "short; check \"ulimit -n\", and start again");
	return err ? explain(programs, "load", err, error) : 0;
}

static int attach(struct programs *programs, const struct bpf_program *program)
{
	struct bpf_link *link = bpf_program__attach(program);
	struct program_link *attached;

	if (!link)
		return -errno;
	attached = array_push(programs->links, programs->link_count);
	if (!attached) {
		bpf_link__destroy(link);
		return -ENOMEM;
	}
	*attached = (struct program_link){.program = program, .link = link};
	return 0;
}

int programs_attach(struct programs *programs, struct ktally_error *error)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, programs->object) {
		int err = 0;

		if (bpf_program__autoload(program) &&
		    bpf_program__type(program) == BPF_PROG_TYPE_TRACING)
			err = attach(programs, program);
		if (err)
			return explain(programs, "attach", err, error);
	}
	return 0;
}

void programs_attach_late(struct programs *programs, const char *name)
{
	const struct bpf_program *program =
		bpf_object__find_program_by_name(programs->object, name);

	if (program && bpf_program__autoload(program))
		attach(programs, program);
}

void programs_detach(struct programs *programs)
{
	for (size_t i = 0; i < programs->link_count; i++)
		bpf_link__destroy(programs->links[i].link);
	free(programs->links);
	programs->links = NULL;
	programs->link_count = 0;
}

int programs_run(const struct bpf_program *program, int cpu, uint64_t first, uint64_t second)
{
	uint64_t args[] = {first, second};
	struct bpf_test_run_opts run = {
		.sz = sizeof(run),
		.ctx_in = args,
		.ctx_size_in = sizeof(args),
		.flags = cpu < 0 ? 0 : BPF_F_TEST_RUN_ON_CPU,
		.cpu = cpu < 0 ? 0 : (__u32)cpu,
	};
	int err = bpf_prog_test_run_opts(bpf_program__fd(program), &run);

	return err ? err : (int)run.retval;
}

static int read_records(int fd, size_t record_size, int (*visit)(void *, const void *),
			void *context)
{
	_Alignas(8) char buffer[16384];
	size_t held = 0;

	for (;;) {
		ssize_t got = read(fd, buffer + held, sizeof(buffer) - held);
		size_t done = 0;

		/* The kernel gives EAGAIN after a long stretch of tasks with nothing to say. */
		if (got < 0 && (errno == EINTR || errno == EAGAIN))
			continue;
		if (got <= 0)
			return got < 0 ? -errno : 0;
		for (held += (size_t)got; visit && held - done >= record_size;
		     done += record_size) {
			int err = visit(context, buffer + done);

			if (err)
				return err;
		}
		held = visit ? held - done : 0;
		memmove(buffer, buffer + done, held);
	}
}

int programs_walk(const struct programs *programs, const char *program, size_t record_size,
		  int (*visit)(void *context, const void *record), void *context)
{
	for (size_t i = 0; i < programs->link_count; i++) {
		int fd, err;

		if (strcmp(bpf_program__name(programs->links[i].program), program) != 0)
			continue;
		fd = bpf_iter_create(bpf_link__fd(programs->links[i].link));
		if (fd < 0)
			return fd;
		err = read_records(fd, record_size, visit, context);
		close(fd);
		return err;
	}
	return -ENOENT;
}

static uint64_t program_skipped(const struct bpf_program *program)
{
	struct bpf_prog_info info;
	__u32 size = sizeof(info);

	memset(&info, 0, sizeof(info));
	if (bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size))
		return 0;
	return info.recursion_misses;
}

uint64_t programs_skipped(const struct programs *programs)
{
	struct bpf_program *program;
	uint64_t skipped = 0;

	bpf_object__for_each_program(program, programs->object)
		if (bpf_program__autoload(program))
			skipped += program_skipped(program);
	return skipped;
}
