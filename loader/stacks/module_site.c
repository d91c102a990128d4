// SPDX-License-Identifier: BSD-2-Clause
/* Makes the frames of an address. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "stacks/kallsyms.h"
#include "stacks/module_state.h"
#include "stacks/perf_map.h"
#include "symbols/pattern.h"
#include "symbols/source_lines.h"

/* A JIT may reuse an address, so its file is also looked at after so many hits. */
#define JIT_HITS_PER_LOOK 64
#define PLT_SUFFIX "@plt"

/* A site, and after it the pointers to its frames. */
struct made_site {
	struct site site;
	uint64_t jit_version;
	struct ktally_frame frames[];
};

/* These note a lack of memory in the arena. */
static const char **text_entry(struct module *module, const char *text, size_t length)
{
	const char **entry = dict_obtain(&module->texts, text, length, NULL);

	module->arena.failed |= !entry;
	return entry;
}

static const char *keep(struct module *module, const char *text)
{
	const char **entry = text ? text_entry(module, text, strlen(text)) : NULL;

	return entry ? dict_key(&module->texts, entry, NULL) : NULL;
}

static void set_symbol(struct module *module, struct ktally_frame *frame, const char *symbol,
		       size_t length)
{
	const char **function = length ? text_entry(module, symbol, length) : NULL;
	char text[SPELLING_SIZE];

	if (!function)
		return;
	frame->symbol = dict_key(&module->texts, function, NULL);
	if (!*function)
		*function = keep(module, name_spell(frame->symbol, SPELLING_SHOWN, text));
	frame->function = *function;
}

static void set_name(struct module *module, struct ktally_frame *frame, struct code_name name,
		     bool may_be_part)
{
	if (name.symbol)
		set_symbol(module, frame, name.symbol,
			   may_be_part ? name_without_cold(name.symbol) : strlen(name.symbol));
	frame->function_start = name.start;
	frame->function_end = name.end;
	if (name.owner) {
		frame->binary = keep(module, name.owner);
		frame->build_id = NULL;
	}
}

static bool name_stub(struct module *module, struct ktally_frame *frame)
{
	char spelled[SPELLING_SIZE], text[SPELLING_SIZE + sizeof(PLT_SUFFIX)];
	struct code_range stub;
	const char *target = binary_stub_target(module->file->binary, frame->binary_address, &stub);

	if (!target)
		return false;
	snprintf(text, sizeof(text), "%s" PLT_SUFFIX, target);
	frame->symbol = keep(module, text);
	snprintf(text, sizeof(text), "%s" PLT_SUFFIX, name_spell(target, SPELLING_SHOWN, spelled));
	frame->function = keep(module, text);
	frame->function_start = stub.start;
	frame->function_end = stub.start + stub.size;
	return true;
}

static void name_from_tables(struct module *module, struct ktally_frame *frame)
{
	struct module_file *file = module->file;
	const struct function *function = binary_function_at(file->binary, frame->binary_address);

	if (name_stub(module, frame))
		return;
	if (function)
		set_name(module, frame,
			 (struct code_name){.symbol = (function->owner ?: function)->name,
					    .start = function->body.start,
					    .end = function->body.start + function->body.size},
			 function->is_part);
	if (!frame->function && !file->problem && binary_is_stripped(file->binary))
		file->problem = "it is stripped, and no debug file was found";
}

static void set_place(struct module *module, struct ktally_frame *frame,
		      const struct source_place *place)
{
	char path[2 * PATH_MAX];

	if (!frame->function && place->symbol)
		set_symbol(module, frame, place->symbol, strlen(place->symbol));
	if (place->directory)
		snprintf(path, sizeof(path), "%s/%s", place->directory, place->file);
	frame->file = keep(module, place->directory ? path : place->file);
	frame->line = place->line;
	frame->first_line = place->first_line;
}

/* `outer` is the function that was really called. */
static struct made_site *assemble(struct module *module, const struct ktally_frame *outer,
				  const struct source_place *places, size_t place_count)
{
	size_t count = place_count ? place_count : 1;
	struct made_site *made = arena_alloc(
		&module->arena, sizeof(*made) + count * (sizeof(*outer) + sizeof(void *)));
	const struct ktally_frame **pointers;

	if (!made)
		return NULL;
	pointers = (const struct ktally_frame **)(made->frames + count);
	for (size_t i = 0; i < count; i++) {
		struct ktally_frame *frame = &made->frames[i];

		*frame = i + 1 < count ? module->common : *outer;
		frame->inlined = i + 1 < count;
		frame->binary_address = outer->binary_address;
		if (place_count)
			set_place(module, frame, &places[i]);
		pointers[i] = frame;
	}
	made->site = (struct site){.frames = pointers, .count = count};
	return module->arena.failed ? NULL : made;
}

static struct made_site *make_from_file(struct module *module, struct ktally_frame *frame,
					enum symbol_mode mode)
{
	struct source_place places[MAX_SOURCE_PLACES];
	struct module_file *file = module->file;
	int count;

	if (module_read_tables(file))
		return NULL;
	name_from_tables(module, frame);
	if (mode != SYMBOLS_DWARF)
		return assemble(module, frame, NULL, 0);
	if (!file->lines)
		file->lines = source_lines_open(file->binary);
	count = file->lines ? source_lines_find(file->lines, frame->binary_address, places)
			    : -ENOMEM;
	return count < 0 ? NULL : assemble(module, frame, places, count);
}

struct site *site_make(struct module *module, uint64_t address, enum symbol_mode mode)
{
	struct ktally_frame frame = module->common;
	struct code_name name = {0};

	frame.binary_address = address;
	if (mode != SYMBOLS_NONE && module->file)
		return (struct site *)make_from_file(module, &frame, mode);
	if (mode != SYMBOLS_NONE && module->kallsyms &&
	    kallsyms_find(module->kallsyms, address, &name))
		return NULL;
	set_name(module, &frame, name, true);
	return (struct site *)assemble(module, &frame, NULL, 0);
}

struct site *site_renew_jit(struct module *module, uint64_t address, struct site *cached)
{
	struct made_site *made = (struct made_site *)cached;
	struct ktally_frame frame = module->common;

	if (!made || !made->frames->function || ++module->jit_hits >= JIT_HITS_PER_LOOK) {
		int news = perf_map_refresh(module->jit);

		if (news < 0)
			return NULL;
		module->jit_version += news;
		module->jit_hits = 0;
	}
	if (made && made->jit_version == module->jit_version)
		return cached;
	frame.binary_address = address;
	set_name(module, &frame, perf_map_find(module->jit, address), false);
	if (!made || made->frames->symbol != frame.symbol ||
	    made->frames->function_start != frame.function_start)
		made = assemble(module, &frame, NULL, 0);
	if (made)
		made->jit_version = module->jit_version;
	return (struct site *)made;
}
