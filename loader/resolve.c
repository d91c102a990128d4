// SPDX-License-Identifier: BSD-2-Clause
/* Names for frames, after the fact. */
#include "base/error.h"
#include "meter/meter.h"
#include "stacks/spaces.h"

int ktally_resolve(struct ktally_meter *meter, const struct ktally_frame *frame,
		   const char *symbols, const struct ktally_frame *const **frames, size_t *count,
		   struct ktally_error *error)
{
	struct module *module =
		meter->spaces ? spaces_module(meter->spaces, frame->binary_id) : NULL;
	const struct site *site;
	enum symbol_mode mode;
	int err = symbol_mode_parse(&mode, symbols, error);

	*frames = NULL;
	*count = 0;
	if (err)
		return err;
	if (!module)
		return fail(error, ENOENT,
			    "that frame lies in no binary that this meter has seen; pass one from "
			    "its own records or reports");
	site = module_site(module, frame->binary_address, mode);
	if (!site)
		return fail_memory(error);
	*frames = site->frames;
	*count = site->count;
	return 0;
}
