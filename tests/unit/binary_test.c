// SPDX-License-Identifier: BSD-2-Clause
#include <criterion/criterion.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "support/random.h"
#include "support/scratch.h"
#include "symbols/binary.h"
#include "symbols/pattern.h"

#ifdef __aarch64__
#define NATIVE MACHINE_ARM64
#define FOREIGN MACHINE_X86_64
#else
#define NATIVE MACHINE_X86_64
#define FOREIGN MACHINE_ARM64
#endif

static const char program_source[] =
	"#include <stdio.h>\n"
	"static inline __attribute__((always_inline)) int folded(int x) { return puts(\"x\") * x; "
	"}\n"
	"static __attribute__((noinline, used)) int quiet(int x) { return folded(x) + SEED; }\n"
	"int main(int count, char **words) { return quiet(count) + 1; }\n";

static const char library_source[] =
	"#include <stdio.h>\n"
	"int old_copy(void) { return puts(\"old\"); }\n"
	"int new_copy(void) { return puts(\"new\"); }\n"
	"int gone_impl(void) { return 3; }\n"
	"__asm__(\".symver old_copy,copy@V1; .symver new_copy,copy@@V2; .symver "
	"gone_impl,gone@V1\");\n"
	"int __take(void) { return 4; }\n"
	"int take(void) __attribute__((weak, alias(\"__take\")));\n"
	"static void *choose(void) { return gone_impl; }\n"
	"int pick(void) __attribute__((ifunc(\"choose\")));\n"
	"__asm__(\".text; .globl bare; .type bare,%function; bare: .cfi_startproc; .fill 12,1,0x5a;"
	" .cfi_endproc\");\n";

static const char go_source[] = "package main\n"
				"type T struct{ n int }\n"
				"//go:noinline\n"
				"func (t *T) Work() int { t.n++; return t.n }\n"
				"func folded(n int) int { return n * 3 }\n"
				"func main() { println(folded(new(T).Work())) }\n";

static char *root;
static struct binary *binary;
static struct ktally_error error;

static void set_up(void)
{
	root = scratch_create();
	cr_assert_eq(chdir(root), 0);
}

static void tear_down(void)
{
	binary_close(binary);
	scratch_remove(root);
}

TestSuite(binary, .init = set_up, .fini = tear_down);

static bool succeeds(const char *command)
{
	return system(command) == 0; /* NOLINT(cert-env33-c): the commands are this file's own */
}

static void run(const char *command)
{
	cr_assert(succeeds(command), "failed: %s", command);
}

#define need(tool)                                                                                 \
	do {                                                                                       \
		if (!succeeds("command -v " tool " >/dev/null"))                                   \
			cr_skip_test(tool " is not installed");                                    \
	} while (0)

/* The scratch directory stands for a container's root. */
static int try_open(const char *path, enum machine machine)
{
	int fd = open(path + 1, O_RDONLY), root_fd = open(".", O_PATH), err;

	cr_assert(fd >= 0 && root_fd >= 0, "%s", path);
	binary_close(binary);
	err = binary_open(&binary, fd, path, root_fd, machine, &error);
	close(fd);
	close(root_fd);
	return err;
}

static void load(const char *path)
{
	cr_assert_eq(try_open(path, NATIVE), 0, "%s", error.message);
}

struct matches {
	int count;
	struct function last;
	char shown[256];
};

static int collect(void *context, const struct function *function, const char *shown)
{
	struct matches *matches = context;

	matches->count++;
	matches->last = *function;
	snprintf(matches->shown, sizeof(matches->shown), "%s", shown);
	return 0;
}

static struct matches match(const char *pattern)
{
	struct matches matches = {0};

	binary_match(binary, pattern, collect, &matches);
	return matches;
}

static struct function only(const char *pattern, const char *shown)
{
	struct matches matches = match(pattern);

	cr_assert_eq(matches.count, 1, "%d match %s", matches.count, pattern);
	cr_assert_str_eq(matches.shown, shown ? shown : pattern);
	return matches.last;
}

static bool lists(const char *(*item)(const struct binary *, size_t), const char *name)
{
	for (size_t i = 0; item(binary, i); i++)
		if (!strcmp(item(binary, i), name))
			return true;
	return false;
}

static void build_program(void)
{
	need("cc");
	scratch_write(root, "p.c", program_source);
	run("cc -O1 -g -DSEED=1 -Wl,--build-id p.c -o p");
}

static void build_library(void)
{
	need("cc");
	scratch_write(root, "l.c", library_source);
	scratch_write(root, "l.map",
		      "V1 { global: copy; gone; take; __take; pick; bare; local: *; }; V2 {} V1;");
	run("cc -O1 -g -shared -fPIC -Wl,--version-script=l.map l.c -o l && strip l -o stripped");
}

static void build_go(void)
{
	need("go");
	scratch_write(root, "g.go", go_source);
	run("GOCACHE=$PWD/cache go build -o g g.go && "
	    "GOCACHE=$PWD/cache go build -ldflags='-s -w' -o stripped g.go");
}

static void drop_sections(const char *path)
{
	int fd = open(path, O_WRONLY);

	cr_assert_eq(pwrite(fd, &(uint64_t){0}, 8, offsetof(Elf64_Ehdr, e_shoff)), 8);
	close(fd);
}

Test(binary, tells_programs_from_libraries)
{
	bool is_static;

	build_program();
	build_library();
	run("cc -DSEED=1 -static-pie p.c -o static");
	load("/p");
	cr_assert(binary_is_program(binary, &is_static) && !is_static);
	cr_assert(!binary_is_go(binary) && !binary_is_stripped(binary));
	cr_assert(lists(binary_import, "puts") && !lists(binary_import, "main"));
	cr_assert(lists(binary_needed, "libc.so.6"));
	load("/static");
	cr_assert(binary_is_program(binary, &is_static) && is_static);
	load("/l");
	cr_assert_not(binary_is_program(binary, &is_static));
}

Test(binary, versions_aliases_and_indirect_functions)
{
	static const char *const files[] = {"/l", "/stripped", "/sectionless"};
	struct function old, new;

	build_library();
	run("cp stripped sectionless");
	drop_sections("sectionless");
	load("/l");
	old = only("old_copy", NULL);
	new = only("new_copy", NULL);
	for (size_t i = 0; i < 3; i++) {
		load(files[i]);

		cr_assert_eq(only("copy@V2", "copy").body.start, new.body.start);
		cr_assert_eq(only("copy@@V2", "copy").body.start, new.body.start);
		cr_assert_eq(only("copy@V1", NULL).body.start, old.body.start);
		cr_assert_not(only("gone", NULL).indirect);
		cr_assert(only("pick", NULL).indirect);
		cr_assert_str_eq(only("__take", NULL).name, "take");
		only("*take", "take");
		cr_assert_eq(only("bare", NULL).body.size, 12, "the size is in .eh_frame alone");
		cr_assert(lists(binary_import, "puts"));
	}
}

Test(binary, code_is_the_files_and_truncation_is_survived)
{
	struct code_range body;
	char bytes[12];
	int fd;

	build_library();
	load("/l");
	body = only("bare", NULL).body;
	fd = open("l", O_RDONLY);
	cr_assert_eq(pread(fd, bytes, 12, binary_file_offset(binary, body.start)), 12);
	close(fd);
	cr_assert_arr_eq(bytes, "ZZZZZZZZZZZZ", 12);
	cr_assert_arr_eq(binary_code(binary, body), bytes, 12);
	cr_assert_null(binary_code(binary, (struct code_range){body.start, UINT64_MAX}));
	cr_assert_not(binary_in_plt(binary, body.start));

	load("/l");
	cr_assert_eq(truncate("l", 0), 0);
	only("bare", NULL);
	cr_assert_not(binary_inlines(binary, "folded"));
	if (binary_code(binary, body))
		cr_assert_arr_eq(binary_code(binary, body), bytes, 12);
}

Test(binary, stripped_functions_keep_their_bounds)
{
	const struct function *found;
	struct function quiet;

	build_program();
	run("strip p -o stripped");
	load("/p");
	quiet = only("quiet", NULL);
	load("/stripped");
	cr_assert(binary_is_stripped(binary));
	cr_assert_eq(match("quiet").count, 0);
	found = binary_function_at(binary, quiet.body.start + quiet.body.size - 1);
	cr_assert(found && !found->name);
	cr_assert_arr_eq(&found->body, &quiet.body, sizeof(quiet.body));
	cr_assert_neq(binary_function_at(binary, quiet.body.start + quiet.body.size), found);
	cr_assert_null(binary_function_at(binary, 0));
}

Test(binary, cold_parts_belong_to_the_function_of_their_source_file)
{
	const struct function *function;
	int tied = 0;

	need("cc");
	scratch_write(root, "a.S",
		      ".macro f name, size\n.type \\name,%function\n"
		      "\\name: .fill \\size,1,0\n.size \\name,\\size\n.endm\n"
		      ".file FILE\n.text\nf twin, SIZE\nf COLD, SIZE\nf twin.colder, 4\n"
		      ".section .note.GNU-stack\n");
	run("cc -c -DFILE='\"a\"' -DSIZE=8 -DCOLD=twin.cold a.S -o a.o && "
	    "cc -c -DFILE='\"b\"' -DSIZE=16 -DCOLD=twin.cold.3 a.S -o b.o && cc -shared a.o b.o -o "
	    "l");
	load("/l");
	cr_assert_eq(match("twin*").count, 4);
	for (size_t i = 0; (function = binary_function(binary, i)); i++) {
		if (!function->name || strcmp(function->name, "twin"))
			continue;
		cr_assert_eq(function->cold.size, function->body.size);
		cr_assert(binary_function_at(binary, function->cold.start)->is_part);
		tied++;
	}
	cr_assert_eq(tied, 2);
}

static bool finds_debug_file(void)
{
	load("/bin/p");
	cr_assert_eq(match("quiet").count, !binary_is_stripped(binary));
	cr_assert_eq(binary_inlines(binary, "folded"), !binary_is_stripped(binary));
	return !binary_is_stripped(binary);
}

static void split_program(const char *build_id)
{
	need("cc");
	scratch_write(root, "p.c", program_source);
	setenv("ID", build_id, 1);
	run("mkdir -p bin/.debug usr/lib/debug/bin usr/lib/debug/.build-id/ab && "
	    "cc -O1 -g -DSEED=1 -Wl,--build-id=$ID p.c -o p && "
	    "cc -O1 -g -DSEED=2 -Wl,--build-id p.c -o other && "
	    "objcopy --only-keep-debug --compress-debug-sections p p.debug && "
	    "objcopy --strip-all --add-gnu-debuglink=p.debug p bin/p");
	cr_assert_not(finds_debug_file());
}

Test(binary, debug_files_by_link_and_checksum)
{
	split_program("none");
	run("cp other bin/p.debug");
	cr_assert_not(finds_debug_file());
	run("cp p.debug usr/lib/debug/bin");
	cr_assert(finds_debug_file());
	run("mv usr/lib/debug/bin/p.debug bin/.debug");
	cr_assert(finds_debug_file());
	run("mv bin/.debug/p.debug bin");
	cr_assert(finds_debug_file());
}

Test(binary, debug_files_by_build_id)
{
	split_program("0xabcdef01");
	run("cp other usr/lib/debug/.build-id/ab/cdef01.debug && cp other bin/p.debug");
	cr_assert_not(finds_debug_file());
	run("cp p.debug usr/lib/debug/.build-id/ab/cdef01.debug");
	cr_assert(finds_debug_file());
}

Test(binary, debug_files_are_regular_and_below_the_root)
{
	split_program("0xabcdef02");
	run("mkfifo bin/p.debug && ln -s $PWD/p.debug bin/.debug/p.debug");
	cr_assert_not(finds_debug_file());
	run("ln -sf /p.debug bin/.debug/p.debug");
	cr_assert(finds_debug_file());
}

Test(binary, explains_a_missing_name)
{
	struct nearest nearest = {.typed = "queit"};

	build_program();
	load("/p");
	binary_offer_names(binary, &nearest);
	cr_assert_str_eq(nearest.best, "quiet");
	cr_assert(binary_inlines(binary, "folded") && binary_inlines(binary, "fol*"));
	cr_assert(!binary_inlines(binary, "quiet") && !binary_inlines(binary, "puts"));
}

Test(binary, cxx_names)
{
	struct nearest nearest = {.typed = "twice"};

	need("c++");
	scratch_write(
		root, "c.cc",
		"void f(char *) {} void f(const char *) {}\n"
		"namespace ns { struct V { int operator[](int); int operator*();\n"
		"  int operator*=(int); __attribute__((always_inline)) int in() { return 1; } };\n"
		"int V::operator[](int) { return in(); } int V::operator*() { return 2; }\n"
		"int V::operator*=(int) { return 3; }\n"
		"template <class T> T twice(T x) { return x + x; } template long twice(long);\n"
		"__attribute__((abi_tag(\"v2\"))) void tagged(unsigned) {} }\n");
	run("c++ -g -shared -fPIC c.cc -o c");
	load("/c");
	cr_assert_eq(match("f").count, 2);
	only("f(char*)", NULL);
	only("f(char c*)", "f(char const*)");
	only("_Z1fPc", "f(char*)");
	only("ns::V::operator[]", "ns::V::operator[](int)");
	only("ns::V::operator*", "ns::V::operator*()");
	cr_assert_eq(match("ns::V::*").count, 3);
	only("ns::twice", "ns::twice<long>(long)");
	only("ns::twice<long>", "ns::twice<long>(long)");
	only("long ns::twice<long>(long)", "ns::twice<long>(long)");
	only("ns::tagged", "ns::tagged[abi:v2](unsigned int)");
	only("*(unsigned int)", "ns::tagged[abi:v2](unsigned int)");
	cr_assert(binary_inlines(binary, "ns::V::in"));
	binary_offer_names(binary, &nearest);
	cr_assert_str_eq(nearest.best, "ns::twice");
}

static bool name_matches(const char *text, const char *name)
{
	struct pattern pattern;

	pattern_prepare(&pattern, text, text_is_glob(text));
	return pattern_matches_name(&pattern, name);
}

Test(binary, rust_names)
{
	static const char legacy[] = "_ZN3app4work17h0123456789abcdefE";
	char text[SPELLING_SIZE];

	cr_assert_str_eq(name_spell(legacy, SPELLING_SHOWN, text), "app::work");
	cr_assert(name_matches("app::work::h0123456789abcdef", legacy));
	cr_assert(name_matches("app::work", "_RNvCs1234_3app4work"));
	cr_assert(name_matches("app::CFGraph", "_RNvCsaFGbcd_3app7CFGraph"));
	cr_assert(name_matches("app::work", "_RINvCs1234_3app4workmE"));
	cr_assert_not(name_matches("app::wor", legacy));
}

Test(binary, endless_names_stay_mangled)
{
	static const char lifetimes[] = "_RNvMINvC1a1bFGzzzzzzzzzz_EuEu1f";
	char doubling[512] = "_Z1f1A1BIS_S_E", text[SPELLING_SIZE];

	/* Each parameter is a template of the one before, twice. */
	for (const char *last = "123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *last; last++)
		snprintf(doubling + strlen(doubling), 16, "S0_IS%c_S%c_E", *last, *last);
	cr_assert_str_eq(name_spell(doubling, SPELLING_SHORT, text), "f");
	cr_assert_eq(name_spell(doubling, SPELLING_SHOWN, text), doubling);
	cr_assert_eq(name_spell(lifetimes, SPELLING_SHOWN, text), lifetimes);
}

/* libiberty holds such an identifier on the heap, so leaving at once would leak it. */
Test(binary, a_long_rust_name_beyond_ascii_stays_mangled)
{
	char name[4300] = "_RNvC1au4203tda", text[SPELLING_SIZE];

	cr_assert_str_eq(name_spell("_RNvC1au4tdaa", SPELLING_SHOWN, text), "a::\u00fc\u00fc");
	memset(name + strlen(name), 'a', 4200);
	cr_assert_eq(name_spell(name, SPELLING_SHOWN, text), name);
}

Test(binary, go_reads_the_same_when_stripped)
{
	static const char *const files[] = {"/stripped", "/sectionless"};
	struct function work;
	int id_offset;

	build_go();
	run("cp stripped sectionless");
	drop_sections("sectionless");
	load("/g");
	work = only("main.(*T).Work", NULL);
	id_offset = binary_goroutine_id_offset(binary);
	cr_assert_gt(id_offset, 0);
	cr_assert_eq(match("runtime.etext").count, 0);
	cr_assert(binary_inlines(binary, "main.folded"));
	for (size_t i = 0; i < 2; i++) {
		struct function found;

		load(files[i]);
		cr_assert(binary_is_go(binary) && !binary_is_stripped(binary));
		found = only("main.(*T).Work", NULL);
		cr_assert_arr_eq(&found.body, &work.body, sizeof(work.body));
		cr_assert(found.go && !found.go_assembly);
		cr_assert(only("runtime.memmove", NULL).go_assembly);
		cr_assert_not(only("runtime.args", NULL).go_assembly);
		cr_assert(only("runtime.args.abi0", NULL).go_assembly);
		cr_assert_eq(binary_goroutine_id_offset(binary), id_offset);
	}
}

Test(binary, c_in_a_go_program_is_not_go)
{
	need("go");
	need("cc");
	scratch_write(root, "g.go",
		      "package main\n// int plain(int x) { return x + 1; }\nimport \"C\"\n"
		      "func main() { println(C.plain(1)) }\n");
	run("GOCACHE=$PWD/cache CGO_ENABLED=1 go build -buildmode=pie -o g g.go && strip g -o "
	    "stripped");
	load("/g");
	cr_assert_not(only("plain", NULL).go);
	load("/stripped");
	cr_assert(only("main.main", NULL).go);
}

static void assert_refused(const char *path, enum machine machine, const char *reason)
{
	cr_assert_eq(try_open(path, machine), -EINVAL);
	cr_assert(strstr(error.message, path) && strstr(error.message, reason), "%s",
		  error.message);
}

Test(binary, says_why_a_file_is_refused)
{
	build_program();
	run("head -c 5000 p >short && : >empty && objcopy --only-keep-debug p p.debug && "
	    "cc -c -DSEED=1 p.c");
	assert_refused("/p.c", NATIVE, "not an ELF file");
	assert_refused("/empty", NATIVE, "not an ELF file");
	assert_refused("/short", NATIVE, "cut short");
	assert_refused("/p", FOREIGN, "another machine");
	assert_refused("/p.debug", NATIVE, "debug file");
	assert_refused("/p.o", NATIVE, "neither a program");
}

static void use_everything(void)
{
	struct nearest nearest = {.typed = "copy"};
	const struct function *function;

	for (size_t i = 0; (function = binary_function(binary, i)); i++) {

		if (binary_function_at(binary, function->body.start) != function ||
		    !binary_code(binary, function->body))
			cr_assert_fail("function %zu is not in the code", i);
	}
	match("*o*@*");
	binary_offer_names(binary, &nearest);
	binary_inlines(binary, "absent*");
	binary_goroutine_id_offset(binary);
}

/* Damage goes to the start of a section, where its header is, or to the file's own headers. */
static void damage(char *bytes, const char *original, size_t size, uint64_t *seed)
{
	const Elf64_Ehdr *header = (const void *)original;
	size_t start = 0, span = 1024;
	Elf64_Shdr section;

	memcpy(&section,
	       original + header->e_shoff + random_next(seed) % header->e_shnum * sizeof(section),
	       sizeof(section));
	if (random_next(seed) % 4 == 0) {
		start = header->e_shoff;
		span = header->e_shnum * sizeof(section);
	} else if (section.sh_size && random_next(seed) % 8) {
		start = section.sh_offset;
		span = section.sh_size > 96 && random_next(seed) % 2 ? 96 : section.sh_size;
	}
	for (uint64_t left = 1 + random_next(seed) % 6; left; left--)
		bytes[(start + random_next(seed) % span) % size] =
			(char)(random_next(seed) % 3 ? random_next(seed) : 0xff);
}

static void survive_damage(const char *path, int rounds)
{
	char *original, *bytes;
	uint64_t seed = 5;
	int opened = 0;
	size_t size;

	cr_assert_eq(file_read(path, INT_MAX, &original, &size), 0);
	bytes = malloc(size);
	cr_assert_not_null(bytes);
	for (int round = 0; round < rounds; round++) {
		size_t kept = round % 10 ? size : random_next(&seed) % size;
		int fd = open("damaged", O_WRONLY | O_CREAT, 0600), err;

		memcpy(bytes, original, size);
		damage(bytes, original, size, &seed);
		cr_assert(write(fd, bytes, kept) == (ssize_t)kept && !ftruncate(fd, kept));
		close(fd);
		err = try_open("/damaged", NATIVE);
		cr_assert(!err || err == -EINVAL, "round %d: %s", round, error.message);
		if (!err)
			use_everything();
		opened += !err;
	}
	cr_assert(opened > 0 && opened < rounds);
	free(bytes);
	free(original);
}

Test(binary, survives_damaged_files)
{
	build_program();
	build_library();
	run("objcopy --compress-debug-sections p");
	survive_damage("l", 1000);
	survive_damage("p", 500);
}

Test(binary, survives_damaged_go)
{
	build_go();
	survive_damage("stripped", 100);
}
