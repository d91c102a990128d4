/* SPDX-License-Identifier: BSD-2-Clause */
/* Files and directories that name many containers at once. Each is read again when it changes. */
#pragma once

#include "target/names_lookup.h"

enum index_kind {
	INDEX_STORAGE,	      /* containers.json of containers/storage, by container id */
	INDEX_CONTAINER_LOGS, /* the kubelet's POD_NAMESPACE_CONTAINER-ID.log, by container id */
	INDEX_POD_LOGS,	      /* the kubelet's NAMESPACE_POD_UID, by pod UID */
};

/* Fills in the names of `label`, and returns true, if the index at `path` has `id`. */
bool index_find(struct dict *indexes, enum index_kind kind, const char *path, const char *id,
		struct label *label);
void indexes_free(struct dict *indexes);

/* NULL leaves a name as it is. */
void label_set(struct label *label, const char *container, const char *pod, const char *namespace);
