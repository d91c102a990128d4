// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "report/report.h"
#include "stacks/frames.h"
#include "stacks/lives.h"
#include "stacks/news.h"
#include "support/random.h"
#include "support/scratch.h"
#include "support/specimen.h"

#define PAGE 4096ULL
#define BASE 0x7000000000ULL
#define NO_SUCH_PID 5000000 /* above the kernel's highest */
#define OTHER_BUILD "00112233445566778899aabbccddeeff00112233"

static struct spaces *spaces;
static struct specimen zlib, zstd;
static struct arena texts;
static char *scratch;

static void start(bool live, const char *root)
{
	const struct spaces_options options = {
		.symbols = SYMBOLS_ELF,
#ifdef __aarch64__
		.machine = MACHINE_ARM64,
#endif
		.live = live,
		.root = root,
	};

	spaces_free(spaces);
	cr_assert_eq(spaces_create(&spaces, &options), 0);
}

static void set_up(void)
{
	scratch = scratch_create();
	setenv("HOME", scratch, 1);
	zlib = specimen_zlib();
	zstd = specimen_zstd();
	start(false, NULL);
}

static void tear_down(void)
{
	spaces_free(spaces);
	arena_free(&texts);
	scratch_remove(scratch);
}

TestSuite(spaces, .init = set_up, .fini = tear_down);

static const char *place(const struct specimen *specimen, const char *name)
{
	const char *path = arena_format(&texts, "%s/%s", scratch, name);

	scratch_write(scratch, name, "");
	specimen_copy(specimen, path);
	return path;
}

static uint64_t now(void)
{
	return (uint64_t)clock_ns(CLOCK_MONOTONIC);
}

/* File times move in ticks. */
static void await_tick(void)
{
	int64_t started = clock_ns(CLOCK_REALTIME);

	while (clock_ns(CLOCK_REALTIME_COARSE) <= started + MILLISECOND_NS)
		usleep(1000);
}

static void map(uint32_t pid, uint64_t time_ns, const char *path, const char *build_id)
{
	struct mapping_news news = {{BASE, BASE + (16 << 20), 0, path}, .build_id = build_id};
	struct stat info;

	if (!stat(path, &info)) {
		news.major = major(info.st_dev);
		news.minor = minor(info.st_dev);
		news.inode = info.st_ino;
	}
	cr_assert_eq(spaces_map(spaces, pid, time_ns, &news), 0);
}

static const struct ktally_mapping *mapping_at(uint32_t pid, uint64_t time_ns, uint64_t address)
{
	struct step step;

	cr_assert_eq(spaces_locate(spaces, pid, time_ns, address, &step), 0);
	return step.mapping;
}

static const char *notes(void)
{
	struct ktally_report *report = report_create("notes");
	const char *all = "", *note;

	cr_assert(report);
	spaces_add_notes(spaces, report);
	for (size_t i = 0; (note = ktally_report_note(report, i)); i++)
		all = arena_format(&texts, "%s%s\n", all, note);
	ktally_report_free(report);
	return all;
}

enum {
	PIDS = 4,
	PAGES = 48,
	STEPS = 400
};

/* For each time, process and page: the step that mapped it, and its offset. */
static struct cell {
	uint32_t step;
	uint64_t offset;
} model[STEPS][PIDS][PAGES];

static void take_random_step(uint32_t step, uint64_t *seed)
{
	uint32_t pid = random_next(seed) % PIDS, other = random_next(seed) % PIDS;
	uint64_t first = random_next(seed) % PAGES, choice = random_next(seed) % 20;
	uint64_t count = 1 + random_next(seed) % (choice % 2 ? 3 : PAGES - first);
	char path[16];

	memcpy(model[step], model[step - 1], sizeof(model[step]));
	snprintf(path, sizeof(path), "[%u]", step);
	if (choice == 0) {
		cr_assert_eq(spaces_exec(spaces, pid + 1, step), 0);
		memset(model[step][pid], 0, sizeof(model[step][pid]));
	} else if (choice == 1) {
		spaces_exit(spaces, pid + 1, step);
	} else if (choice < 4 && other != pid) {
		cr_assert_eq(spaces_fork(spaces, other + 1, pid + 1, step), 0);
		memcpy(model[step][pid], model[step][other], sizeof(model[step][pid]));
	} else {
		const struct mapping_news news = {
			.where = {first * PAGE, (first + count) * PAGE, step * PAGE, path}};

		cr_assert_eq(spaces_map(spaces, pid + 1, step, &news), 0);
		for (uint64_t i = 0; i < count && first + i < PAGES; i++)
			model[step][pid][first + i] = (struct cell){step, (step + i) * PAGE};
	}
}

static bool agrees(uint64_t time, uint32_t pid, uint64_t address)
{
	const struct cell *cell = &model[time][pid][address / PAGE];
	const struct ktally_mapping *found = mapping_at(pid + 1, time, address);

	if (!found || !cell->step)
		return !found && !cell->step;
	return strtoul(found->path + 1, NULL, 10) == cell->step &&
	       address - found->start + found->offset == cell->offset + address % PAGE;
}

Test(spaces, history_agrees_with_a_naive_model)
{
	for (uint64_t round = 0; round < 10; round++) {
		uint64_t seed = round, oldest = 0;

		start(false, NULL);
		for (uint32_t step = 1; step < STEPS; step++) {
			take_random_step(step, &seed);
			if (round % 2 && step % 50 == 0)
				spaces_forget(spaces, oldest = step - 30);
			for (int i = 0; i < 12; i++) {
				uint64_t time = oldest + random_next(&seed) % (step + 1 - oldest);
				uint64_t address = random_next(&seed) % PAGES * PAGE;

				cr_assert(agrees(time, i % PIDS, address + (i % 3 ? PAGE - 1 : 0)),
					  "round %d, step %u", (int)round, step);
			}
		}
	}
}

Test(spaces, records_are_decoded_and_damage_is_survived)
{
	struct {
		struct perf_event_header header;
		uint32_t pid, tid;
		uint64_t start, size, offset;
		uint8_t build_id[24];
		uint32_t protection, flags;
		char path[16];
	} record = {{PERF_RECORD_MMAP2, PERF_RECORD_MISC_MMAP_BUILD_ID, sizeof(record)},
		    7,
		    7,
		    BASE,
		    PAGE,
		    0,
		    {2, 0, 0, 0, 0xab, 0x01},
		    PROT_READ,
		    0,
		    "/no/file"};
	uint64_t seed = 1;

	cr_assert_eq(spaces_take_record(spaces, &record.header, 1), 0);
	cr_expect_null(mapping_at(7, 1, BASE));
	record.protection |= PROT_EXEC;
	cr_assert_eq(spaces_take_record(spaces, &record.header, 2), 0);
	cr_expect_str_eq(frame_at(spaces, 7, 2, BASE)->build_id, "ab01");
	cr_expect_str_eq(notes(),
			 "no function names for /no/file: the file is not on this machine\n");
	for (uint64_t i = 0; i < 5000; i++) {
		uint16_t size = 8 + random_next(&seed) % (sizeof(record) - 7);
		uint8_t *bytes = malloc(size);

		record.header = (struct perf_event_header){random_next(&seed) % 11,
							   (uint16_t)random_next(&seed), size};
		memcpy(bytes, &record, size);
		if (size > 8)
			bytes[8 + random_next(&seed) % (size - 8)] = (uint8_t)random_next(&seed);
		cr_assert_eq(spaces_take_record(spaces, (const void *)bytes, 3 + i % 100), 0);
		free(bytes);
	}
	cr_expect_str_eq(mapping_at(7, 2, BASE)->path, "/no/file");
}

Test(spaces, a_recorded_file_must_be_of_the_recorded_build)
{
	const char *path = place(&zlib, "lib"), *id;

	map(1, 1, path, NULL);
	id = frame_at(spaces, 1, 1, BASE)->build_id;
	map(2, 1, path, id);
	map(3, 1, path, OTHER_BUILD);
	cr_expect_str_eq(function_at(spaces, 2, 1, BASE + zlib.offset), zlib.function);
	cr_expect_str_eq(function_at(spaces, 3, 1, BASE + zlib.offset), "?");
	cr_expect(strstr(notes(), "another build"));

	place(&zlib, arena_format(&texts, ".debug/.build-id/%.2s/%s/elf", id, id + 2));
	cr_assert_eq(spaces_expect(spaces, "/only/cached", id), 0);
	map(4, 1, "/only/cached", NULL);
	cr_expect_str_eq(function_at(spaces, 4, 1, BASE + zlib.offset), zlib.function);
}

Test(spaces, a_recording_is_read_below_its_root)
{
	place(&zstd, "lib/a.so");
	scratch_write(scratch, "tmp/perf-2.map", "7000000000 10 compiled\n");
	start(false, scratch);
	map(1, 1, "/lib/a.so", NULL);
	map(2, 1, "//anon", NULL);
	map(3, 1, zlib.path, NULL);
	cr_expect_str_eq(function_at(spaces, 1, 1, BASE + zstd.offset), zstd.function);
	cr_expect_str_eq(function_at(spaces, 2, 1, BASE + 4), "compiled");
	cr_expect_str_eq(function_at(spaces, 3, 1, BASE + zlib.offset), "?");
}

Test(spaces, a_return_address_is_named_by_its_call)
{
	const uint64_t chain[] = {BASE + 16, BASE + 16}, kernel = 0xffffffff81000100;
	const struct raw_stack raw = {2, 1, &kernel, 1, .user = {.chain = chain, .chain_depth = 2}};
	struct frame_list list = {0};
	static struct walk walk;

	scratch_write(scratch, "tmp/perf-2.map", "7000000000 10 before\n7000000010 10 after\n");
	start(false, scratch);
	map(2, 1, "//anon", NULL);
	cr_assert_eq(spaces_walk(spaces, &raw, &walk), 0);
	cr_assert_eq(frame_list_fill(&list, walk.steps, walk.depth, false), 0);
	cr_assert_eq(list.count, 3);
	cr_expect(list.pointers[0]->kernel && !list.pointers[0]->function);
	cr_expect_str_eq(list.pointers[1]->function, "after");
	cr_expect_str_eq(list.pointers[2]->function, "before");
	cr_expect_eq(list.pointers[2]->address, BASE + 16);
	frame_list_free(&list);
}

#ifdef __aarch64__
#define SYSTEM_CALL "svc 0"
#else
#define SYSTEM_CALL "syscall"
#endif
#define FUNCTION(name, code)                                                                       \
	".type " name ",%function\n" name ":\n.cfi_startproc\n" code "\n.cfi_endproc\n.size " name \
	",.-" name "\n"

/* Maps a library that is assembled from `source` into process 1. */
static const char *map_assembled(const char *source)
{
	const char *path = arena_format(&texts, "%s/made.so", scratch);

	scratch_write(scratch, "made.s", source);
	/* NOLINTNEXTLINE(cert-env33-c): the command is this file's own */
	cr_assert_eq(system(arena_format(&texts, "gcc -shared -nostdlib %s/made.s -o %s", scratch,
					 path)),
		     0);
	start(false, NULL);
	map(1, 1, path, NULL);
	return path;
}

static uint64_t address_of(const char *function)
{
	uint64_t address = BASE;

	while (strcmp(function_at(spaces, 1, 1, address), function) != 0)
		cr_assert_lt(++address, BASE + (128 << 10), "no %s", function);
	return address;
}

static const char *walk_from(uint64_t pc, bool from_hook)
{
	static struct walk walk;
	struct raw_stack raw = {.pid = 1, .time_ns = 1, .from_hook = from_hook};

	raw.user = (struct user_stack){.chain = &pc, .chain_depth = 1, .live = true};
#ifdef __aarch64__
	raw.user.machine = MACHINE_ARM64;
#endif
	cr_assert_eq(spaces_walk(spaces, &raw, &walk), 0);
	return walk.steps[0].site->frames[0]->function;
}

Test(spaces, an_ignored_unwind_table_has_a_note)
{
	const char *path;

	map_assembled(FUNCTION("odd", ".cfi_undefined 255\nnop"));
	walk_from(address_of("odd"), false);
	cr_expect_str_eq(notes(), "");

	path = map_assembled(FUNCTION("odd", ".cfi_undefined 256\nnop"));
	walk_from(address_of("odd"), false);
	cr_expect_str_eq(
		notes(),
		arena_format(
			&texts,
			"callers may be missing, as an unwind table is ignored in %s: the table "
			"is damaged, or has an entry past ktally's limits\n",
			path));
}

Test(spaces, a_hooks_stack_without_kernel_frames_may_be_in_a_last_system_call)
{
	map_assembled(FUNCTION("quit", SYSTEM_CALL) FUNCTION("next", "ret"));
	cr_expect_str_eq(walk_from(address_of("next"), true), "quit");
	cr_expect_str_eq(walk_from(address_of("next"), false), "next");
}

Test(spaces, a_gone_child_has_what_its_parent_has)
{
	start(true, NULL);
	cr_assert_eq(spaces_fork(spaces, (uint32_t)getpid(), NO_SUCH_PID, now()), 0);
	cr_expect_str_eq(function_at(spaces, NO_SUCH_PID, now(), zlib.address), zlib.function);
	cr_assert_eq(spaces_exec(spaces, NO_SUCH_PID, now()), 0);
	cr_expect_null(mapping_at(NO_SUCH_PID, now(), zlib.address));
}

Test(spaces, a_gone_process_is_never_named_by_another_file)
{
	const char *path = place(&zlib, "lib");
	uint64_t id;

	start(true, NULL);
	for (uint32_t i = 0; i < 3; i++)
		map(NO_SUCH_PID + i, now(), path, NULL);
	cr_expect_eq(spaces->bodies.open_files, 0);
	id = frame_at(spaces, NO_SUCH_PID, now(), BASE)->binary_id;
	cr_expect_eq(frame_at(spaces, NO_SUCH_PID + 1, now(), BASE)->binary_id, id);

	await_tick();
	specimen_copy(&zstd, path);
	cr_expect_str_eq(function_at(spaces, NO_SUCH_PID + 2, now(), BASE + zstd.offset), "?");
	map(NO_SUCH_PID + 3, now(), path, NULL);
	map(NO_SUCH_PID + 4, now(), path, NULL);
	cr_expect_str_eq(function_at(spaces, NO_SUCH_PID + 3, now(), BASE + zstd.offset),
			 zstd.function);
	unlink(path);
	cr_expect_str_eq(function_at(spaces, NO_SUCH_PID + 4, now(), BASE + zstd.offset),
			 zstd.function);
}

Test(spaces, doubt_has_a_process_read_again)
{
	uint32_t pid = (uint32_t)getpid();
	uint64_t at;

	start(true, NULL);
	cr_expect_str_eq(function_at(spaces, pid, now(), zlib.address), zlib.function);
	at = specimen_map(&zstd, place(&zstd, "lib"), 0) + zstd.offset;
	cr_expect_null(mapping_at(pid, now(), at));
	spaces_doubt(spaces);
	cr_expect_str_eq(function_at(spaces, pid, now(), at), zstd.function);
}

Test(spaces, processes_without_stacks_take_bounded_room)
{
	start(true, NULL);
	for (uint32_t i = 0; i < 40000; i++) {
		spaces_exec(spaces, NO_SUCH_PID + i, 1 + i);
		spaces_exit(spaces, NO_SUCH_PID + i, 1 + i);
	}
	cr_expect_leq(spaces->life_count, 32768);
	spaces_forget(spaces, 40000);
	cr_expect_eq(spaces->life_count, 1);
}

Test(spaces, open_files_are_bounded_and_the_soft_limit_is_lifted)
{
	const struct rlimit limit = {32, 256};

	cr_assert_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
	start(true, NULL);
	for (uint32_t i = 0; i < 40; i++) {
		map(NO_SUCH_PID + i, 0, place(&zlib, arena_format(&texts, "%u", i)), NULL);
		cr_expect_str_eq(function_at(spaces, NO_SUCH_PID + i, 1, BASE + zlib.offset),
				 i < 32 ? zlib.function : "?");
	}
	cr_expect(strstr(notes(), "too many binaries are open"));
	cr_expect(strstr(notes(), "3 more binaries"));
}
