// SPDX-License-Identifier: BSD-2-Clause
/* Addresses in our own children, named by the kernel's news of them. */
#include <errno.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "harness.h"
#include "stacks/sideband.h"
#include "support/scratch.h"
#include "support/specimen.h"

#define BASE 0x2000000000ULL

static struct spaces *spaces;
static struct sideband *sideband;
static struct specimen zlib, zstd;
static char *scratch;
static int to_child[2], to_parent[2];

static void create_spaces(bool live)
{
	const struct spaces_options options = {
		.symbols = SYMBOLS_ELF,
#ifdef __aarch64__
		.machine = MACHINE_ARM64,
#endif
		.live = live,
	};

	cr_assert_eq(spaces_create(&spaces, &options), 0);
}

static void set_up(void)
{
	int cpus = (int)sysconf(_SC_NPROCESSORS_CONF);
	struct ktally_error error;

	scratch = scratch_create();
	cr_assert(!chdir(scratch) && !pipe(to_child) && !pipe(to_parent));
	zlib = specimen_zlib();
	zstd = specimen_zstd();
	specimen_copy(&zlib, "zlib");
	specimen_copy(&zstd, "zstd");
	create_spaces(true);
	cr_assert_eq(sideband_create(&sideband, spaces, cpus, &error), 0);
	for (int cpu = 0; cpu < cpus; cpu++) {
		int err = sideband_open_cpu(sideband, cpu, &error);

		cr_assert(!err || err == -ENODEV, "%s", error.message);
	}
}

static void tear_down(void)
{
	sideband_free(sideband);
	spaces_free(spaces);
	scratch_remove(scratch);
}

TestSuite(sideband, .init = set_up, .fini = tear_down);

static void must(bool condition)
{
	if (!condition)
		_exit(1);
}

/* The child's side: sends the time, and stands still until it is let go. */
static void pause_child(void)
{
	int64_t time_ns = clock_ns(CLOCK_MONOTONIC);
	char byte;

	must(write(to_parent[1], &time_ns, sizeof(time_ns)) > 0 && read(to_child[0], &byte, 1) > 0);
}

static uint64_t await_pause(void)
{
	uint64_t time_ns;

	cr_assert_eq(read(to_parent[0], &time_ns, sizeof(time_ns)), sizeof(time_ns));
	cr_assert_eq(sideband_poll(sideband), 0);
	return time_ns;
}

static void let_go(void)
{
	cr_assert_eq(write(to_child[1], "", 1), 1);
}

static uint32_t start_child(void (*act)(void))
{
	pid_t pid = fork();

	cr_assert_geq(pid, 0);
	if (!pid) {
		close(to_child[1]);
		act();
		_exit(0);
	}
	close(to_parent[1]);
	return (uint32_t)pid;
}

static void finish_child(uint32_t pid)
{
	int status;

	let_go();
	cr_assert(waitpid((pid_t)pid, &status, 0) > 0 && status == 0);
	cr_assert_eq(sideband_poll(sideband), 0);
}

static void map_one_over_another(void)
{
	specimen_map(&zlib, "zlib", BASE);
	pause_child();
	specimen_map(&zstd, "zstd", BASE);
	pause_child();
}

Test(sideband, a_gone_process_is_named_as_it_was_at_each_time)
{
	uint32_t pid = start_child(map_one_over_another);
	uint64_t first = await_pause(), second;

	let_go();
	second = await_pause();
	finish_child(pid);
	cr_expect_str_eq(function_at(spaces, pid, second, BASE + zstd.offset), zstd.function);
	cr_expect_str_eq(function_at(spaces, pid, first, BASE + zlib.offset), zlib.function);
	cr_expect_str_eq(function_at(spaces, pid, first, zstd.address), zstd.function);
}

static void live_in_a_root_of_its_own(void)
{
	must(!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	must(!mkdir("root", 0755) && !mount("none", "root", "tmpfs", 0, NULL));
	specimen_copy(&zlib, "root/lib");
	must(!chroot("root") && !chdir("/") && !mkdir("/tmp", 0777));
	pause_child();
	specimen_map(&zlib, "/lib", BASE);
	must(!unlink("/lib"));
	must(mmap((void *)(2 * BASE), 4096, PROT_READ | PROT_EXEC,
		  MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED);
	pause_child();
}

Test(sideband, names_outlast_the_file_and_its_mount)
{
	uint32_t pid = start_child(live_in_a_root_of_its_own);
	uint64_t time_ns;

	cr_expect_str_eq(function_at(spaces, pid, await_pause(), BASE + zlib.offset), "?");
	let_go();
	time_ns = await_pause();
	finish_child(pid);
	cr_expect_str_eq(function_at(spaces, pid, time_ns, BASE + zlib.offset), zlib.function);
	cr_expect_str_eq(frame_at(spaces, pid, time_ns, BASE)->binary, "/lib");
}

Test(sideband, a_jit_map_may_come_late_but_not_from_a_stranger)
{
	uint32_t pid = start_child(live_in_a_root_of_its_own);
	char root[64], name[64], path[128];
	uint64_t time_ns;

	await_pause();
	let_go();
	time_ns = await_pause();
	cr_expect_str_eq(function_at(spaces, pid, time_ns, 2 * BASE), "?");
	snprintf(root, sizeof(root), "/proc/%u/root/tmp", pid);
	snprintf(name, sizeof(name), "perf-%u.map", pid);
	snprintf(path, sizeof(path), "%s/%s", root, name);
	scratch_write(root, name, "4000000000 10 compiled\n");
	cr_assert_eq(chown(path, 1234, 1234), 0);
	cr_expect_str_eq(function_at(spaces, pid, time_ns + SECOND_NS, 2 * BASE), "?");
	cr_assert_eq(chown(path, 0, 0), 0);
	finish_child(pid);
	cr_expect_str_eq(function_at(spaces, pid, time_ns + 2 * SECOND_NS, 2 * BASE), "compiled");
}

static void map_from_two_overlays(void)
{
	must(!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	must(!mkdir("top", 0755) && !mkdir("image", 0755) && !mkdir("root", 0755));
	must(!rename("zlib", "image/lib"));
	for (uint64_t i = 1; i <= 2; i++) {
		must(!mount("none", "root", "overlay", 0, "lowerdir=top:image"));
		specimen_map(&zlib, "root/lib", i * BASE);
	}
	pause_child();
}

static bool has_overlayfs(void)
{
	FILE *systems = fopen("/proc/filesystems", "r");
	bool found = false;
	char line[64];

	cr_assert_not_null(systems);
	while (!found && fgets(line, sizeof(line), systems))
		found = strstr(line, "\toverlay\n");
	fclose(systems);
	return found;
}

Test(sideband, containers_of_one_image_share_a_module)
{
	const struct ktally_frame *frame;
	uint64_t time_ns;
	uint32_t pid;

	if (!has_overlayfs())
		cr_skip_test("overlayfs is not loaded");
	pid = start_child(map_from_two_overlays);
	time_ns = await_pause();
	frame = frame_at(spaces, pid, time_ns, BASE + zlib.offset);
	cr_expect_str_eq(frame->function ?: "?", zlib.function);
	cr_expect_eq(frame_at(spaces, pid, time_ns, 2 * BASE)->binary_id, frame->binary_id);
	finish_child(pid);
}

static void flood(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	must(!sched_setaffinity(0, sizeof(cpus), &cpus));
	for (int i = 0; i < 4000; i++)
		specimen_map(&zlib, "zlib", BASE);
	specimen_map(&zstd, "zstd", BASE);
	pause_child();
	specimen_map(&zlib, "zlib", 2 * BASE);
	pause_child();
}

Test(sideband, lost_news_is_counted_and_made_up_for)
{
	uint32_t pid = start_child(flood);

	cr_expect_str_eq(function_at(spaces, pid, await_pause(), BASE + zstd.offset),
			 zstd.function);
	let_go();
	await_pause();
	cr_expect_gt(sideband_lost(sideband), 0);
	finish_child(pid);
}

static uint64_t kernel_symbol(const char *name)
{
	FILE *symbols = fopen("/proc/kallsyms", "r");
	char line[1024], ending[64];
	uint64_t address = 0;

	cr_assert_not_null(symbols);
	snprintf(ending, sizeof(ending), " %s\n", name);
	while (!address && fgets(line, sizeof(line), symbols))
		if (strstr(line, ending))
			address = strtoull(line, NULL, 16);
	fclose(symbols);
	cr_assert(address, "no %s", name);
	return address;
}

Test(sideband, the_frames_of_a_hook_are_dropped)
{
	const uint64_t chain[] = {0xffffffffffff0000, kernel_symbol("bpf_trace_run2") + 4,
				  kernel_symbol("vfs_read") + 4, kernel_symbol("ksys_read") + 4};
	const struct raw_stack raw = {.kernel = chain, .kernel_depth = 4, .from_hook = true};
	static struct walk walk;

	cr_assert_eq(spaces_walk(spaces, &raw, &walk), 0);
	cr_assert_eq(walk.depth, 2);
	cr_expect_str_eq(walk.steps[0].site->frames[0]->function, "vfs_read");
	cr_expect_str_eq(walk.steps[0].mapping->path, "[kernel.kallsyms]_text");
}

Test(sideband, a_recorded_kernel_is_named_if_it_is_the_running_build)
{
	const uint64_t slide = 0x200000, function = kernel_symbol("vfs_read");
	struct spaces *live = spaces;
	struct mapping_news news;
	struct step step;

	cr_assert_eq(spaces_locate(live, 0, 0, function, &step), 0);
	news = (struct mapping_news){*step.mapping, .build_id = step.site->frames[0]->build_id};
	news.where.start = news.where.offset -= slide;
	create_spaces(false);
	cr_assert_eq(spaces_map(spaces, KERNEL_PID, 0, &news), 0);
	cr_expect_str_eq(function_at(spaces, 1, 1, function - slide), "vfs_read");
	news.build_id = "0123456789";
	cr_assert_eq(spaces_map(spaces, KERNEL_PID, 0, &news), 0);
	cr_expect_str_eq(function_at(spaces, 1, 1, function - slide), "?");
	spaces_free(spaces);
	spaces = live;
}
