/* SPDX-License-Identifier: BSD-2-Clause */
/* From the bytes of a tracepoint's record to values. */
#pragma once

#include "ktally.h"
#include "trace/format.h"

/* Holds the texts and arrays of one record. Starts zeroed. */
struct decoded {
	size_t text_used;
	size_t item_count;
	size_t array_count;
	char text[2 * MAX_TRACE_BYTES];
	struct ktally_value items[MAX_TRACE_BYTES];
	struct ktally_array arrays[MAX_TRACE_BYTES / sizeof(__u32)];
};

/* Makes room for the next record; the last one's values end here. */
void decoded_clear(struct decoded *decoded);

/* Null for a field that does not lie within the record's `size` bytes. */
struct ktally_value decode_field(struct decoded *decoded, const struct trace_field *field,
				 const char *record, size_t size);
