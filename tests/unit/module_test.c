// SPDX-License-Identifier: BSD-2-Clause
/* Modules of ELF files. Lines and inlined frames are compared with those of binutils. */
#include <criterion/criterion.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "stacks/module.h"
#include "support/random.h"
#include "support/scratch.h"
#include "symbols/tables.h"

#ifdef __aarch64__
#define NATIVE MACHINE_ARM64
#define FOREIGN MACHINE_X86_64
#define VDSO_CLOCK "__kernel_clock_gettime"
#else
#define NATIVE MACHINE_X86_64
#define FOREIGN MACHINE_ARM64
#define VDSO_CLOCK "__vdso_clock_gettime"
#endif

#define ID 7

static const char header_source[] = "#define INLINE static inline __attribute__((always_inline))\n"
				    "int puts(const char *);\n"
				    "INLINE int inner(int x)\n"
				    "{\n"
				    "	return puts(\"inner\") * x;\n"
				    "}\n";

static const char c_source[] = "#include \"sub/inner.h\"\n"
			       "__attribute__((cold, noreturn)) void abort(void);\n"
			       "INLINE int middle(int x) {\n"
			       "	int sum = 0;\n"
			       "	for (int i = 0; i < x; i++)\n"
			       "		sum += inner(i);\n"
			       "	return sum;\n"
			       "}\n"
			       "__attribute__((noinline)) int outer(int x) {\n"
			       "	if (x > 1000)\n"
			       "		abort();\n"
			       "	return middle(x) + middle(x + 3);\n"
			       "}\n"
			       "int main(int count, char **words) { return outer(count) + 1; }\n";

static const char cxx_source[] =
	"extern \"C\" int puts(const char *);\n"
	"namespace shop { struct Cart {\n"
	"	int n;\n"
	"	__attribute__((always_inline)) int add(long x) { return n += puts(\"\") * x; }\n"
	"	__attribute__((noinline)) int fill(int x);\n"
	"};\n"
	"int Cart::fill(int x) { return add(x) + add(x + 1); } }\n"
	"int main(int count, char **) { return shop::Cart{count}.fill(count); }\n";

static char *root;
static struct module *module;

static void set_up(void)
{
	root = scratch_create();
	cr_assert_eq(chdir(root), 0);
	scratch_write(root, "sub/inner.h", header_source);
	scratch_write(root, "a.c", c_source);
	scratch_write(root, "a.cc", cxx_source);
}

static void tear_down(void)
{
	module_close(module);
	scratch_remove(root);
}

TestSuite(module, .init = set_up, .fini = tear_down);

static bool succeeds(const char *command)
{
	return system(command) == 0; /* NOLINT(cert-env33-c): the commands are this file's own */
}

static void run(const char *command)
{
	cr_assert(succeeds(command), "failed: %s", command);
}

static FILE *output_of(const char *command)
{
	FILE *output = popen(command, "r"); /* NOLINT(cert-env33-c): likewise */

	cr_assert(output);
	return output;
}

#define need(tool)                                                                                 \
	do {                                                                                       \
		if (!succeeds("command -v " tool " >/dev/null"))                                   \
			cr_skip_test(tool " is not installed");                                    \
	} while (0)

/* The scratch directory stands for a container's root. */
static void load_for(const char *path, enum machine machine)
{
	int fd = open(path + 1, O_RDONLY), root_fd = open(".", O_PATH);

	cr_assert(fd >= 0 && root_fd >= 0, "%s", path);
	module_close(module);
	module = module_of_file(ID, fd, path, root_fd, machine);
	close(root_fd);
	cr_assert(module);
}

static void load(const char *path)
{
	load_for(path, NATIVE);
}

/* By nm, in the file "full". */
static struct code_range range_of(const char *symbol)
{
	char command[256], line[256], *rest;
	struct code_range range;
	FILE *output;

	snprintf(command, sizeof(command), "nm -S full | grep ' %s$'", symbol);
	output = output_of(command);
	cr_assert(fgets(line, sizeof(line), output), "no %s", symbol);
	pclose(output);
	range.start = strtoull(line, &rest, 16);
	range.size = strtoull(rest, NULL, 16);
	return range;
}

static const struct ktally_frame *outermost(uint64_t address, enum symbol_mode mode)
{
	struct site *site = module_site(module, address, mode);

	cr_assert(site && site->count);
	return site->frames[site->count - 1];
}

static void expect_line(FILE *output, const char *ours, uint64_t address)
{
	char line[1024];

	cr_assert(fgets(line, sizeof(line), output));
	line[strcspn(line, "\n")] = '\0';
	if (strstr(line, " (discriminator"))
		*strstr(line, " (discriminator") = '\0';
	cr_assert_str_eq(ours, line, "at %" PRIx64 ": %s, not %s", address, ours, line);
}

/* Every byte of a function. Returns the most frames at one address. */
static size_t compare_with_addr2line(const char *symbol)
{
	struct code_range range = range_of(symbol);
	size_t deepest = 0;
	char text[1024];
	FILE *output;

	snprintf(text, sizeof(text),
		 "printf '%%x\\n' $(seq %" PRIu64 " %" PRIu64 ") | addr2line -afiC -e full",
		 range.start, range.start + range.size - 1);
	output = output_of(text);
	for (uint64_t at = range.start; at < range.start + range.size; at++) {
		struct site *site = module_site(module, at, SYMBOLS_DWARF);

		snprintf(text, sizeof(text), "0x%016" PRIx64, at);
		expect_line(output, text, at);
		for (size_t i = 0; i < site->count; i++) {
			const struct ktally_frame *frame = site->frames[i];

			cr_assert(frame->function && frame->file);
			cr_assert_eq(frame->inlined, i + 1 < site->count);
			expect_line(output, frame->function, at);
			snprintf(text, sizeof(text), frame->line ? "%s:%u" : "%s:?", frame->file,
				 frame->line);
			expect_line(output, text, at);
		}
		deepest = site->count > deepest ? site->count : deepest;
	}
	cr_assert_eq(fgetc(output), EOF);
	cr_assert_eq(pclose(output), 0);
	return deepest;
}

static void check_c(const char *path)
{
	load(path);
	cr_assert_eq(compare_with_addr2line("outer"), 3);
	cr_assert_eq(outermost(range_of("outer").start, SYMBOLS_DWARF)->first_line, 9);
	cr_assert_null(module_lines_problem(module));
}

Test(module, gcc_lines_agree_with_addr2line)
{
	run("gcc -O2 -gdwarf-4 a.c -o full");
	check_c("/full");
	run("gcc -O2 -gdwarf-5 -gz -no-pie a.c -o full");
	check_c("/full");
}

/* addr2line 2.40 misses inlined calls in clang's DWARF 5, so it reads a twin in DWARF 4. */
Test(module, clang_lines_agree_with_addr2line)
{
	run("clang -O2 -gdwarf-4 $PWD/a.c -o full && clang -O2 -gdwarf-5 $PWD/a.c -o five");
	check_c("/full");
	check_c("/five");
}

Test(module, inlined_methods_have_their_whole_names)
{
	need("g++");
	run("g++ -O2 -g a.cc -o full");
	load("/full");
	cr_assert_eq(compare_with_addr2line("_ZN4shop4Cart4fillEi"), 2);
	run("clang++ -O2 -gdwarf-4 a.cc -o full");
	load("/full");
	cr_assert_eq(compare_with_addr2line("_ZN4shop4Cart4fillEi"), 2);
	cr_assert_str_eq(outermost(range_of("_ZN4shop4Cart4fillEi").start, SYMBOLS_ELF)->symbol,
			 "_ZN4shop4Cart4fillEi");
}

Test(module, a_debug_file_serves_after_it_is_deleted)
{
	run("gcc -O2 -g a.c -o full && objcopy --only-keep-debug --compress-debug-sections full "
	    "a.debug && objcopy -S --add-gnu-debuglink=a.debug full a");
	load("/a");
	run("rm a a.debug");
	cr_assert_eq(compare_with_addr2line("outer"), 3);
	cr_assert_null(module_problem(module));
}

Test(module, dwz_files_are_read_only_below_the_root)
{
	struct code_range outer;

	need("dwz");
	run("gcc -O2 -g a.c -o full && cp full a && cp full b && dwz -m shared -M /shared a b");
	check_c("/a");
	/* Opening this would never return. */
	run("cp full a && cp full b && dwz -m shared -M $PWD/fifo a b && mkfifo fifo");
	load("/a");
	outer = range_of("outer");
	for (uint64_t at = 0; at < outer.size; at++)
		cr_assert_str_eq(outermost(outer.start + at, SYMBOLS_DWARF)->function, "outer");
}

Test(module, each_mode_gives_its_share)
{
	const struct ktally_frame *frame;
	struct code_range outer;

	run("gcc -O2 -g -Wl,--build-id=0x0123abcd a.c -o full");
	load("/full");
	outer = range_of("outer");
	frame = outermost(outer.start + 1, SYMBOLS_NONE);
	cr_assert(!frame->function && !frame->function_start && !frame->kernel);
	cr_assert(frame->binary_id == ID && frame->binary_address == outer.start + 1);
	cr_assert_str_eq(frame->binary, "/full");
	cr_assert_str_eq(frame->build_id, "0123abcd");
	for (uint64_t at = outer.start; at < outer.start + outer.size; at++) {
		struct site *site = module_site(module, at, SYMBOLS_ELF);

		frame = site->frames[0];
		cr_assert(site->count == 1 && !frame->file);
		cr_assert(frame->function_start == outer.start &&
			  frame->function_end == outer.start + outer.size);
		cr_assert_eq(frame->function, outermost(outer.start, SYMBOLS_DWARF)->function);
		cr_assert_eq(site, module_site(module, at, SYMBOLS_ELF));
	}
	cr_assert_str_eq(frame->function, "outer");
}

Test(module, offsets_become_addresses)
{
	uint64_t start;

	run("gcc -O2 -no-pie a.c -o full");
	load("/full");
	start = range_of("outer").start;
	cr_assert_eq(module_address(module, start - 0x400000), start);
}

Test(module, a_cold_part_has_its_functions_name)
{
	run("gcc -O2 -freorder-blocks-and-partition a.c -o full");
	load("/full");
	cr_assert_str_eq(outermost(range_of("outer.cold").start, SYMBOLS_DWARF)->function, "outer");
}

Test(module, a_stripped_function_keeps_its_bounds)
{
	const struct ktally_frame *frame;
	struct code_range outer;

	run("gcc -O2 a.c -o full && strip full -o a");
	load("/a");
	outer = range_of("outer");
	frame = outermost(outer.start + 4, SYMBOLS_DWARF);
	cr_assert(!frame->function && frame->function_start == outer.start &&
		  frame->function_end == outer.start + outer.size);
	cr_assert(strstr(module_problem(module), "stripped"));
}

static void compare_stubs(const char *build, const char *objdump, enum machine machine)
{
	char line[256], *name;
	FILE *output;
	int count = 0;

	run(build);
	load_for("/full", machine);
	snprintf(line, sizeof(line), "%s -d full | grep '<[a-z_]*@plt>:$' | tr -d '<>:'", objdump);
	output = output_of(line);
	for (; fgets(line, sizeof(line), output); count++) {
		uint64_t start = strtoull(line, &name, 16);

		name[strlen(name) - 1] = '\0';
		for (uint64_t at = start; at < start + 8; at++)
			cr_assert_str_eq(outermost(at, SYMBOLS_ELF)->function ?: "", name + 1);
	}
	pclose(output);
	cr_assert_geq(count, 3);
}

Test(module, stubs_are_named_as_by_objdump)
{
	compare_stubs("gcc -O2 a.c -o full", "objdump", NATIVE);
#ifdef __x86_64__
	compare_stubs("gcc -O2 -fcf-protection -Wl,-z,ibtplt a.c -o full", "objdump", NATIVE);
#endif
}

Test(module, unreadable_files_say_why)
{
	run("gcc -O2 a.c -o full && cp full narrow && printf '\\001' | "
	    "dd of=narrow bs=1 seek=4 conv=notrunc status=none");
	load("/narrow");
	cr_assert(strstr(module_problem(module), "32-bit"));
	load_for("/full", FOREIGN);
	cr_assert(strstr(module_problem(module), "another machine"));
	load("/a.c");
	cr_assert(strstr(module_problem(module), "not an ELF"));
	cr_assert(!module_binary(module) && module_address(module, 99) == 99);
	cr_assert_null(outermost(99, SYMBOLS_DWARF)->function);
}

Test(module, damaged_dwarf_leaves_the_symbols)
{
	struct code_range outer;
	uint64_t seed = 1, start, end;
	char line[64], *rest;
	FILE *output;

	run("gcc -O2 -g a.c -o full");
	outer = range_of("outer");
	output = output_of("objdump -h full | awk '/[.]debug_/ { a = a ? a : $6; b = $6 } "
			   "END { print a, b }'");
	cr_assert(fgets(line, sizeof(line), output));
	pclose(output);
	start = strtoull(line, &rest, 16);
	end = strtoull(rest, NULL, 16);
	for (int i = 0, fd = open("full", O_RDWR); i < 300; i++) {
		off_t at = (off_t)(start + random_next(&seed) % (end - start));
		uint8_t good, bad = random_next(&seed);

		cr_assert(pread(fd, &good, 1, at) == 1 && pwrite(fd, &bad, 1, at) == 1);
		load("/full");
		for (uint64_t step = 0; step < outer.size; step += 8)
			cr_assert_str_eq(outermost(outer.start + step, SYMBOLS_DWARF)->function,
					 "outer");
		cr_assert_eq(pwrite(fd, &good, 1, at), 1);
	}
}

Test(module, the_vdso_is_named_as_by_the_loader)
{
	void *vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
	uintptr_t clock = vdso ? (uintptr_t)dlsym(vdso, VDSO_CLOCK) : 0;
	const struct ktally_frame *frame;

	cr_assert(clock);
	module = module_of_vdso(ID);
	frame = outermost(module_address(module, clock - getauxval(AT_SYSINFO_EHDR)), SYMBOLS_ELF);
	cr_assert(text_ends_with(frame->function, "clock_gettime"));
	cr_assert_str_eq(frame->binary, "[vdso]");
}

Test(module, modes_are_parsed)
{
	struct ktally_error error;
	enum symbol_mode mode;

	cr_assert(!symbol_mode_parse(&mode, "elf", &error) && mode == SYMBOLS_ELF);
	cr_assert(!symbol_mode_parse(&mode, NULL, &error) && mode == SYMBOLS_DWARF);
	cr_assert_eq(symbol_mode_parse(&mode, "all", &error), -EINVAL);
	cr_assert(strstr(error.message, "none, elf or dwarf"));
}

/* The name passes for a section that is needed, until the file has been checked. */
Test(module, a_link_swapped_in_after_the_open_is_not_followed)
{
	struct code_range outer;

	need("dwz");
	run("gcc -O2 -g a.c -o a && cp a b && dwz -m shared -M $PWD/fifo a b && mkfifo fifo");
	run("cp a full && sed 's/[.]gnu_debugaltlink/.debug_types\\x00link/' full >a");
	load("/a");
	outer = range_of("outer");
	run("cat full >a");
	alarm(60); /* opening the FIFO would never return */
	for (uint64_t at = 0; at < outer.size; at++)
		cr_assert_str_eq(outermost(outer.start + at, SYMBOLS_DWARF)->function, "outer");
}

Test(module, a_link_that_passes_for_a_string_table_is_not_followed)
{
	const struct image *image;
	const Elf64_Shdr *link;
	Elf64_Shdr changed;
	int fd;

	need("dwz");
	run("gcc -O2 -g a.c -o full && cp full b && dwz -m shared -M $PWD/fifo full b");
	run("mkfifo fifo");
	load("/full");
	image = &module_binary(module)->image;
	link = image_section_named(image, ".gnu_debugaltlink");
	changed = *link;
	changed.sh_type = SHT_STRTAB;
	fd = open("full", O_WRONLY);
	cr_assert_eq(
		pwrite(fd, &changed, sizeof(changed),
		       (off_t)(image->header.e_shoff + (link - image->sections) * sizeof(*link))),
		sizeof(changed));
	close(fd);
	load("/full");
	alarm(60); /* opening the FIFO would never return */
	cr_assert_eq(outermost(range_of("outer").start, SYMBOLS_DWARF)->first_line, 9);
}

static const char *lines_problem(const char *path)
{
	const struct ktally_frame *frame;

	load(path);
	frame = outermost(range_of("outer").start, SYMBOLS_DWARF);
	cr_assert_str_eq(frame->function, "outer");
	return frame->line ? "" : module_lines_problem(module) ?: "no reason";
}

Test(module, dwarf_that_cannot_be_had_says_why)
{
	const char *problem;

	run("gcc -O2 -g a.c -o full && strip -g full -o bare");
	cr_expect_str_eq(lines_problem("/bare"), "no reason");
	run("LC_ALL=C sed 's/[.]shstrtab/.debug_su/' full >renamed");
	cr_expect(strstr(lines_problem("/renamed"), "unusual section headers"));
	run("head -c 6M /dev/zero >zeros && objcopy --update-section .debug_str=zeros full a && "
	    "objcopy --compress-debug-sections a bomb");
	cr_expect(strstr(lines_problem("/bomb"), "too large"));
	/* Whether this can be read depends on libelf's release. */
	run("objcopy --compress-debug-sections=zstd full zstd");
	problem = lines_problem("/zstd");
	cr_expect(!*problem || strstr(problem, "zstd needs"), "%s", problem);
}
