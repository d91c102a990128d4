// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "support/random.h"
#include "support/scratch.h"
#include "symbols/locate_needs.h"

static char *root;
static char found[16384]; /* "|path|path|", those in the scratch tree relative to it */

struct image {
	Elf64_Ehdr header;
	Elf64_Phdr segments[3];
	Elf64_Dyn entries[8];
	char strings[512];
};

static void set_up(void)
{
	char *made = scratch_create();

	root = realpath(made, NULL);
	free(made);
	cr_assert_eq(chdir(root), 0);
	unsetenv("LD_LIBRARY_PATH");
	unsetenv("LD_PRELOAD");
}

static void tear_down(void)
{
	scratch_remove(root);
}

TestSuite(locate, .init = set_up, .fini = tear_down, .timeout = 60);

/* `needs` has words that start with N (needed), R (RPATH) or U (RUNPATH). */
static struct image make_image(const char *needs)
{
	struct image image = {
		.header = {.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
			   .e_type = ET_DYN,
			   .e_machine = (uint16_t)needs_own_architecture(),
			   .e_version = EV_CURRENT,
			   .e_phoff = offsetof(struct image, segments),
			   .e_phentsize = sizeof(Elf64_Phdr),
			   .e_phnum = 3},
		.segments = {{PT_LOAD, .p_vaddr = 0x1000, .p_filesz = sizeof(image)},
			     {PT_DYNAMIC, .p_offset = offsetof(struct image, entries),
			      .p_filesz = sizeof(image.entries)},
			     {PT_INTERP, .p_offset = offsetof(struct image, strings),
			      .p_filesz = 8}},
		.entries = {{DT_STRTAB, {0x1000 + offsetof(struct image, strings)}}},
	};
	char *rest = image.strings, *word;

	snprintf(image.strings, sizeof(image.strings), "./ld.so %s", needs);
	strsep(&rest, " ");
	for (size_t i = 1; (word = strsep(&rest, " ")) && *word; i++)
		image.entries[i] = (Elf64_Dyn){*word == 'N'   ? DT_NEEDED
					       : *word == 'R' ? DT_RPATH
							      : DT_RUNPATH,
					       {(size_t)(word + 1 - image.strings)}};
	return image;
}

static void write_image(const char *path, struct image image)
{
	FILE *file;

	scratch_write(root, path, "");
	file = fopen(path, "w");
	cr_assert(file && fwrite(&image, sizeof(image), 1, file) == 1);
	cr_assert(!fclose(file) && !chmod(path, 0755));
}

static void write_elf(const char *path, const char *needs)
{
	write_image(path, make_image(needs));
}

static int note(void *context, const struct found_file *file)
{
	const char *below = text_after(file->path, root);
	size_t used = strlen(found);

	cr_expect_geq(pread(file->fd, &(char){0}, 1, 0), 0);
	snprintf(found + used, sizeof(found) - used, "%s|", below ? below + 1 : file->path);
	return context ? *(int *)context : 0;
}

static const char *loaded_for(const char *program)
{
	found[0] = '\0';
	cr_assert_eq(locate_for_program(program, note, NULL), 0);
	return found;
}

static const char *named(const char *binary, int pid, const char *program)
{
	found[0] = '\0';
	cr_assert_eq(locate_named(binary, pid, program, note, NULL), 0);
	return found;
}

#define expect_found(call, expected) cr_expect(!strcmp(call, expected), "found %s", found)

Test(locate, specs)
{
	static const char *const cases[][3] = {
		{"main", "", "main"},
		{"libc:str*", "libc", "str*"},
		{"ns::Box::get", "", "ns::Box::get"},
		{"./app:ns::get", "./app", "ns::get"},
		{"/srv/12:00/app:main", "/srv/12:00/app", "main"},
		{"name[abi:cxx11]", "", "name[abi:cxx11]"},
		{":main", "", "main"},
	};
	struct function_spec spec;
	char huge[5000] = "";

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		cr_assert_eq(function_spec_parse(&spec, cases[i][0], NULL), 0);
		cr_expect_str_eq(spec.binary, cases[i][1]);
		cr_expect_str_eq(spec.glob, cases[i][2]);
	}
	memset(huge, 'x', sizeof(huge) - 1);
	cr_expect_eq(function_spec_parse(&spec, huge, NULL), -EINVAL);
	cr_expect_eq(function_spec_parse(&spec, "libc:", NULL), -EINVAL);
	cr_expect_eq(function_spec_parse(&spec, "", NULL), -EINVAL);
}

Test(locate, short_names)
{
	static const char *const same[][2] = {
		{"c", "/lib/libc.so.6"},	 {"libc", "/lib/libc-2.31.so"},
		{"libz.so.1", "libz.so.1.2.13"}, {"stdc++", "libstdc++.so.6"},
		{"python3", "/bin/python3.11"},	 {"libs?l", "/lib/libssl.so.3"},
	};
	static const char *const different[][2] = {
		{"c", "/lib/libcrypto.so.3"}, {"libc", "/lib/libc-client.so"},
		{"z", "/lib/libz3.so"},	      {"rary", "/bin/library"},
		{"lib", "/lib/libc.so.6"},    {"libz.so.1", "libz.so.12"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(same); i++) {
		cr_expect(short_name_matches(same[i][0], same[i][1]), "%s", same[i][1]);
		cr_expect_not(short_name_matches(different[i][0], different[i][1]), "%s",
			      different[i][1]);
	}
}

Test(locate, rpath_then_environment_then_runpath)
{
	write_elf("bin/old", "Nlibq.so R$ORIGIN/../r");
	write_elf("bin/new", "Nlibq.so R$ORIGIN/../r U${ORIGIN}/../u");
	write_elf("r/libq.so", "");
	write_elf("u/libq.so", "");
	write_elf("e/libq.so", "");
	cr_assert_eq(symlink("bin/new", "link"), 0);
	expect_found(loaded_for("link"), "bin/new|u/libq.so|");
	setenv("LD_LIBRARY_PATH", "missing:e", 1);
	expect_found(loaded_for("bin/old"), "bin/old|r/libq.so|");
	expect_found(loaded_for("bin/new"), "bin/new|e/libq.so|");
}

Test(locate, only_an_rpath_is_inherited_and_cycles_end)
{
	write_elf("old", "Nlibq1.so Rlib");
	write_elf("new", "Nlibq1.so Ulib");
	write_elf("lib/libq1.so", "Nlibq2.so");
	write_elf("lib/libq2.so", "Nlibq1.so");
	expect_found(loaded_for("old"), "old|lib/libq1.so|lib/libq2.so|");
	expect_found(loaded_for("new"), "new|lib/libq1.so|");
}

Test(locate, interpreter_preloads_and_system_libraries)
{
	write_elf("app", "Nlibc.so.6");
	write_elf("ld.so", "");
	write_elf("pre.so", "");
	setenv("LD_PRELOAD", "nothing.so ./pre.so", 1);
	cr_expect(text_after(loaded_for("app"), "app|ld.so|pre.so|/"), "%s", found);
	cr_expect(strstr(found, "/libc.so.6|"), "%s", found);
}

Test(locate, unusable_candidates_are_passed_over)
{
	struct image foreign = make_image("");

	foreign.header.e_machine = EM_RISCV;
	write_image("a/libq.so", foreign);
	scratch_write(root, "b/libq.so",
		      "/* a linker script, longer than an ELF header */ GROUP(libq.so.1)");
	cr_assert(!mkdir("c", 0700) && !mkfifo("c/libq.so", 0600));
	write_elf("d/libq.so", "");
	write_elf("e/libq.so", "");
	write_elf("app", "Nlibq.so Ua:b:c:d:e");
	expect_found(loaded_for("app"), "app|d/libq.so|");
	expect_found(named("libq", 0, "app"), "d/libq.so|");
	expect_found(named("c/libq.so", 0, NULL), "");
	expect_found(named("b/libq.so", 0, NULL), "b/libq.so|");
	expect_found(named("d/lib*", 0, NULL), "d/libq.so|");
}

Test(locate, a_script_means_its_interpreter)
{
	write_elf("bin/lang", "");
	scratch_write(root, "direct", "#! bin/lang -x\n");
	scratch_write(root, "by-env", "#!/usr/bin/env -S A=1 lang\n");
	scratch_write(root, "loop", "#!loop\n");
	setenv("PATH", "bin", 1);
	expect_found(loaded_for("direct"), "bin/lang|");
	expect_found(loaded_for("by-env"), "bin/lang|");
	expect_found(named("lang", 0, NULL), "bin/lang|");
	cr_expect_eq(locate_for_program("loop", note, NULL), -ELOOP);
}

Test(locate, a_damaged_program_is_still_visited)
{
	uint64_t seed = 3;

	for (int round = 0; round < 200; round++) {
		struct image image = make_image("Nlibq.so R$ORIGIN U${LIB");

		for (int i = 0; i < 6; i++)
			((uint8_t *)&image)[EI_NIDENT + random_next(&seed) % 380] =
				(uint8_t)random_next(&seed);
		write_image("app", image);
		cr_assert(text_after(loaded_for("app"), "app|"), "%s", found);
	}
}

static bool is_scratch(void *context, const struct mapped_file *file)
{
	(void)context;
	return text_after(file->path, root);
}

static void *map_file(const char *path, int protection)
{
	int fd = open(path, O_RDONLY);
	void *address = mmap(NULL, 1, protection, MAP_PRIVATE, fd, 0);

	close(fd);
	if (address == MAP_FAILED)
		cr_skip_test("the temporary directory is mounted noexec");
	return address;
}

Test(locate, mapped_files_come_once_with_the_program_first)
{
	char *program = realpath("/proc/self/exe", NULL);
	int stop = 7;

	write_elf("code file", "");
	write_elf("data", "");
	map_file("code file", PROT_EXEC);
	map_file("code file", PROT_EXEC);
	map_file("data", PROT_READ);
	cr_assert_eq(locate_mapped(getpid(), is_scratch, note, NULL), 0);
	expect_found(found, "code file|");
	found[0] = '\0';
	cr_assert_eq(locate_mapped(getpid(), NULL, note, &stop), stop);
	expect_found(text_after(found, program) ?: "", "|");
	free(program);
	cr_expect_eq(locate_mapped(INT_MAX, NULL, note, NULL), -ESRCH);
}

static bool is_nicknamed(void *context, const struct mapped_file *file)
{
	(void)context;
	return file->alias && !strcmp(file->alias, "nickname");
}

Test(locate, the_program_alone_goes_by_its_comm)
{
	char *program = realpath("/proc/self/exe", NULL);

	scratch_write("/proc/self", "comm", "nickname");
	cr_assert_eq(locate_mapped(getpid(), is_nicknamed, note, NULL), 0);
	expect_found(text_after(found, program) ?: "", "|");
	free(program);
}

static int expect_original(void *context, const struct found_file *file)
{
	cr_expect_neq(needs_architecture(file->fd), 0);
	return note(context, file);
}

Test(locate, a_replaced_file_is_never_taken_for_the_mapped_one)
{
	char link[128];
	char *address;

	write_elf("lib.so", "");
	address = map_file("lib.so", PROT_EXEC);
	cr_assert_eq(unlink("lib.so"), 0);
	scratch_write(root, "lib.so", "newer");
	snprintf(link, sizeof(link), "/proc/self/map_files/%zx-%zx", (size_t)address,
		 (size_t)(address + getpagesize()));
	cr_assert_eq(locate_mapped(getpid(), is_scratch, expect_original, NULL), 0);
	expect_found(found, access(link, R_OK) ? "" : "lib.so|");
}

Test(locate, another_root_is_never_left)
{
	int status;
	pid_t pid;

	write_elf("outside", "");
	write_elf("box/opt/real/libq.so.1.2", "");
	scratch_write(root, "box/etc/ld.so.conf",
		      "include conf.d/*.conf\r\ninclude /etc/ld.so.conf\n");
	scratch_write(root, "box/etc/conf.d/q.conf", "# comment\r\n  /opt/link \r\n");
	cr_assert(!symlink("/opt/real", "box/opt/link") && !symlink("../outside", "box/up"));
	pid = fork();
	if (!pid)
		_exit(chroot("box") && (unshare(CLONE_NEWUSER) || chroot("box")) ? 1
										 : raise(SIGSTOP));
	cr_assert_eq(waitpid(pid, &status, WUNTRACED), pid);
	if (!WIFSTOPPED(status))
		cr_skip_test("chroot needs root or a user namespace");
	expect_found(named("q", pid, NULL), "/opt/real/libq.so.1.2|");
	expect_found(named("opt/link/libq.so.1.2", pid, NULL), "/opt/real/libq.so.1.2|");
	expect_found(named("/up", pid, NULL), "");
	expect_found(named("../outside", pid, NULL), "");
	expect_found(named("libc", pid, NULL), "");
	kill(pid, SIGKILL);
	waitpid(pid, NULL, 0);
}
