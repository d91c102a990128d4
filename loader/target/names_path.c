// SPDX-License-Identifier: BSD-2-Clause
#include "target/names_path.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

#define DIGITS "0123456789"
#define STATIC_POD_UID_LENGTH 32 /* a hash of the manifest, without dashes */

/* All that may stand before an id. "libpod-conmon-" and "crio-conmon-" are monitors. */
static const struct {
	const char *prefix;
	const char *runtime;
} id_prefixes[] = {
	{"docker-", "docker"},
	{"libpod-", "podman"},
	{"cri-containerd-", "containerd"},
	{"nerdctl-", "containerd"},
	{"crio-", "cri-o"},
	/* A runtime on the cgroupfs driver takes the kubelet's "SLICE:PREFIX:ID" literally. */
	{":cri-containerd:", "containerd"},
	{":crio:", "cri-o"},
	{":docker:", "docker"},
};

bool is_container_id(const char *text)
{
	return strspn(text, HEX_DIGITS) == CONTAINER_ID_LENGTH && !text[CONTAINER_ID_LENGTH];
}

static void read_container(struct level *level, const char *parent)
{
	const char *name = strchr(level->name, ':') ? strchr(level->name, ':') : level->name;
	const char *id = name, *runtime = strcmp(parent, "docker") == 0 ? "docker" : NULL;

	for (size_t i = 0; i < ARRAY_SIZE(id_prefixes) && id == name; i++) {
		if (text_after(name, id_prefixes[i].prefix)) {
			id += strlen(id_prefixes[i].prefix);
			runtime = id_prefixes[i].runtime;
		}
	}
	if (strspn(id, HEX_DIGITS) != CONTAINER_ID_LENGTH)
		return;
	if (id[CONTAINER_ID_LENGTH] &&
	    (id == name || strcmp(id + CONTAINER_ID_LENGTH, ".scope") != 0))
		return;
	snprintf(level->container_id, sizeof(level->container_id), "%s", id);
	level->runtime = runtime;
}

static void read_pod(struct level *level)
{
	const char *dashed = strstr(level->name, "-pod");
	const char *uid = dashed ? dashed + strlen("-pod") : text_after(level->name, "pod");
	size_t length = uid ? strspn(uid, HEX_DIGITS "-_") : 0;

	level->in_kubernetes |= strstr(level->name, "kubepods") != NULL;
	if (!level->in_kubernetes || (length != POD_UID_LENGTH && length != STATIC_POD_UID_LENGTH))
		return;
	/* In a slice's name a dash means a level, so the kubelet writes underscores. */
	for (size_t i = 0; i < length; i++)
		level->pod_uid[i] = (char)(uid[i] == '_' ? '-' : uid[i]);
	level->pod_uid[length] = '\0';
}

static void unescape_unit(char *unit, const char *name)
{
	/* systemd guards names that could clash with the kernel's files with an underscore. */
	name += name[0] == '_';
	while (*name) {
		long code = 0;

		if (text_after(name, "\\x") && isxdigit((unsigned char)name[2]) &&
		    isxdigit((unsigned char)name[3]))
			code = strtol((char[]){name[2], name[3], '\0'}, NULL, 16);
		*unit++ = (char)(code ? code : *name);
		name += code ? 4 : 1;
	}
	*unit = '\0';
}

/* The digits between `prefix` and `suffix`, if that is all of `name`. */
static const char *number_between(const char *name, const char *prefix, const char *suffix)
{
	const char *number = text_after(name, prefix);
	size_t length = number ? strspn(number, DIGITS) : 0;

	return length && strcmp(number + length, suffix) == 0 ? number : NULL;
}

static void read_unit(struct level *level)
{
	const char *name = level->name, *job = number_between(name, "job_", "");

	if (job && level->in_slurm) {
		level->unit_kind = UNIT_LEAF;
		snprintf(level->unit, sizeof(level->unit), "slurm-job-%s", job);
		return;
	}
	level->in_slurm |= text_after(name, "slurm") || text_ends_with(name, "slurmstepd.scope");
	if (text_ends_with(name, ".service") || text_ends_with(name, ".scope"))
		level->unit_kind = UNIT_LEAF;
	else if (text_ends_with(name, ".slice"))
		level->unit_kind = UNIT_SLICE;
	if (level->unit_kind != UNIT_NONE)
		unescape_unit(level->unit, name);
}

static void read_user(struct level *level)
{
	const char *number = number_between(level->name, "user-", ".slice");

	if (number && !level->user)
		level->user = (unsigned int)strtoul(number, NULL, 10);
}

bool level_next(struct level *level)
{
	const char *start = level->path + level->length;
	char parent[sizeof(level->name)];
	size_t length;

	start += strspn(start, "/");
	length = strcspn(start, "/");
	if (!length)
		return false;
	level->length = (size_t)(start - level->path) + length;
	memcpy(parent, level->name, sizeof(parent));
	length = length < NAME_MAX ? length : NAME_MAX;
	memcpy(level->name, start, length);
	level->name[length] = level->container_id[0] = level->pod_uid[0] = level->unit[0] = '\0';
	level->runtime = NULL;
	level->unit_kind = UNIT_NONE;
	read_container(level, parent);
	read_pod(level);
	read_unit(level);
	read_user(level);
	return true;
}
