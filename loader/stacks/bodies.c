// SPDX-License-Identifier: BSD-2-Clause
#include "stacks/bodies.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/text.h"
#include "report/report.h"

#define MOST_FILES 8192
/* Ours, the module's, its debug files', and as many for the rest of the program. */
#define DESCRIPTORS_PER_FILE 8
#define SPARE_DESCRIPTORS 16
#define MOST_NOTES 5

static enum origin_kind kind_of(const char *path)
{
	static const char *const anonymous[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
						"[anon",  "[heap]",    "[stack"};

	for (size_t i = 0; i < ARRAY_SIZE(anonymous); i++)
		if (text_after(path, anonymous[i]))
			return ORIGIN_ANONYMOUS;
	if (!strcmp(path, "[vdso]"))
		return ORIGIN_VDSO;
	return !*path ? ORIGIN_ANONYMOUS : *path == '[' ? ORIGIN_OTHER : ORIGIN_FILE;
}

struct origin *origin_create(const struct mapping_news *news, uint64_t time_ns)
{
	const char *path = news->where.path ?: "", *build_id = news->build_id ?: "";
	size_t length = strnlen(path, PATH_MAX - 1),
	       digits = strnlen(build_id, MAX_BUILD_ID_DIGITS);
	struct origin *origin = calloc(1, sizeof(*origin) + length + digits + 2);

	if (!origin)
		return NULL;
	origin->holders = 1;
	origin->kind = kind_of(path);
	origin->time_ns = time_ns;
	origin->number = (struct file_number){makedev(news->major, news->minor), news->inode};
	memcpy(origin->path, path, length);
	if (text_ends_with(origin->path, " (deleted)"))
		*strrchr(origin->path, ' ') = '\0';
	if (digits)
		origin->build_id = memcpy(origin->path + length + 1, build_id, digits);
	return origin;
}

void origin_release(struct origin *origin)
{
	if (--origin->holders)
		return;
	if (origin->body)
		origin->body->origins--;
	free(origin);
}

void origin_set_body(struct origin *origin, struct body *body)
{
	origin->body = body;
	if (body)
		body->origins++;
}

void root_borrow(struct root *root, int directory_fd)
{
	root->fd = directory_fd;
	root->process_fd = INT_MAX; /* not ours, and no descriptor */
	root->like_ours = false;
	root->prefix[0] = '\0';
}

void bodies_init(struct bodies *bodies, const struct spaces_options *options)
{
	const int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
	const char *root = options->live ? NULL : options->root;
	int fd = open(root ?: "/", flags);
	struct rlimit limit;

	if (fd < 0 && errno == EMFILE && raise_descriptor_limit())
		fd = open(root ?: "/", flags);
	*bodies = (struct bodies){
		.machine = options->machine,
		.by_id.value_size = sizeof(struct body *),
		.by_name.value_size = sizeof(uint64_t),
		.by_build.value_size = sizeof(uint64_t),
		.by_number.value_size = sizeof(struct sighting),
		.expected.value_size = MAX_BUILD_ID_DIGITS + 1,
		.most_files = MOST_FILES,
	};
	root_borrow(&bodies->root, fd);
	if (!root)
		bodies->root.process_fd = -1;
	if (!getrlimit(RLIMIT_NOFILE, &limit) && limit.rlim_max / DESCRIPTORS_PER_FILE < MOST_FILES)
		bodies->most_files = limit.rlim_max / DESCRIPTORS_PER_FILE;
}

static void free_body(struct body *body)
{
	if (body->table)
		unwind_table_free(body->table);
	module_close(body->module);
	if (body->fd >= 0)
		close(body->fd);
	free(body);
}

void bodies_drop(struct bodies *bodies, struct body *body)
{
	dict_remove(&bodies->by_id, dict_find(&bodies->by_id, &body->id, sizeof(body->id)));
	bodies->open_files -= body->has_file;
	free_body(body);
}

void bodies_free(struct bodies *bodies)
{
	for (struct body **body = dict_first(&bodies->by_id); body; body = dict_next(body))
		free_body(*body);
	dict_clear(&bodies->by_id);
	dict_clear(&bodies->by_name);
	dict_clear(&bodies->by_build);
	dict_clear(&bodies->by_number);
	dict_clear(&bodies->expected);
	if (bodies->root.fd >= 0)
		close(bodies->root.fd);
}

struct body *bodies_find(const struct bodies *bodies, uint64_t id)
{
	struct body **body = dict_find(&bodies->by_id, &id, sizeof(id));

	return body ? *body : NULL;
}

/* Takes over the module, which has the last id given out, or is NULL. */
static struct body *add(struct bodies *bodies, struct module *module, const char *name,
			bool has_file)
{
	struct body *body = module ? calloc(1, sizeof(*body) + strlen(name) + 1) : NULL, **slot;

	if (!body) {
		if (module)
			module_close(module);
		return NULL;
	}
	*body = (struct body){bodies->last_id, module, .fd = -1, .has_file = has_file};
	memcpy(body->name, name, strlen(name) + 1);
	slot = dict_obtain(&bodies->by_id, &body->id, sizeof(body->id), NULL);
	if (!slot) {
		free_body(body);
		return NULL;
	}
	bodies->open_files += has_file;
	return *slot = body;
}

uint64_t *bodies_slot(struct dict *dict, uint64_t kind, const char *name, const char *build_id)
{
	char key[PATH_MAX + MAX_BUILD_ID_DIGITS + 32];

	snprintf(key, sizeof(key), "%llx %s %s", (unsigned long long)kind, build_id ?: "",
		 name ?: "");
	return dict_obtain(dict, key, strlen(key), NULL);
}

struct body *bodies_unknown(struct bodies *bodies, const char *name, const char *build_id,
			    bool kernel, const char *problem)
{
	uint64_t *id = bodies_slot(&bodies->by_name, 1 + kernel, name, build_id);
	struct body *body = id ? bodies_find(bodies, *id) : NULL;

	if (id && !body) {
		*id = ++bodies->last_id;
		body = add(bodies, module_unknown(*id, name, build_id, kernel), name, false);
	}
	if (body && !body->problem)
		body->problem = problem;
	return body;
}

struct body *bodies_kernel(struct bodies *bodies)
{
	if (!bodies->kernel) {
		bodies_spare_descriptors(bodies);
		bodies->kernel =
			add(bodies, module_of_kernel(++bodies->last_id), "[kernel]", false);
	}
	return bodies->kernel;
}

struct body *bodies_vdso(struct bodies *bodies)
{
	if (!bodies->vdso) {
		bodies_spare_descriptors(bodies);
		bodies->vdso = add(bodies, module_of_vdso(++bodies->last_id), "[vdso]", false);
	}
	return bodies->vdso;
}

static bool has_room(struct bodies *bodies)
{
	if (bodies->open_files < bodies->most_files)
		return true;
	for (struct body **body = dict_first(&bodies->by_id), **next; body; body = next) {
		next = dict_next(body);
		if ((*body)->fd >= 0 && !(*body)->origins && !(*body)->walked)
			bodies_drop(bodies, *body);
	}
	return bodies->open_files < bodies->most_files;
}

static struct body *refuse(struct bodies *bodies, int fd, const char *name)
{
	close(fd);
	return bodies_unknown(bodies, name, NULL, false,
			      "too many binaries are open; narrow the target, or raise ulimit -Hn");
}

struct body *bodies_open_file(struct bodies *bodies, int fd, const char *path, int root_fd)
{
	if (!has_room(bodies))
		return refuse(bodies, fd, path);
	return add(bodies, module_of_file(++bodies->last_id, fd, path, root_fd, bodies->machine),
		   path, true);
}

struct body *bodies_open_jit(struct bodies *bodies, int fd)
{
	if (!has_room(bodies))
		return refuse(bodies, fd, "[jit]");
	return add(bodies, module_of_jit(++bodies->last_id, fd), "[jit]", true);
}

void bodies_spare_descriptors(const struct bodies *bodies)
{
	struct rlimit limit;
	int fd;

	if (bodies->root.fd < 0 || getrlimit(RLIMIT_NOFILE, &limit) ||
	    limit.rlim_cur == limit.rlim_max)
		return;
	/* Descriptors are given out from the bottom, so what is above the first free one is too. */
	fd = descriptor_copy(bodies->root.fd);
	if (fd < 0)
		return;
	close(fd);
	if ((rlim_t)fd + SPARE_DESCRIPTORS > limit.rlim_cur)
		raise_descriptor_limit();
}

static const char *problem_of(const struct bodies *bodies, const struct body *body, enum lack lack)
{
	if (lack == LACK_UNWIND_TABLE)
		return body->table ? unwind_table_problem(body->table) : NULL;
	if (lack == LACK_LINES)
		return module_lines_problem(body->module);
	return body->has_file || body == bodies->kernel || body == bodies->vdso
		       ? module_problem(body->module)
		       : body->problem;
}

void bodies_add_notes(const struct bodies *bodies, enum lack lack, struct ktally_report *report)
{
	static const char *const starts[] = {
		[LACK_NAMES] = "no function names for",
		[LACK_LINES] = "source lines are missing for",
		[LACK_UNWIND_TABLE] = "callers may be missing, as an unwind table is ignored in",
	};
	char note[PATH_MAX + 512];
	size_t count = 0;

	for (struct body **at = dict_first(&bodies->by_id); at; at = dict_next(at)) {
		const struct body *body = *at;
		const char *problem = body->walked ? problem_of(bodies, body, lack) : NULL;

		if (!problem || count++ >= MOST_NOTES)
			continue;
		snprintf(note, sizeof(note), "%s %s: %s", starts[lack], body->name, problem);
		report_add_note(report, note);
	}
	if (count > MOST_NOTES) {
		snprintf(note, sizeof(note), "%s %zu more %s", starts[lack], count - MOST_NOTES,
			 count - MOST_NOTES == 1 ? "binary" : "binaries");
		report_add_note(report, note);
	}
}
