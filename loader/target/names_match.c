// SPDX-License-Identifier: BSD-2-Clause
/* What --container, --pod and --unit select. */
#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "target/names.h"
#include "target/names_path.h"

#define SHORTEST_ID_PREFIX 4
#define SHORTEST_HEX_ID 12 /* below this, "cafe2" is a name that happens to be hex */

/* Backslashes are literal: units are written with \xNN. */
static bool name_matches(const char *pattern, const char *name)
{
	return name && (strcmp(pattern, name) == 0 || fnmatch(pattern, name, FNM_NOESCAPE) == 0);
}

static bool id_matches(const char *pattern, const char *id)
{
	size_t length = strlen(pattern);

	if (!id)
		return false;
	if (strlen(id) < SHORTEST_HEX_ID || id[strspn(id, HEX_DIGITS)])
		return strcmp(pattern, id) == 0;
	return length >= SHORTEST_ID_PREFIX && strncasecmp(pattern, id, length) == 0;
}

static bool pod_matches(const char *pattern, const struct identity *identity)
{
	const char *slash = strchr(pattern, '/');
	char namespace[NAME_MAX + 1];

	if (!slash)
		return name_matches(pattern, identity->pod);
	snprintf(namespace, sizeof(namespace), "%.*s", (int)(slash - pattern), pattern);
	return name_matches(namespace, identity->namespace) &&
	       name_matches(slash + 1, identity->pod);
}

static bool unit_name_matches(const char *pattern, const char *unit)
{
	char stem[NAME_MAX + 1];

	if (name_matches(pattern, unit))
		return true;
	if (!text_ends_with(unit, ".service"))
		return false;
	snprintf(stem, sizeof(stem), "%.*s", (int)(strlen(unit) - strlen(".service")), unit);
	return name_matches(pattern, stem);
}

static bool unit_matches(const char *pattern, const char *path)
{
	struct level level = {.path = path};

	while (level_next(&level))
		if (level.unit_kind != UNIT_NONE && (unit_name_matches(pattern, level.unit) ||
						     unit_name_matches(pattern, level.name)))
			return true;
	return false;
}

bool identity_matches(const struct identity *identity, const char *path,
		      enum ktally_selector_kind kind, const char *pattern)
{
	switch (kind) {
	case KTALLY_SELECT_CONTAINER:
		return name_matches(pattern, identity->container) ||
		       id_matches(pattern, identity->container_id);
	case KTALLY_SELECT_POD:
		return pod_matches(pattern, identity);
	case KTALLY_SELECT_UNIT:
		return unit_matches(pattern, path);
	default:
		return false;
	}
}
