// SPDX-License-Identifier: BSD-2-Clause
#include "saved/saved_record.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define MOST_KEYS 256
#define MOST_VALUES 8192

static void forget_fields(struct saved_fields *fields)
{
	free(fields->items);
	dict_clear(&fields->places);
	*fields = (struct saved_fields){0};
}

void saved_records_free(struct saved_records *records)
{
	forget_fields(&records->keys);
	forget_fields(&records->values);
	arena_free(&records->columns);
	arena_free(&records->scratch);
	*records = (struct saved_records){0};
}

static struct ktally_field *find_field(const struct saved_fields *fields, const char *name)
{
	const size_t *place = dict_find(&fields->places, name, strlen(name));

	return place ? &fields->items[*place] : NULL;
}

static void add_field(struct saved_records *records, struct flaw *flaw, struct saved_fields *fields,
		      struct ktally_column column)
{
	if (records->columns.failed || find_field(fields, column.name) ||
	    (fields == &records->keys
		     ? flaw_exceeds(flaw, fields->count + 1, MOST_KEYS, "keys")
		     : flaw_exceeds(flaw, fields->count + 1, MOST_VALUES, "values")))
		return;
	fields->places.value_size = sizeof(size_t);

	struct ktally_column *copy = arena_alloc(&records->columns, sizeof(*copy));
	struct ktally_field *field = copy ? array_push(fields->items, fields->count) : NULL;
	size_t *place =
		field ? dict_obtain(&fields->places, column.name, strlen(column.name), NULL) : NULL;

	if (!place) {
		records->columns.failed = true;
		return;
	}
	*copy = column;
	copy->name = arena_copy(&records->columns, column.name);
	copy->unit = arena_copy(&records->columns, column.unit ?: "");
	field->column = copy;
	*place = fields->count - 1;
}

static void read_description(struct saved_records *records, struct flaw *flaw,
			     struct saved_fields *fields, json_object *list)
{
	for (size_t i = 0; i < item_count(list) && !flawed(flaw); i++) {
		json_object *saved = item_typed(flaw, list, i, "fields", json_type_object);

		add_field(records, flaw, fields,
			  (struct ktally_column){
				  .name = member_required_text(flaw, saved, "name"),
				  .unit = member_text(flaw, saved, "unit"),
				  .annotation = member_flag(flaw, saved, "annotation"),
			  });
	}
}

/* Fields that are left out where null, and the field that each comes with. CSV needs them early. */
static const char *const companions[][2] = {
	{"cgroup", "container"},       {"cgroup", "pod"},   {"cgroup", "namespace"},
	{"duration_ns", "unfinished"}, {"result", "errno"}, {"self_ns", "goroutine"},
};

/* For a file whose first record, with the description, was filtered away. */
static void infer_field(struct saved_records *records, struct flaw *flaw,
			struct saved_fields *fields, const struct lh_entry *entry)
{
	const char *name = entry_name(entry);
	bool is_argument = text_after(name, "arg") && strlen(name) == strlen("arg0");

	add_field(records, flaw, fields,
		  (struct ktally_column){
			  .name = name,
			  .unit = is_argument			? "hex"
				  : text_ends_with(name, "_ns") ? "ns"
								: "",
			  .annotation = entry_value(entry) && strcmp(name, "duration_ns") != 0,
		  });
	for (size_t i = 0; i < ARRAY_SIZE(companions); i++)
		if (!strcmp(name, companions[i][0]))
			add_field(records, flaw, fields,
				  (struct ktally_column){.name = companions[i][1],
							 .annotation = true});
}

static struct ktally_value read_value(struct arena *arena, struct flaw *flaw, json_object *saved,
				      const struct ktally_column *column)
{
	if (!json_object_is_type(saved, json_type_array))
		return saved_scalar(flaw, saved, column->name, column->unit);

	size_t count = item_count(saved);
	struct ktally_array *array = arena_alloc(arena, sizeof(*array));
	struct ktally_value *items = arena_alloc(arena, (count + 1) * sizeof(*items));

	if (!array || !items)
		return value_text(NULL);
	for (size_t i = 0; i < count; i++)
		items[i] = saved_scalar(flaw, json_object_array_get_idx(saved, i), column->name,
					column->unit);
	*array = (struct ktally_array){count, items};
	return (struct ktally_value){.type = KTALLY_ARRAY, .array = array};
}

static void read_fields(struct saved_records *records, struct flaw *flaw,
			struct saved_fields *fields, json_object *saved)
{
	for (size_t i = 0; i < fields->count; i++)
		fields->items[i].value = value_text(NULL);
	for_each_member(entry, saved) {
		if (!records->described && !find_field(fields, entry_name(entry)))
			infer_field(records, flaw, fields, entry);

		struct ktally_field *field = find_field(fields, entry_name(entry));

		if (field && !records->columns.failed)
			field->value = read_value(&records->scratch, flaw, entry_value(entry),
						  field->column);
	}
}

static const struct ktally_frame *read_frame(struct arena *arena, struct flaw *flaw,
					     json_object *saved)
{
	struct ktally_frame *frame = arena_alloc(arena, sizeof(*frame));

	if (!frame)
		return NULL;
	*frame = saved_frame(flaw, saved);
	frame->address = member_hex(flaw, saved, "address");
	frame->binary_address = member_hex(flaw, saved, "binary_address");
	/* Of a named frame only the offset is saved, so the process's addresses stand in. */
	if (member_get(saved, "offset")) {
		uint64_t offset = member_hex(flaw, saved, "offset");

		frame->function_start = frame->address > offset ? frame->address - offset : 1;
		frame->binary_address = frame->function_start + offset;
	}
	return frame;
}

static void read_stack(struct arena *arena, struct flaw *flaw, json_object *saved,
		       struct ktally_record *record)
{
	size_t depth = item_count(saved);
	const struct ktally_frame **frames =
		depth ? arena_alloc(arena, depth * sizeof(void *)) : NULL;

	for (size_t i = 0; frames && i < depth; i++)
		frames[record->stack_depth++] = read_frame(
			arena, flaw, item_typed(flaw, saved, i, "stack", json_type_object));
	record->stack = frames;
}

static const struct ktally_branch *read_branch(struct arena *arena, struct flaw *flaw,
					       json_object *saved)
{
	struct ktally_branch *branch = arena_alloc(arena, sizeof(*branch));

	if (!branch)
		return NULL;
	branch->from =
		read_frame(arena, flaw, member_required(flaw, saved, "from", json_type_object));
	branch->to = read_frame(arena, flaw, member_required(flaw, saved, "to", json_type_object));
	branch->cycles = (uint32_t)member_count(flaw, saved, "cycles", UINT32_MAX);
	branch->mispredicted = member_flag(flaw, saved, "mispredicted");
	branch->predicted = member_flag(flaw, saved, "predicted");
	return branch;
}

static void read_branches(struct arena *arena, struct flaw *flaw, json_object *saved,
			  struct ktally_record *record)
{
	const struct ktally_branch **branches =
		saved ? arena_alloc(arena, (item_count(saved) + 1) * sizeof(void *)) : NULL;

	for (size_t i = 0; branches && i < item_count(saved); i++)
		branches[record->branch_count++] = read_branch(
			arena, flaw, item_typed(flaw, saved, i, "branches", json_type_object));
	record->branches = branches;
}

static const char *name_of(const struct saved_fields *keys)
{
	static const char *const naming_keys[] = {"event", "tracepoint", "syscall", "function"};

	for (size_t i = 0; i < ARRAY_SIZE(naming_keys); i++) {
		const struct ktally_field *key = find_field(keys, naming_keys[i]);

		if (key && key->value.type == KTALLY_TEXT)
			return key->value.text;
	}
	return NULL;
}

static void take_description(struct saved_records *records, struct flaw *flaw, json_object *saved)
{
	saved_records_free(records);
	read_description(records, flaw, &records->keys,
			 member_required(flaw, saved, "key", json_type_array));
	read_description(records, flaw, &records->values,
			 member_required(flaw, saved, "values", json_type_array));
	records->described = !flawed(flaw);
}

int saved_record(struct saved_records *records, struct flaw *flaw, json_object *object,
		 struct ktally_record *record)
{
	json_object *description = member_typed(flaw, object, "fields", json_type_object);
	struct arena *scratch = &records->scratch;

	arena_free(scratch);
	if (description)
		take_description(records, flaw, description);
	read_fields(records, flaw, &records->keys,
		    member_required(flaw, object, "key", json_type_object));
	read_fields(records, flaw, &records->values,
		    member_required(flaw, object, "values", json_type_object));
	*record = (struct ktally_record){
		.time_ns = saved_count(flaw, member_get(object, "time_ns"), "time_ns", INT64_MAX),
		.name = name_of(&records->keys),
		.keys = records->keys.items,
		.key_count = records->keys.count,
		.values = records->values.items,
		.value_count = records->values.count,
	};
	read_stack(scratch, flaw, member_typed(flaw, object, "stack", json_type_array), record);
	read_branches(scratch, flaw, member_typed(flaw, object, "branches", json_type_array),
		      record);
	return scratch->failed || records->columns.failed ? -ENOMEM : 0;
}
