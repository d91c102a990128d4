// SPDX-License-Identifier: BSD-2-Clause
#include "target/names_runc.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "target/names_file.h"

#define MOUNT "/sys/fs/cgroup"
#define HYBRID_MOUNT MOUNT "/unified"
/* A state with no cgroup is watched at every refresh for this long, then once a second. */
#define EAGER_NS (10 * SECOND_NS)

/* One container's directory, by id. */
struct state {
	struct stamp stamp;
	char *cgroup; /* NULL until its file has been read */
	const struct directory *directory;
	int64_t found_ns;
	bool listed;
};

struct directory {
	struct stamp stamp;
	struct dict states;
	const char *runtime;
	unsigned int user;
	bool visited;
};

struct scan {
	struct claims *claims;
	int64_t now_ns;
	bool released; /* some claim, perhaps only for its file to be read again */
	bool sweep;    /* the slow chores are due */
};

void claims_init(struct claims *claims, const char *root)
{
	*claims = (struct claims){
		.root = root,
		.by_path.value_size = sizeof(struct claim),
		.directories.value_size = sizeof(struct directory),
	};
}

const struct claim *claims_find(const struct claims *claims, const char *path, size_t length)
{
	return dict_find(&claims->by_path, path, length);
}

/* Of two that share a cgroup, root's comes before a user's, and then the newer. */
static bool outranks(const struct state *state, const struct state *holder)
{
	if (!state->directory->user != !holder->directory->user)
		return !state->directory->user;
	return state->stamp.changed_ns > holder->stamp.changed_ns;
}

static void claim_cgroup(struct claims *claims, const struct state *state)
{
	const char *id = dict_key(&state->directory->states, state, NULL);
	struct claim *claim =
		dict_obtain(&claims->by_path, state->cgroup, strlen(state->cgroup), NULL);

	if (!claim || (claim->state && !outranks(state, claim->state)))
		return;
	claims->changed |= claim->gone || claim->runtime != state->directory->runtime ||
			   strcmp(claim->id, id) != 0;
	claim->runtime = state->directory->runtime;
	claim->state = state;
	claim->gone = false;
	snprintf(claim->id, sizeof(claim->id), "%s", id);
}

static void release_cgroup(struct scan *scan, struct state *state)
{
	struct claim *claim;

	if (!state->cgroup)
		return;
	claim = dict_find(&scan->claims->by_path, state->cgroup, strlen(state->cgroup));
	if (claim && claim->state == state) {
		claim->state = NULL;
		claim->gone_ns = scan->now_ns;
		scan->released = true;
	}
	free(state->cgroup);
	state->cgroup = NULL;
}

/* runc records paths under its fixed mount points; the key "" is the unified hierarchy. */
static const char *runc_cgroup(const char *root, struct json_object *document)
{
	struct json_object *paths = document_member(document, "cgroup_paths");
	const char *path = document_text(paths, "");

	if (!path) {
		path = document_text(paths, "perf_event");
		return path ? text_after(path, MOUNT "/perf_event") : NULL;
	}
	if (text_after(path, HYBRID_MOUNT) &&
	    access(file_path("%s" MOUNT "/cgroup.controllers", root).text, F_OK) != 0)
		return text_after(path, HYBRID_MOUNT);
	return text_after(path, MOUNT);
}

/* "/a/b" for "a//b/". NULL for the root, which is never one container's. */
static char *tidy_cgroup(const char *path)
{
	char tidy[PATH_MAX];
	size_t length = 0;

	if (!path || strlen(path) + 2 > sizeof(tidy))
		return NULL;
	for (size_t i = 0; path[i]; i++) {
		if (path[i] == '/')
			continue;
		if (i == 0 || path[i - 1] == '/')
			tidy[length++] = '/';
		tidy[length++] = path[i];
	}
	return length ? strndup(tidy, length) : NULL;
}

static bool owned_by(const char *path, unsigned int user)
{
	struct stat info;

	return stat(path, &info) == 0 && info.st_uid == user;
}

/* Users write their own state files, and must not be able to rename the cgroups of others. */
static bool may_name(const char *root, unsigned int user, const char *cgroup)
{
	return !user || strstr(cgroup, file_path("/user-%u.slice/", user).text) ||
	       owned_by(file_path("%s" MOUNT "%s", root, cgroup).text, user) ||
	       owned_by(file_path("%s" HYBRID_MOUNT "%s", root, cgroup).text, user);
}

static void read_state(struct scan *scan, struct state *state)
{
	const struct directory *directory = state->directory;
	bool crun = strcmp(directory->runtime, "crun") == 0;
	const char *parent = dict_key(&scan->claims->directories, directory, NULL);
	const char *id = dict_key(&directory->states, state, NULL), *root = scan->claims->root;
	struct file_path path = file_path("%s/%s/%s", parent, id, crun ? "status" : "state.json");
	struct json_object *document;

	if (!stamp_update(&state->stamp, path.text))
		return;
	release_cgroup(scan, state);
	state->found_ns = scan->now_ns;
	document = document_read(path.text);
	state->cgroup = tidy_cgroup(crun ? document_text(document, "cgroup-path")
					 : runc_cgroup(root, document));
	json_object_put(document);
	if (state->cgroup && may_name(root, directory->user, state->cgroup))
		claim_cgroup(scan->claims, state);
	else
		release_cgroup(scan, state);
}

static void list_states(struct scan *scan, struct directory *directory, const char *path)
{
	DIR *stream = opendir(path);
	struct dirent *entry;

	for (struct state *state = dict_first(&directory->states); state; state = dict_next(state))
		state->listed = false;
	if (!stream)
		return;
	for (size_t i = 0; i < NAMES_MAX_ENTRIES && (entry = readdir(stream)); i++) {
		struct state *state;
		bool added;

		if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
			continue;
		state = dict_obtain(&directory->states, entry->d_name, strlen(entry->d_name),
				    &added);
		if (!state)
			break;
		if (added)
			*state = (struct state){.directory = directory, .found_ns = scan->now_ns};
		state->listed = true;
	}
	closedir(stream);
}

/*
 * A container keeps its cgroup, and a restart makes its directory anew. So while the list is
 * unchanged, only those whose file is still to come need a look.
 */
static void scan_directory(struct scan *scan, const char *path, const char *runtime,
			   unsigned int user)
{
	struct directory *directory =
		dict_obtain(&scan->claims->directories, path, strlen(path), NULL);
	bool changed;

	if (!directory)
		return;
	directory->states.value_size = sizeof(struct state);
	directory->runtime = runtime;
	directory->user = user;
	directory->visited = true;
	changed = stamp_update(&directory->stamp, path);
	if (changed)
		list_states(scan, directory, path);
	for (struct state *state = dict_first(&directory->states), *next; state; state = next) {
		bool due = scan->sweep || scan->now_ns - state->found_ns < EAGER_NS;

		next = dict_next(state);
		if (!state->listed) {
			release_cgroup(scan, state);
			dict_remove(&directory->states, state);
		} else if (changed || state->stamp.recent || (!state->cgroup && due)) {
			read_state(scan, state);
		}
	}
}

static void scan_runtimes(struct scan *scan, const char *run, unsigned int user)
{
	scan_directory(scan, file_path("%s/runc", run).text, "runc", user);
	scan_directory(scan, file_path("%s/crun", run).text, "crun", user);
}

static void scan_user(struct scan *scan, const char *path, const char *name)
{
	scan_runtimes(scan, path, (unsigned int)strtoul(name, NULL, 10));
}

/* This finds the containers of `ctr run`. Docker's and the kubelet's have ids in their paths. */
static void scan_namespace(struct scan *scan, const char *path, const char *name)
{
	if (strcmp(name, "moby") != 0 && strcmp(name, "k8s.io") != 0)
		scan_directory(scan, path, "containerd", 0);
}

static void scan_children(struct scan *scan, const char *parent,
			  void (*visit)(struct scan *scan, const char *path, const char *name))
{
	struct file_path path = file_path("%s%s", scan->claims->root, parent);
	DIR *stream = opendir(path.text);
	struct dirent *entry;

	if (!stream)
		return;
	while ((entry = readdir(stream)))
		if (entry->d_name[0] != '.')
			visit(scan, file_path("%s/%s", path.text, entry->d_name).text,
			      entry->d_name);
	closedir(stream);
}

static void drop_directory(struct scan *scan, struct directory *directory)
{
	for (struct state *state = dict_first(&directory->states); state; state = dict_next(state))
		release_cgroup(scan, state);
	dict_clear(&directory->states);
	dict_remove(&scan->claims->directories, directory);
}

static void drop_unvisited(struct scan *scan)
{
	struct directory *directory = dict_first(&scan->claims->directories), *next;

	for (; directory; directory = next) {
		next = dict_next(directory);
		if (directory->visited)
			directory->visited = false;
		else
			drop_directory(scan, directory);
	}
}

/* Hands each abandoned path to a container that shares it, or forgets it in time. */
static void sweep_claims(struct claims *claims, int64_t now_ns)
{
	struct directory *directory = dict_first(&claims->directories);

	for (; directory; directory = dict_next(directory))
		for (struct state *state = dict_first(&directory->states); state;
		     state = dict_next(state))
			if (state->cgroup)
				claim_cgroup(claims, state);
	for (struct claim *claim = dict_first(&claims->by_path), *next; claim; claim = next) {
		next = dict_next(claim);
		if (!claim->state && now_ns - claim->gone_ns > CLAIM_LINGER_NS) {
			dict_remove(&claims->by_path, claim);
			claims->changed = true;
		}
	}
	claims->swept_ns = now_ns;
}

static void mark_gone(struct claims *claims)
{
	for (struct claim *claim = dict_first(&claims->by_path); claim; claim = dict_next(claim)) {
		claims->changed |= !claim->state && !claim->gone;
		claim->gone = !claim->state;
	}
}

bool claims_refresh(struct claims *claims, int64_t now_ns)
{
	struct scan scan = {claims, now_ns, .sweep = now_ns - claims->swept_ns >= SECOND_NS};

	claims->changed = false;
	scan_runtimes(&scan, file_path("%s/run", claims->root).text, 0);
	scan_children(&scan, "/run/user", scan_user);
	scan_children(&scan, "/run/containerd/runc", scan_namespace);
	drop_unvisited(&scan);
	if (scan.sweep)
		sweep_claims(claims, now_ns);
	if (scan.released)
		mark_gone(claims);
	return claims->changed;
}

void claims_free(struct claims *claims)
{
	struct scan scan = {.claims = claims};

	while (claims->directories.count)
		drop_directory(&scan, dict_first(&claims->directories));
	dict_clear(&claims->directories);
	dict_clear(&claims->by_path);
}
