// SPDX-License-Identifier: BSD-2-Clause
/* The modules whose names come from text: the kernel's and a JIT's. */
#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "stacks/kallsyms.h"
#include "stacks/module.h"
#include "stacks/perf_map.h"
#include "support/random.h"

static struct module *module;
static int fd;

static void set_up(void)
{
	fd = memfd_create("names", 0);
	module = module_of_jit(1, dup(fd));
	cr_assert(module);
}

static void tear_down(void)
{
	module_close(module);
}

TestSuite(module_lists, .init = set_up, .fini = tear_down);

static void append(const char *text)
{
	cr_assert_eq(write(fd, text, strlen(text)), (ssize_t)strlen(text));
}

static const char *name_at(uint64_t address)
{
	return module_site(module, address, SYMBOLS_DWARF)->frames[0]->function ?: "";
}

Test(module_lists, a_perf_map_reads_in_any_spelling)
{
	append("\xef\xbb\xbf"
	       "1000 10 JS:*add /a b.js:1\r\n\n# note\n  0x20A0\t0X10  f.cold  \n"
	       "3000 0 empty\n4000 10\n-5000 10 signed\nffffffffffffffff 10 wraps\n6000 10 last");
	cr_assert_str_eq(name_at(0x100f), "JS:*add /a b.js:1");
	cr_assert_str_eq(name_at(0x20a0), "f.cold");
	cr_assert_str_eq(name_at(0x6000), "last");
	cr_assert(!*name_at(0x1010) && !*name_at(0x3000) && !*name_at(0x4000));
	cr_assert(!*name_at(-0x5000) && !*name_at(1) && !*name_at(UINT64_MAX));
	cr_assert_null(module_problem(module));
}

Test(module_lists, a_miss_is_asked_again_and_a_hit_in_time)
{
	const char *first;

	cr_assert_str_empty(name_at(0x1000));
	cr_assert_eq(module_site(module, 0x1000, SYMBOLS_ELF),
		     module_site(module, 0x1000, SYMBOLS_ELF));
	append("1000 10 first\n");
	first = name_at(0x1000);
	append("1000 10 second\n");
	for (int i = 0; i < 100; i++)
		name_at(0x1000);
	cr_assert_str_eq(name_at(0x1000), "second");
	cr_assert_str_eq(first, "first");
}

Test(module_lists, a_perf_map_may_be_written_anew)
{
	append("1000 10 old\n");
	cr_assert_str_eq(name_at(0x1000), "old");
	cr_assert_eq(lseek(fd, 0, SEEK_SET), 0);
	append("2000 10 new and longer\n");
	cr_assert_str_eq(name_at(0x2000), "new and longer");
	cr_assert_str_empty(name_at(0x1000));
}

Test(module_lists, a_perf_map_has_limits)
{
	append("not a map\n");
	cr_assert(!*name_at(1) && strstr(module_problem(module), "START SIZE NAME"));
	cr_assert_gt(lseek(fd, 200000, SEEK_CUR), 0);
	append("2000 10 end of a long line\n1000 10 kept\n");
	cr_assert_str_eq(name_at(0x1000), "kept");
	cr_assert_str_empty(name_at(0x2000));
	cr_assert_eq(ftruncate(fd, PERF_MAP_MAX_SIZE * 64), 0);
	cr_assert(!*name_at(1) && strstr(module_problem(module), "256 MiB"));
	cr_assert_str_eq(name_at(0x1001), "kept");
}

/* Lines arrive cut in two, and now and then in a batch longer than a block. */
Test(module_lists, the_last_line_to_cover_an_address_names_it)
{
	enum {
		SPACE = 512
	};
	int owners[SPACE + 64] = {0};
	uint64_t seed = 6;
	char line[128];

	for (int number = 1; number <= 8000; number++) {
		uint64_t start = random_next(&seed) % SPACE, size = random_next(&seed) % 64;
		int length = snprintf(line, sizeof(line), "%s%" PRIx64 " %" PRIx64 " %d%s\n",
				      number % 3 ? "" : "0x", start, size, number,
				      number % 5 ? "" : "\r");
		ssize_t cut = (ssize_t)(random_next(&seed) % length);
		bool watched = number <= 300 || number == 8000;

		cr_assert_eq(write(fd, line, cut), cut);
		if (watched)
			name_at(UINT32_MAX);
		append(line + cut);
		for (uint64_t at = start; at < start + size; at++)
			owners[at] = number;
		if (!watched)
			continue;
		name_at(UINT32_MAX);
		for (int at = 0; at < SPACE + 64; at++)
			if (strtol(name_at(at), NULL, 10) != owners[at])
				cr_assert_fail("at %d after line %d", at, number);
	}
}

static struct kallsyms *kallsyms_of(const char *text)
{
	append(text);
	cr_assert_eq(lseek(fd, 0, SEEK_SET), 0);
	return kallsyms_open(fd);
}

Test(module_lists, kernel_symbols_end_and_have_plain_names)
{
	static const struct {
		uint64_t address;
		const char *symbol, *owner;
	} cases[] = {
		{0xfffff, "", ""},
		{0x100000, "startup", ""},
		{0x1000f8, "memcpy", ""},
		{0x1001ff, "memcpy", ""},
		{0x100200, "__x64_sys_a", ""},
		{0x100300, "", ""},
		{0x200000, "", ""},
		{0x800010, "bpf_prog_1_f", "[bpf]"},
		{0x900010, "nft_do", "[nft]"},
		{0x910000, "", ""},
	};
	struct kallsyms *kallsyms = kallsyms_of(
		"0 A percpu\n100000 T _stext\n100000 T _text\n100000 t startup\n"
		"1000f0 T __pfx_memcpy\n100100 T __memcpy\n100100 W memcpy\n"
		"100200 T __ia32_sys_a\n100200 T __x64_sys_a\n100300 T _etext\n200000 D data\n"
		"900000 t nft_do\t[nft]\n800000 t bpf_prog_1_f\t[bpf]\n");
	struct code_name name;

	cr_assert_eq(kallsyms_start(kallsyms), 0x100000);
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		cr_assert_eq(kallsyms_find(kallsyms, cases[i].address, &name), 0);
		cr_assert_str_eq(name.symbol ?: "", cases[i].symbol, "case %zu", i);
		cr_assert_str_eq(name.owner ?: "", cases[i].owner, "case %zu", i);
	}
	kallsyms_close(kallsyms);
}

Test(module_lists, hidden_kernel_addresses_name_nothing)
{
	struct kallsyms *kallsyms = kallsyms_of("0000 T _text\n0000 T schedule\n");
	struct code_name name;

	cr_assert_eq(kallsyms_start(kallsyms), 0);
	cr_assert(!kallsyms_find(kallsyms, 0xffffffff81000000, &name) && !name.symbol);
	kallsyms_close(kallsyms);
}

Test(module_lists, the_running_kernel_has_names_or_a_reason)
{
	FILE *file = fopen("/proc/kallsyms", "r");
	const struct ktally_frame *frame;
	uint64_t address = 0;
	char line[1024];

	while (file && fgets(line, sizeof(line), file))
		if (strstr(line, " T schedule\n"))
			address = strtoull(line, NULL, 16);
	if (file)
		fclose(file);
	module_close(module);
	module = module_of_kernel(2);
	frame = module_site(module, address + 4, SYMBOLS_DWARF)->frames[0];
	cr_assert(frame->kernel && !strcmp(frame->binary, "[kernel]"));
	if (address)
		cr_assert_str_eq(frame->function, "schedule");
	else
		cr_assert(!frame->function && strstr(module_problem(module), "kallsyms"));
}
