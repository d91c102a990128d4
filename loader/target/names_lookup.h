/* SPDX-License-Identifier: BSD-2-Clause */
/* From a container's id or a pod's UID to names, by the files of the engines and the kubelet. */
#pragma once

#include "base/dict.h"

/* What is not known is empty. The sizes hold the longest names that Kubernetes allows. */
struct label {
	const char *runtime;
	char container[256];
	char pod[256];
	char namespace[64];
};

/* Starts zeroed, but for `root`. */
struct lookup {
	const char *root;
	struct dict indexes; /* files and directories that name many containers, by path */
};

/* `label->runtime` is where to look, or NULL for everywhere. `user` is 0 or a rootless owner. */
void lookup_container(struct lookup *lookup, const char *id, unsigned int user,
		      struct label *label);
void lookup_pod(struct lookup *lookup, const char *uid, struct label *label);
void lookup_free(struct lookup *lookup);
