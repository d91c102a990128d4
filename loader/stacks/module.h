/* SPDX-License-Identifier: BSD-2-Clause */
/* Names for the addresses in one body of code: an ELF file, the kernel, or what a JIT has made. */
#pragma once

#include "symbols/binary.h"

enum symbol_mode {
	SYMBOLS_DWARF,
	SYMBOLS_ELF,
	SYMBOLS_NONE,
};

/* NULL is the default. */
int symbol_mode_parse(enum symbol_mode *mode, const char *typed, struct ktally_error *error);

/* What one address means. It lasts as long as its module. */
struct site {
	const struct ktally_frame *const *frames; /* innermost first, with no address or mapping */
	size_t count;				  /* at least 1 */
	const void *folded;			  /* a cache, for the one who sums up stacks */
};

struct module;

/*
 * These give NULL only when out of memory; `id` becomes the binary_id of the frames. A file that
 * cannot be read still makes a module, whose frames have no function.
 *
 * module_of_file() takes over `fd`, and finds debug files as binary_open() does, at once, since the
 * root may not last. Anything slow waits until it is needed.
 */
struct module *module_of_file(uint64_t id, int fd, const char *path, int root_fd,
			      enum machine machine);
/* For code that is known by name alone. `build_id` may be NULL. */
struct module *module_unknown(uint64_t id, const char *name, const char *build_id, bool kernel);
/* Those of the running kernel, which includes its modules and BPF programs. */
struct module *module_of_vdso(uint64_t id);
struct module *module_of_kernel(uint64_t id);
/* Takes over `fd`, of a perf-PID.map, and reads on in it when an address is not found. */
struct module *module_of_jit(uint64_t id, int fd);
void module_close(struct module *module);

/* In hexadecimal, or NULL. */
const char *module_build_id(const struct module *module);
/* Why its frames have no function, as a phrase, or NULL. Some causes show only in module_site(). */
const char *module_problem(const struct module *module);
/* Likewise, why they have no lines although there is DWARF. */
const char *module_lines_problem(const struct module *module);
/* NULL unless it is an ELF file that could be read. The first call reads its tables: slow. */
struct binary *module_binary(const struct module *module);
/* Where the running kernel's _text is, or 0 if that is hidden. */
uint64_t module_kernel_start(struct module *kernel);

/* From an offset in the file to the binary's own address. Unchanged if there is no file. */
uint64_t module_address(const struct module *module, uint64_t file_offset);
/* NULL when out of memory. Cached, and meant to be called for every frame of every sample. */
struct site *module_site(struct module *module, uint64_t address, enum symbol_mode mode);
