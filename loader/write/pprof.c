// SPDX-License-Identifier: BSD-2-Clause
/* A profile for pprof: one Protocol Buffers message, in gzip. */
#define ZLIB_CONST
#include <stdlib.h>
#include <zlib.h>

#include "write/pprof_tables.h"
#include "write/protobuf.h"
#include "write/stack_path.h"
#include "write/writer.h"

/* Field numbers, from pprof's profile.proto. */
#define PROFILE_SAMPLE_TYPE 1
#define PROFILE_SAMPLE 2
#define PROFILE_TIME 9
#define PROFILE_DURATION 10
#define PROFILE_COMMENT 13
#define PROFILE_DEFAULT_TYPE 14
#define TYPE_NAME 1
#define TYPE_UNIT 2
#define SAMPLE_LOCATIONS 1
#define SAMPLE_VALUES 2
#define SAMPLE_LABEL 3
#define LABEL_KEY 1
#define LABEL_TEXT 2
#define LABEL_NUMBER 3
#define LABEL_UNIT 4

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_STEP ((size_t)64 << 10)

struct pprof {
	const struct ktally_report *report;
	struct measures measures;
	struct pprof_tables tables;
	struct buffer profile;
	struct buffer sample;
	struct buffer inner;
};

static void put_string(struct pprof *pprof, struct buffer *message, uint64_t field,
		       const char *text)
{
	uint64_t id = pprof_string(&pprof->tables, text);

	proto_number(message, field, id);
}

static void write_type(struct pprof *pprof, const char *name, const char *unit)
{
	if (!unit || !*unit)
		unit = "count";
	put_string(pprof, &pprof->inner, TYPE_NAME, name);
	put_string(pprof, &pprof->inner, TYPE_UNIT, strcmp(unit, "ns") ? unit : "nanoseconds");
	proto_nest(&pprof->profile, PROFILE_SAMPLE_TYPE, &pprof->inner);
}

static void write_locations(struct pprof *pprof, const struct ktally_stack *stack)
{
	static const struct ktally_frame cut = {.function = CUT_NAME};
	static const struct ktally_frame other = {.function = OTHER_NAME};
	const struct ktally_frame *mark = stack->depth ? &cut : &other;

	for (size_t first = 0, i = 0; i < stack->depth; i++) {
		if (stack->frames[i]->inlined && i + 1 < stack->depth)
			continue;
		proto_varint(&pprof->inner,
			     pprof_location(&pprof->tables, stack->frames + first, i + 1 - first));
		first = i + 1;
	}
	if (stack->cut || !stack->depth)
		proto_varint(&pprof->inner, pprof_location(&pprof->tables, &mark, 1));
	proto_nest(&pprof->sample, SAMPLE_LOCATIONS, &pprof->inner);
}

static void write_label(struct pprof *pprof, const char *name, struct ktally_value value)
{
	if (value.type != KTALLY_TEXT && value.type != KTALLY_INTEGER)
		return;
	put_string(pprof, &pprof->inner, LABEL_KEY, name);
	if (value.type == KTALLY_TEXT) {
		put_string(pprof, &pprof->inner, LABEL_TEXT, value.text);
	} else {
		proto_number(&pprof->inner, LABEL_NUMBER, (uint64_t)value.integer);
		/* The unit that pprof would assume. Without one, it drops the label of CPU 0. */
		put_string(pprof, &pprof->inner, LABEL_UNIT, name);
	}
	proto_nest(&pprof->sample, SAMPLE_LABEL, &pprof->inner);
}

static void write_sample(struct pprof *pprof, const struct ktally_stack *stack)
{
	size_t measure = measures_find(&pprof->measures, stack);

	write_locations(pprof, stack);
	proto_varint(&pprof->inner, (uint64_t)stack->samples);
	for (size_t i = 0; i < pprof->measures.count; i++)
		proto_varint(&pprof->inner, i == measure ? (uint64_t)stack->weight : 0);
	proto_nest(&pprof->sample, SAMPLE_VALUES, &pprof->inner);
	for (size_t i = 0; stack->keys && i < pprof->report->key_count; i++)
		write_label(pprof, pprof->report->keys[i].name, stack->keys[i]);
	write_label(pprof, "state", value_text(stack->state));
	proto_nest(&pprof->profile, PROFILE_SAMPLE, &pprof->sample);
}

static void write_comments(struct pprof *pprof)
{
	const struct ktally_report *report = pprof->report;

	for (size_t i = 0; i < report->loss_count; i++) {
		loss_describe(&pprof->inner, &report->losses[i]);
		put_string(pprof, &pprof->profile, PROFILE_COMMENT, buffer_string(&pprof->inner));
		pprof->inner.length = 0;
	}
	for (size_t i = 0; i < report->note_count; i++)
		put_string(pprof, &pprof->profile, PROFILE_COMMENT, report->notes[i]);
	pprof->profile.failed |= pprof->inner.failed;
}

/* pprof takes the first mapping for the program's. */
static void map_program(struct pprof *pprof)
{
	for (size_t i = 0; i < pprof->report->stack_count; i++) {
		const struct ktally_stack *stack = pprof->report->stacks[i];

		for (size_t level = stack->depth; level--;) {
			const char *binary = stack->frames[level]->binary;

			if (binary && *binary == '/' && !strstr(strrchr(binary, '/'), ".so")) {
				pprof_mapping(&pprof->tables, stack->frames[level]);
				return;
			}
		}
	}
}

static void write_profile(struct pprof *pprof)
{
	const struct ktally_report *report = pprof->report;
	const struct measures *measures = &pprof->measures;

	pprof_tables_begin(&pprof->tables, &pprof->profile);
	map_program(pprof);
	write_type(pprof, "samples", "count");
	for (size_t i = 0; i < measures->count; i++)
		write_type(pprof, measures->first[i]->measure->name,
			   measures->first[i]->measure->unit);
	if (measures->count)
		put_string(pprof, &pprof->profile, PROFILE_DEFAULT_TYPE,
			   measures->first[0]->measure->name);
	for (size_t i = 0; i < report->stack_count; i++)
		write_sample(pprof, report->stacks[i]);
	proto_number(&pprof->profile, PROFILE_TIME, (uint64_t)report->start_ns);
	proto_number(&pprof->profile, PROFILE_DURATION,
		     (uint64_t)report->end_ns - (uint64_t)report->start_ns);
	write_comments(pprof);
	pprof_tables_end(&pprof->tables);
}

static bool gzip(struct buffer *out, const struct buffer *plain)
{
	z_stream stream = {0};
	size_t taken = 0;
	int status = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
				  MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY);

	while (status == Z_OK && buffer_reserve(out, GZIP_STEP)) {
		size_t left = plain->length - taken, offered = left < GZIP_STEP ? left : GZIP_STEP;

		stream.next_in = (const Bytef *)plain->bytes + taken;
		stream.avail_in = (uInt)offered;
		stream.next_out = (Bytef *)out->bytes + out->length;
		stream.avail_out = GZIP_STEP;
		status = deflate(&stream, offered == left ? Z_FINISH : Z_NO_FLUSH);
		taken += offered - stream.avail_in;
		out->length += GZIP_STEP - stream.avail_out;
	}
	deflateEnd(&stream);
	return status == Z_STREAM_END;
}

void pprof_write(const struct page *page)
{
	struct pprof pprof = {.report = page->report};

	if (!measures_list(&pprof.measures, page->report)) {
		page->feed->refusal = TOO_MANY_EVENTS;
		return;
	}
	write_profile(&pprof);
	if (pprof.profile.failed || !gzip(page->out, &pprof.profile))
		page->out->failed = true;
	free(pprof.profile.bytes);
	free(pprof.sample.bytes);
	free(pprof.inner.bytes);
	page->feed->ended = true;
}
