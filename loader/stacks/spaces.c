// SPDX-License-Identifier: BSD-2-Clause
/* The history of each process. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "stacks/lives.h"

/* Live, past these a process without stacks is left to be read from /proc if one ever comes. */
#define MOST_IDLE_LIVES 32768
#define MOST_IDLE_NEWS 2048

int spaces_create(struct spaces **spaces, const struct spaces_options *options)
{
	struct spaces *made = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;
	made->symbols = options->symbols;
	made->live = options->live;
	made->lives.value_size = sizeof(struct life *);
	made->homes.value_size = sizeof(struct home);
	made->crowded_at = MOST_IDLE_LIVES;
	/* So that no file can choose its mappings to make a tree deep. */
	made->random = (uint64_t)clock_ns(CLOCK_MONOTONIC);
	bodies_init(&made->bodies, options);
	*spaces = made;
	return 0;
}

static void drop_versions(struct life *life, size_t count)
{
	for (size_t i = 0; i < life->version_count; i++) {
		if (i < count)
			layout_release(life->versions[i].layout);
		else
			life->versions[i - count] = life->versions[i];
	}
	life->version_count -= count;
	if (!life->version_count) {
		free(life->versions);
		life->versions = NULL;
	}
}

static void free_life(struct spaces *spaces, struct life *life)
{
	drop_versions(life, life->version_count);
	layout_release(life->base);
	life_leave_home(spaces, life);
	spaces->life_count--;
	free(life);
}

/* Frees the lives that `keep` refuses. */
static void sweep(struct spaces *spaces, bool (*keep)(struct spaces *, struct life *, uint64_t),
		  uint64_t time_ns)
{
	for (struct life **newest = dict_first(&spaces->lives), **next; newest; newest = next) {
		next = dict_next(newest);
		for (struct life **link = newest, *life; (life = *link);) {
			if (keep && keep(spaces, life, time_ns)) {
				link = &life->earlier;
				continue;
			}
			*link = life->earlier;
			free_life(spaces, life);
		}
		if (!*newest)
			dict_remove(&spaces->lives, newest);
	}
}

void spaces_free(struct spaces *spaces)
{
	if (!spaces)
		return;
	sweep(spaces, NULL, 0);
	if (spaces->kernel_origin)
		origin_release(spaces->kernel_origin);
	dict_clear(&spaces->lives);
	dict_clear(&spaces->homes);
	bodies_free(&spaces->bodies);
	free(spaces);
}

void spaces_set_source(struct spaces *spaces, int (*catch_up)(void *context), void *context)
{
	spaces->catch_up = catch_up;
	spaces->source = context;
}

struct life *life_find(const struct spaces *spaces, uint32_t pid, uint64_t time_ns)
{
	struct life **newest = dict_find(&spaces->lives, &pid, sizeof(pid));
	struct life *life = newest ? *newest : NULL;

	while (life && life->start_ns > time_ns)
		life = life->earlier;
	return life;
}

static void replace(struct life *life, const struct life *successor)
{
	life->replaced = true;
	life->end_ns = successor->start_ns;
	if (successor->by_fork || successor->pid_reused)
		for (; life && !life->pid_reused; life = life->earlier)
			life->pid_reused = true;
}

static struct life *add_life(struct spaces *spaces, uint32_t pid, uint64_t start_ns, bool by_fork)
{
	struct life **link = dict_obtain(&spaces->lives, &pid, sizeof(pid), NULL);
	struct life *life = link ? malloc(sizeof(*life)) : NULL, *later = NULL;

	if (!life)
		return NULL;
	for (; *link && (*link)->start_ns > start_ns; link = &later->earlier)
		later = *link;
	*life = (struct life){pid, .start_ns = start_ns, .earlier = *link, .by_fork = by_fork,
			      .doubts = spaces->doubts};
	if (later)
		replace(life, later);
	if (life->earlier)
		replace(life->earlier, life);
	spaces->life_count++;
	return *link = life;
}

struct life *life_obtain(struct spaces *spaces, uint32_t pid, uint64_t time_ns)
{
	struct life *life = life_find(spaces, pid, time_ns);

	if (!life && (life = add_life(spaces, pid, 0, false)))
		life->lacks_base = spaces->live;
	return life;
}

/* How many versions had begun by then. */
static size_t versions_until(const struct life *life, uint64_t time_ns)
{
	size_t low = 0, high = life->version_count;

	if (high && life->versions[high - 1].since_ns <= time_ns)
		return high;
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (life->versions[middle].since_ns <= time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct layout *life_layout(const struct life *life, uint64_t time_ns)
{
	size_t count = versions_until(life, time_ns);

	return count ? life->versions[count - 1].layout : NULL;
}

/* Takes over the layout. */
static int add_version(struct life *life, uint64_t time_ns, struct layout *layout)
{
	struct version *last =
		life->version_count ? &life->versions[life->version_count - 1] : NULL;

	life->frames_known = false;
	if (last && last->since_ns >= time_ns) {
		layout_release(last->layout);
		last->layout = layout;
		return 0;
	}
	last = array_push(life->versions, life->version_count);
	if (!last) {
		layout_release(layout);
		return -ENOMEM;
	}
	*last = (struct version){time_ns, layout};
	return 0;
}

int life_map(struct spaces *spaces, struct life *life, uint64_t time_ns,
	     const struct ktally_mapping *where, struct origin *origin)
{
	struct layout *layout =
		layout_with(life_layout(life, UINT64_MAX), where, origin, &spaces->random);

	return layout ? add_version(life, time_ns, layout) : -ENOMEM;
}

static bool is_watched(struct spaces *spaces, struct life *life, uint64_t time_ns)
{
	(void)spaces;
	(void)time_ns;
	return life->watched;
}

/* Live, pid 0 stands for all that is outside our namespace. */
static bool admit(struct spaces *spaces, uint32_t pid)
{
	spaces->changes++;
	if (spaces->live && spaces->life_count >= spaces->crowded_at) {
		sweep(spaces, is_watched, 0);
		spaces->crowded_at = spaces->life_count + MOST_IDLE_LIVES;
	}
	return !spaces->live || (pid && pid != KERNEL_PID);
}

static void note_kernel(struct spaces *spaces, const struct ktally_mapping *where,
			struct origin *origin)
{
	if (spaces->kernel_origin)
		origin_release(spaces->kernel_origin);
	origin->holders++;
	spaces->kernel_origin = origin;
	spaces->kernel_text = *where;
	spaces->kernel_text.path = origin->path;
}

int spaces_map(struct spaces *spaces, uint32_t pid, uint64_t time_ns,
	       const struct mapping_news *news)
{
	struct origin *origin;
	struct life *life;
	int err;

	if (news->where.start >= news->where.end || !admit(spaces, pid))
		return 0;
	life = life_obtain(spaces, pid, time_ns);
	origin = life ? origin_create(news, time_ns) : NULL;
	if (!origin)
		return -ENOMEM;
	if (spaces->live && !life->watched && ++life->news_count > MOST_IDLE_NEWS) {
		drop_versions(life, life->version_count);
		layout_release(life->base);
		life->base = NULL;
		life->lacks_base = true;
		life->news_count = 0;
	}
	if (pid == KERNEL_PID && text_after(origin->path, KERNEL_MAP_PREFIX))
		note_kernel(spaces, &news->where, origin);
	err = life_map(spaces, life, time_ns, &news->where, origin);
	if (!err && life->watched)
		err = origin->kind == ORIGIN_ANONYMOUS
			      ? life_open_jit(spaces, life, time_ns)
			      : life_open_file(spaces, life, &news->where, origin);
	origin_release(origin);
	return err;
}

static void share_home(struct life *life, const struct life *from)
{
	life->home = from->home;
	if (life->home)
		life->home->holders++;
}

int spaces_fork(struct spaces *spaces, uint32_t parent, uint32_t child, uint64_t time_ns)
{
	struct life *from, *life;

	if (parent == child || child == KERNEL_PID || !admit(spaces, child))
		return 0;
	from = life_obtain(spaces, parent, time_ns);
	life = from ? add_life(spaces, child, time_ns, true) : NULL;
	if (!life)
		return -ENOMEM;
	life->parent = parent;
	life->forked_ns = time_ns;
	life->base = layout_hold(from->base);
	life->lacks_base = from->lacks_base;
	life->doubts = from->doubts;
	life->news_count = from->news_count;
	life->user = from->user;
	share_home(life, from);
	return add_version(life, time_ns, layout_hold(life_layout(from, time_ns)));
}

int spaces_exec(struct spaces *spaces, uint32_t pid, uint64_t time_ns)
{
	const struct life *before;
	struct life *life;

	if (pid == KERNEL_PID || !admit(spaces, pid))
		return 0;
	life = add_life(spaces, pid, time_ns, false);
	if (!life)
		return -ENOMEM;
	before = life->earlier;
	if (before) {
		life->parent = before->parent;
		life->forked_ns = before->forked_ns;
		life->watched = before->watched;
		life->inner_pid = before->inner_pid;
		life->user = before->user;
		share_home(life, before);
	}
	return 0;
}

void spaces_exit(struct spaces *spaces, uint32_t pid, uint64_t time_ns)
{
	struct life *life = life_find(spaces, pid, time_ns);

	if (life && !life->replaced)
		life->end_ns = time_ns;
}

void spaces_thread_exit(struct spaces *spaces, uint32_t pid, uint64_t time_ns)
{
	struct life *life = life_find(spaces, pid, time_ns);

	if (life && !life->replaced && life->end_ns)
		life->end_ns = time_ns;
}

int spaces_expect(struct spaces *spaces, const char *path, const char *build_id)
{
	return bodies_expect(&spaces->bodies, path, build_id);
}

void spaces_doubt(struct spaces *spaces)
{
	spaces->doubts++;
}

static bool is_gone(const struct life *life)
{
	return getpgid((pid_t)life->pid) < 0 && errno == ESRCH;
}

/* A recording does not show when the last thread has ended, so there a pid's newest life stays. */
static bool is_needed(struct spaces *spaces, struct life *life, uint64_t before_ns)
{
	size_t begun = versions_until(life, before_ns);

	if (begun > 1)
		drop_versions(life, begun - 1);
	if (life->replaced)
		return life->end_ns > before_ns;
	if (!spaces->live)
		return true;
	if (life->end_ns)
		return life->end_ns >= before_ns || !is_gone(life);
	/* The news of its end may have been lost, or have come before its stack. */
	if ((life->doubts != spaces->doubts || life->lacks_base || !life->start_ns) &&
	    is_gone(life))
		life->end_ns = (uint64_t)clock_ns(CLOCK_MONOTONIC);
	return true;
}

void spaces_forget(struct spaces *spaces, uint64_t before_ns)
{
	/* A recording may keep many processes, and ask often. */
	if (!spaces->live && spaces->changes < spaces->life_count)
		return;
	spaces->changes = 0;
	sweep(spaces, is_needed, before_ns);
}

struct module *spaces_module(const struct spaces *spaces, uint64_t id)
{
	const struct body *body = bodies_find(&spaces->bodies, id);

	return body ? body->module : NULL;
}

void spaces_add_notes(const struct spaces *spaces, struct ktally_report *report)
{
	if (spaces->symbols != SYMBOLS_NONE)
		bodies_add_notes(&spaces->bodies, LACK_NAMES, report);
	bodies_add_notes(&spaces->bodies, LACK_LINES, report);
	bodies_add_notes(&spaces->bodies, LACK_UNWIND_TABLE, report);
}
