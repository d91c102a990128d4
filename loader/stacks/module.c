// SPDX-License-Identifier: BSD-2-Clause
/* Opening and closing each kind of module. */
#include "stacks/module.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "stacks/kallsyms.h"
#include "stacks/module_state.h"
#include "stacks/perf_map.h"
#include "symbols/source_lines.h"
#include "symbols/tables.h"

#define MAX_BUILD_ID 64
#define MAX_KERNEL_NOTES ((size_t)64 << 10)

int symbol_mode_parse(enum symbol_mode *mode, const char *typed, struct ktally_error *error)
{
	static const char *const names[] = {
		[SYMBOLS_DWARF] = "dwarf", [SYMBOLS_ELF] = "elf", [SYMBOLS_NONE] = "none"};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (!typed || !strcasecmp(typed, names[i])) {
			*mode = (enum symbol_mode)i;
			return 0;
		}
	}
	return fail(error, EINVAL, "unknown kind of symbols \"%s\": use none, elf or dwarf", typed);
}

static struct module *finish(struct module *module, bool out_of_memory)
{
	if (!out_of_memory && !module->arena.failed)
		return module;
	module_close(module);
	return NULL;
}

static struct module *create(uint64_t id, const char *name, bool kernel)
{
	struct module *module = calloc(1, sizeof(*module));

	if (!module)
		return NULL;
	module->texts.value_size = sizeof(const char *);
	module->common = (struct ktally_frame){
		.kernel = kernel, .binary = arena_copy(&module->arena, name), .binary_id = id};
	return finish(module, false);
}

static void set_build_id(struct module *module, struct bytes id)
{
	char hex[2 * MAX_BUILD_ID + 1];

	if (!id.size || id.size > MAX_BUILD_ID)
		return;
	for (size_t i = 0; i < id.size; i++)
		snprintf(hex + 2 * i, 3, "%02x", id.data[i]);
	module->common.build_id = arena_copy(&module->arena, hex);
}

struct module *module_unknown(uint64_t id, const char *name, const char *build_id, bool kernel)
{
	struct module *module = create(id, name, kernel);

	if (!module)
		return NULL;
	module->common.build_id = arena_copy(&module->arena, build_id);
	module->problem = build_id ? "no file of that build was found" : "its file was not found";
	return finish(module, false);
}

static int open_file(struct module *module, int fd, int root_fd, enum machine machine)
{
	struct module_file *file = arena_alloc(&module->arena, sizeof(*file));
	int err;

	if (!file)
		return -ENOMEM;
	err = binary_open_files(&file->binary, fd, module->common.binary, root_fd, machine,
				&module->problem);
	if (err)
		return err;
	module->file = file;
	set_build_id(module, image_note(&file->binary->image, "GNU", NT_GNU_BUILD_ID));
	return 0;
}

struct module *module_of_file(uint64_t id, int fd, const char *path, int root_fd,
			      enum machine machine)
{
	struct module *module = create(id, path, false);

	if (module)
		module = finish(module, open_file(module, fd, root_fd, machine) == -ENOMEM);
	if (fd >= 0)
		close(fd);
	return module;
}

/* The kernel maps the whole file, which ends with its section headers. */
static int copy_vdso(const Elf64_Ehdr *header)
{
	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (fd < 0 || write(fd, header, size) == (ssize_t)size)
		return fd;
	close(fd);
	return -1;
}

struct module *module_of_vdso(uint64_t id)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	int fd = header ? copy_vdso(header) : -1;

	if (fd < 0)
		return module_unknown(id, "[vdso]", NULL, false);
	return module_of_file(id, fd, "[vdso]", AT_FDCWD,
			      header->e_machine == EM_AARCH64 ? MACHINE_ARM64 : MACHINE_X86_64);
}

static void read_kernel_build_id(struct module *module)
{
	size_t size;
	char *notes;

	if (file_read("/sys/kernel/notes", MAX_KERNEL_NOTES, &notes, &size))
		return;
	set_build_id(module,
		     bytes_note((struct bytes){(uint8_t *)notes, size}, "GNU", NT_GNU_BUILD_ID));
	free(notes);
}

struct module *module_of_kernel(uint64_t id)
{
	struct module *module = create(id, "[kernel]", true);
	int fd;

	if (!module)
		return NULL;
	read_kernel_build_id(module);
	fd = open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
	if (fd < 0) {
		module->problem = "/proc/kallsyms cannot be read";
		return finish(module, false);
	}
	module->kallsyms = kallsyms_open(fd);
	if (!module_kernel_start(module))
		module->problem =
			"/proc/kallsyms hides its addresses; seeing them takes CAP_SYSLOG, and "
			"the sysctl kernel.kptr_restrict below 2";
	return finish(module, !module->kallsyms);
}

struct module *module_of_jit(uint64_t id, int fd)
{
	struct module *module = create(id, "[jit]", false);

	if (!module) {
		close(fd);
		return NULL;
	}
	module->jit = perf_map_open(fd);
	return finish(module, !module->jit);
}

void module_close(struct module *module)
{
	if (!module)
		return;
	if (module->file) {
		source_lines_close(module->file->lines);
		binary_close(module->file->binary);
	}
	kallsyms_close(module->kallsyms);
	perf_map_close(module->jit);
	for (size_t i = 0; i < ARRAY_SIZE(module->caches); i++)
		free(module->caches[i].slots);
	dict_clear(&module->texts);
	arena_free(&module->arena);
	free(module);
}

const char *module_build_id(const struct module *module)
{
	return module->common.build_id;
}

const char *module_problem(const struct module *module)
{
	if (module->jit)
		return perf_map_problem(module->jit);
	return module->file ? module->file->problem : module->problem;
}

const char *module_lines_problem(const struct module *module)
{
	return module->file && module->file->lines ? source_lines_problem(module->file->lines)
						   : NULL;
}

int module_read_tables(struct module_file *file)
{
	if (!file->tables_read)
		file->tables_error = binary_read_tables(file->binary, &file->problem);
	file->tables_read = true;
	return file->tables_error == -ENOMEM ? -ENOMEM : 0;
}

struct binary *module_binary(const struct module *module)
{
	return module->file && !module_read_tables(module->file) ? module->file->binary : NULL;
}

uint64_t module_kernel_start(struct module *kernel)
{
	return kernel->kallsyms ? kallsyms_start(kernel->kallsyms) : 0;
}

uint64_t module_address(const struct module *module, uint64_t file_offset)
{
	return module->file ? binary_address(module->file->binary, file_offset) : file_offset;
}
