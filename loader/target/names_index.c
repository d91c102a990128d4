// SPDX-License-Identifier: BSD-2-Clause
#include "target/names_index.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "target/names_file.h"
#include "target/names_path.h"

#define MAX_INDEXES 256
#define SHORTEST_CUT_ID 12

struct index {
	struct stamp stamp;
	struct dict labels;
};

void label_set(struct label *label, const char *container, const char *pod, const char *namespace)
{
	if (container)
		snprintf(label->container, sizeof(label->container), "%s", container);
	if (pod)
		snprintf(label->pod, sizeof(label->pod), "%s", pod);
	if (namespace)
		snprintf(label->namespace, sizeof(label->namespace), "%s", namespace);
}

static void add(struct index *index, const char *id, const char *container, const char *pod,
		const char *namespace)
{
	struct label *label = dict_obtain(&index->labels, id, strlen(id), NULL);

	if (label)
		label_set(label, container, pod, namespace);
	else
		index->stamp.recent = true; /* out of memory: read it again next time */
}

static void load_storage(struct index *index, const char *path)
{
	struct json_object *list = document_read(path);
	size_t count =
		json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;

	for (size_t i = 0; i < count && i < NAMES_MAX_ENTRIES; i++) {
		struct json_object *entry = json_object_array_get_idx(list, i);
		struct json_object *names = document_member(entry, "names");
		const char *id = document_text(entry, "id"), *name = NULL;

		if (json_object_is_type(names, json_type_array))
			name = document_string(json_object_array_get_idx(names, 0));
		if (id && name && is_container_id(id))
			add(index, id, name, NULL, NULL);
	}
	json_object_put(list);
}

/* Kubernetes allows no underscore in these names, so they split without doubt. */
static void add_log(struct index *index, enum index_kind kind, char *name)
{
	char *first = strsep(&name, "_"), *second = strsep(&name, "_"), *dash;

	if (!name)
		return;
	if (kind == INDEX_POD_LOGS) {
		add(index, name, NULL, second, first);
		return;
	}
	dash = strrchr(name, '-');
	if (!dash || !text_ends_with(dash, ".log"))
		return;
	dash[strlen(dash) - strlen(".log")] = '\0';
	*dash = '\0';
	add(index, dash + 1, name, first, second);
}

static void load_logs(struct index *index, enum index_kind kind, const char *path)
{
	DIR *directory = opendir(path);
	struct dirent *entry;

	if (!directory)
		return;
	for (size_t i = 0; i < NAMES_MAX_ENTRIES && (entry = readdir(directory)); i++) {
		char name[NAME_MAX + 1];

		snprintf(name, sizeof(name), "%s", entry->d_name);
		add_log(index, kind, name);
	}
	closedir(directory);
}

static void drop(struct dict *indexes, struct index *index)
{
	dict_clear(&index->labels);
	dict_remove(indexes, index);
}

/* NULL if there is no such file. */
static struct index *current_index(struct dict *indexes, enum index_kind kind, const char *path)
{
	struct index *index;

	indexes->value_size = sizeof(*index);
	if (indexes->count > MAX_INDEXES)
		drop(indexes, dict_first(indexes));
	index = dict_obtain(indexes, path, strlen(path), NULL);
	if (!index)
		return NULL;
	if (stamp_update(&index->stamp, path)) {
		index->labels.value_size = sizeof(struct label);
		dict_clear(&index->labels);
		if (kind == INDEX_STORAGE)
			load_storage(index, path);
		else
			load_logs(index, kind, path);
	}
	if (index->stamp.inode)
		return index;
	drop(indexes, index);
	return NULL;
}

bool index_find(struct dict *indexes, enum index_kind kind, const char *path, const char *id,
		struct label *label)
{
	const struct index *index = current_index(indexes, kind, path);
	/* The kubelet cuts a long file name, and with it the id at its end. */
	size_t shortest = kind == INDEX_CONTAINER_LOGS ? SHORTEST_CUT_ID : strlen(id);

	for (size_t length = strlen(id); index && length && length >= shortest; length--) {
		const struct label *found = dict_find(&index->labels, id, length);

		if (found) {
			label_set(label, found->container, found->pod, found->namespace);
			return true;
		}
	}
	return false;
}

void indexes_free(struct dict *indexes)
{
	while (indexes->count)
		drop(indexes, dict_first(indexes));
	dict_clear(indexes);
}
