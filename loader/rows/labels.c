// SPDX-License-Identifier: BSD-2-Clause
#include "rows/labels.h"

#include <stdlib.h>
#include <string.h>

static struct label label_start(const char *text, size_t length)
{
	return (struct label){.type = KTALLY_TEXT, .number = (int64_t)length, .text = text};
}

struct label label_text(const char *text)
{
	return text ? label_start(text, strlen(text)) : (struct label){.type = KTALLY_NULL};
}

static struct label label_number(int64_t number, bool known)
{
	return (struct label){.type = known ? KTALLY_INTEGER : KTALLY_NULL, .number = number};
}

/* How much of a cgroup's path names its row. */
static size_t row_path_length(const struct keys *keys, const struct cgroup *cgroup)
{
	const struct identity *identity = &cgroup->identity;
	size_t length = strlen(cgroup->path), depth = 0;

	if (keys->by[KEY_WORKLOAD] && !keys->by[KEY_CGROUP]) {
		if (identity->container_length)
			length = identity->container_length;
		else if (identity->unit_length)
			length = identity->unit_length;
	}
	for (size_t i = 0; keys->depth && i < length; i++)
		if (cgroup->path[i] == '/' && depth++ == keys->depth)
			return i;
	return length;
}

static void label_cgroup(struct label *labels, const struct keys *keys, const struct cgroup *cgroup)
{
	const struct identity *identity = &cgroup->identity;
	size_t length = row_path_length(keys, cgroup);
	/* A row that was folded to above a container or unit holds more than that one. */
	bool in_container = length >= identity->container_length;

	labels[FIELD_CGROUP] = length ? label_start(cgroup->path, length) : label_text("/");
	if (in_container || keys->by[KEY_CONTAINER]) {
		labels[FIELD_CONTAINER] = label_text(identity->container);
		labels[FIELD_CONTAINER_ID] = label_text(identity->container_id);
	}
	if (in_container || keys->by[KEY_CONTAINER] || keys->by[KEY_POD] ||
	    keys->by[KEY_NAMESPACE]) {
		labels[FIELD_POD] = label_text(identity->pod);
		labels[FIELD_NAMESPACE] = label_text(identity->namespace);
	}
	if (keys->by[KEY_UNIT] || (!identity->container && length >= identity->unit_length))
		labels[FIELD_UNIT] = label_text(identity->unit);
}

static void label_place(struct label *labels, const struct topology *topology, int cpu)
{
	const struct cpu_place *place = &topology->places[cpu];

	labels[FIELD_CPU] = label_number(cpu, true);
	labels[FIELD_CORE] = label_number(place->core, place->core >= 0);
	labels[FIELD_NUMA] = label_number(place->numa, place->numa >= 0);
	labels[FIELD_SOCKET] = label_number(place->socket, place->socket >= 0);
}

void labels_of(struct label labels[FIELD_COUNT], const struct target *target,
	       const struct owner *owner, const struct cgroup *cgroup)
{
	memset(labels, 0, FIELD_COUNT * sizeof(*labels));
	if (owner->cpu < target->topology.cpu_count)
		label_place(labels, &target->topology, owner->cpu);
	if (owner->kind != OWNER_TASK)
		return;
	if (cgroup)
		label_cgroup(labels, &target->keys, cgroup);
	labels[FIELD_PID] = label_number(owner->pid, owner->pid);
	labels[FIELD_TID] = label_number(owner->tid, owner->tid);
	labels[FIELD_COMM] = label_start(owner->comm, strnlen(owner->comm, COMM_SIZE));
}

bool labels_append(struct packed_labels *packed, const void *bytes, size_t size)
{
	if (packed->capacity - packed->size < size) {
		size_t capacity = 2 * (packed->size + size);
		char *larger = realloc(packed->bytes, capacity);

		if (!larger)
			return false;
		packed->bytes = larger;
		packed->capacity = capacity;
	}
	memcpy(packed->bytes + packed->size, bytes, size);
	packed->size += size;
	return true;
}

static bool pack_one(struct packed_labels *packed, const struct label *label)
{
	char type = (char)label->type;

	if (!labels_append(packed, &type, 1))
		return false;
	if (label->type == KTALLY_INTEGER)
		return labels_append(packed, &label->number, sizeof(label->number));
	if (label->type == KTALLY_TEXT)
		return labels_append(packed, label->text, (size_t)label->number) &&
		       labels_append(packed, "", 1);
	return true;
}

bool labels_pack(struct packed_labels *packed, const struct keys *keys,
		 const struct label labels[FIELD_COUNT], bool identifying)
{
	for (size_t i = 0; i < keys->column_count; i++)
		if (keys->columns[i].identifies == identifying &&
		    !pack_one(packed, &labels[keys->columns[i].field]))
			return false;
	return true;
}

struct label label_unpack(const char **cursor)
{
	struct label label = {.type = (enum ktally_type) * (*cursor)++};

	if (label.type == KTALLY_INTEGER) {
		memcpy(&label.number, *cursor, sizeof(label.number));
		*cursor += sizeof(label.number);
	} else if (label.type == KTALLY_TEXT) {
		label = label_text(*cursor);
		*cursor += label.number + 1;
	}
	return label;
}
