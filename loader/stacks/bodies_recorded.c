// SPDX-License-Identifier: BSD-2-Clause
/* The binaries of a recording, which may come from another day or another machine. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "stacks/bodies.h"

#define OTHER_KERNEL "the running kernel is another build than the recorded one"
#define NO_BUILD_ID "the recording has no build id for it"

int bodies_expect(struct bodies *bodies, const char *path, const char *build_id)
{
	char *kept = dict_obtain(&bodies->expected, path, strlen(path), NULL);

	if (!kept)
		return -ENOMEM;
	snprintf(kept, MAX_BUILD_ID_DIGITS + 1, "%s", build_id ?: "");
	return 0;
}

static const char *recorded_id(const struct bodies *bodies, const struct origin *origin,
			       const char *path)
{
	const char *id = origin->build_id ?: dict_find(&bodies->expected, path, strlen(path));

	return id && *id ? id : NULL;
}

/* perf keeps 20 bytes at most, and used to pad a shorter id with zeros. */
static bool is_build(const struct body *body, const char *recorded)
{
	const char *actual = module_build_id(body->module);
	size_t length = actual ? strnlen(actual, 40) : 0;

	return length && !strncasecmp(actual, recorded, length) &&
	       (length == 40 || !recorded[length + strspn(recorded + length, "0")]);
}

struct hunt {
	struct bodies *bodies;
	const char *path;
	const char *build_id;
	struct body *found;
	const char *problem;
	bool failed;
};

static void try_file(struct hunt *hunt, const struct root *root, const char *path)
{
	int fd = hunt->found || hunt->failed ? -1 : root_open_file(root, path);
	struct body *body;

	if (fd == -EACCES)
		hunt->problem = "it may not be read";
	if (fd < 0)
		return;
	body = bodies_open_file(hunt->bodies, fd, hunt->path, root->fd);
	if (!body) {
		hunt->failed = true;
	} else if (!body->has_file || !hunt->build_id || is_build(body, hunt->build_id)) {
		hunt->found = body;
	} else {
		hunt->problem = "the file here is another build than the recorded one";
		bodies_drop(hunt->bodies, body);
	}
}

/* In perf's cache an id names a directory; long ago, it named the file. */
static void try_cache(struct hunt *hunt, const struct root *ours, const char *leaf)
{
	const char *home = secure_getenv("HOME"), *id = hunt->build_id;
	char path[PATH_MAX];

	if (!home || !id || strlen(id) < 3 || id[strspn(id, "0123456789abcdef")])
		return;
	snprintf(path, sizeof(path), "%s/.debug/.build-id/%.2s/%s%s", home, id, id + 2, leaf);
	try_file(hunt, ours, path);
}

static void search(struct hunt *hunt)
{
	const struct root *given = &hunt->bodies->root;
	bool is_file = hunt->path[0] == '/';
	struct root ours;

	bodies_spare_descriptors(hunt->bodies);
	if (is_file && given->process_fd >= 0)
		try_file(hunt, given, hunt->path);
	if (root_open(&ours, 0))
		return;
	/* Given a root, only a build id can show that our file of that name is the same. */
	if (is_file && (given->process_fd < 0 || hunt->build_id))
		try_file(hunt, &ours, hunt->path);
	try_cache(hunt, &ours, is_file ? "/elf" : "/vdso");
	try_cache(hunt, &ours, "");
	root_close(&ours);
}

static struct body *find_file(struct bodies *bodies, const char *path, const char *build_id,
			      const char *problem)
{
	struct hunt hunt = {bodies, path, build_id, .problem = problem};
	uint64_t *id = bodies_slot(&bodies->by_name, 0, path, build_id);

	if (!id || *id)
		return id ? bodies_find(bodies, *id) : NULL;
	search(&hunt);
	if (!hunt.found && !hunt.failed)
		hunt.found = bodies_unknown(bodies, path, build_id, false, hunt.problem);
	if (hunt.found)
		*id = hunt.found->id;
	return hunt.found;
}

struct body *bodies_recorded_file(struct bodies *bodies, const struct origin *origin)
{
	return find_file(bodies, origin->path, recorded_id(bodies, origin, origin->path),
			 "the file is not on this machine");
}

struct body *bodies_recorded_vdso(struct bodies *bodies, const struct origin *origin)
{
	const char *build_id = recorded_id(bodies, origin, origin->path);
	struct body *running = bodies_vdso(bodies);

	if (!running || (build_id && is_build(running, build_id)))
		return running;
	return find_file(bodies, origin->path, build_id, build_id ? OTHER_KERNEL : NO_BUILD_ID);
}

/* NULL if the running kernel can name the recorded one. */
static const char *compare_kernels(struct bodies *bodies, const struct ktally_mapping *text,
				   const char *build_id, uint64_t *slide)
{
	const char *anchor = text_after(text->path, KERNEL_MAP_PREFIX);
	uint64_t start;

	if (!build_id)
		return NO_BUILD_ID;
	if (!is_build(bodies->kernel, build_id))
		return OTHER_KERNEL;
	if (!text->offset || (strcmp(anchor, "_text") != 0 &&
			      (strcmp(anchor, "_stext") != 0 || bodies->machine != MACHINE_X86_64)))
		return "the recording does not say where it was loaded";
	start = module_kernel_start(bodies->kernel->module);
	if (!start)
		return "its addresses are hidden from this user; run as root";
	*slide = start - text->offset;
	return NULL;
}

/* From "/lib/modules/.../snd-pcm.ko.xz" to "[snd_pcm]". */
static void name_module(char *name, size_t size, const char *path)
{
	const char *base = path_base(path);

	if (*base == '[')
		snprintf(name, size, "%s", base);
	else
		snprintf(name, size, "[%.*s]", (int)strcspn(base, "."), base);
	for (char *dash = strchr(name, '-'); dash; dash = strchr(dash, '-'))
		*dash = '_';
}

static bool is_loaded_at(struct body *kernel, const char *name, const struct ktally_mapping *where)
{
	const struct site *site = module_site(
		kernel->module, where->start + (where->end - where->start) / 8, SYMBOLS_ELF);

	return site && site->frames[0]->binary && !strcmp(site->frames[0]->binary, name);
}

struct body *bodies_recorded_kernel(struct bodies *bodies, struct origin *origin,
				    const struct ktally_mapping *where,
				    const struct ktally_mapping *text, const struct origin *kernel)
{
	const char *build_id = text ? recorded_id(bodies, kernel, KERNEL_MAP_PREFIX) : NULL;
	const char *problem;
	uint64_t slide = 0;
	char name[256];

	if (!bodies_kernel(bodies))
		return NULL;
	problem = text ? compare_kernels(bodies, text, build_id, &slide) : NO_BUILD_ID;
	if (origin == kernel) {
		origin->slide = slide;
		return problem ? bodies_unknown(bodies, "[kernel]", build_id, true, problem)
			       : bodies->kernel;
	}
	name_module(name, sizeof(name), origin->path);
	if (!problem && !slide && is_loaded_at(bodies->kernel, name, where))
		return bodies->kernel;
	return bodies_unknown(bodies, name, recorded_id(bodies, origin, origin->path), true,
			      problem ? NULL : "the module is no longer where it was");
}
