// SPDX-License-Identifier: BSD-2-Clause
/* From the addresses of a stack to their sites. */
#include <errno.h>
#include <string.h>

#include "base/text.h"
#include "stacks/lives.h"
#include "stacks/unwind_rule.h"

/* BPF programs may be missing from kallsyms, so this many leading frames may have any name. */
#define NAMELESS_HOOK_FRAMES 2

/* One process, or the kernel, at one time. */
struct view {
	struct spaces *spaces;
	struct life *life; /* NULL if nothing is known of it */
	uint64_t time_ns;
	bool kernel;
	const struct layout *layout;
	const struct layout *last; /* neighbouring frames are mostly in one file */
	bool failed;
};

/* Where an address lies. */
struct place {
	struct body *body; /* NULL when out of memory */
	const struct ktally_mapping *mapping;
	uint64_t address; /* as the body counts */
};

static int view_open(struct view *view, struct spaces *spaces, uint32_t pid, uint64_t time_ns)
{
	*view = (struct view){spaces, .time_ns = time_ns, .kernel = pid == KERNEL_PID};
	if (!spaces->live) {
		view->life = life_find(spaces, pid, time_ns);
	} else if (pid && !view->kernel) {
		view->life = life_obtain(spaces, pid, time_ns);
		if (!view->life || life_watch(spaces, view->life))
			return -ENOMEM;
	}
	if (view->life)
		view->layout = life_layout(view->life, view->kernel ? UINT64_MAX : time_ns);
	return 0;
}

static const struct layout *piece_at(struct view *view, uint64_t address)
{
	const struct layout *piece = view->last;

	if (piece && address >= piece->where.start && address < piece->where.end)
		return piece;
	view->last = layout_find(view->layout, address);
	return view->last || !view->life ? view->last : layout_find(view->life->base, address);
}

static struct body *live_file(struct view *view, const struct layout *piece)
{
	struct origin *origin = piece->origin;

	if (life_open_file(view->spaces, view->life, &piece->where, origin))
		return NULL;
	return origin->body
		       ?: bodies_unknown(
				  &view->spaces->bodies, origin->path, NULL, false,
				  "it was gone, changed or out of reach before it was opened");
}

static struct body *find_body(struct view *view, const struct layout *piece)
{
	struct spaces *spaces = view->spaces;
	struct bodies *bodies = &spaces->bodies;
	struct origin *origin = piece->origin;

	if (view->kernel)
		return bodies_recorded_kernel(bodies, origin, &piece->where,
					      spaces->kernel_origin ? &spaces->kernel_text : NULL,
					      spaces->kernel_origin);
	if (origin->kind == ORIGIN_FILE)
		return spaces->live ? live_file(view, piece) : bodies_recorded_file(bodies, origin);
	/* A 32-bit process has another vdso than ours. */
	if (origin->kind == ORIGIN_VDSO && piece->where.start > UINT32_MAX)
		return spaces->live ? bodies_vdso(bodies) : bodies_recorded_vdso(bodies, origin);
	return bodies_unknown(bodies, origin->path, NULL, false, NULL);
}

/* Returns false when out of memory. Afterwards the origin has a body, or is anonymous. */
static bool resolve(struct view *view, const struct layout *piece)
{
	struct origin *origin = piece->origin;
	struct body *body;

	if (origin->body || (origin->kind == ORIGIN_ANONYMOUS && !view->kernel))
		return true;
	body = find_body(view, piece);
	if (!body || origin->body)
		return body;
	if (!view->kernel && !body->has_file && text_after(origin->path, "/memfd:"))
		origin->kind = ORIGIN_ANONYMOUS;
	else
		origin_set_body(origin, body);
	return true;
}

static struct body *anonymous_body(struct view *view)
{
	struct spaces *spaces = view->spaces;

	if (life_open_jit(spaces, view->life, view->time_ns))
		return NULL;
	if (!view->life->jit && !spaces->anonymous)
		spaces->anonymous = bodies_unknown(&spaces->bodies, "[jit]", NULL, false,
						   "the process wrote no /tmp/perf-PID.map");
	return view->life->jit ?: spaces->anonymous;
}

/* Stray addresses share one site, so that they cannot fill memory. */
static struct place nowhere(struct view *view, uint64_t address)
{
	struct body **body = &view->spaces->nowhere[view->kernel];

	if (!*body)
		*body = bodies_unknown(&view->spaces->bodies,
				       view->kernel ? "[kernel]" : "[unknown]", NULL, view->kernel,
				       NULL);
	return (struct place){*body, NULL, view->kernel ? address : 0};
}

static struct place in_running_kernel(struct spaces *spaces, uint64_t address)
{
	struct ktally_mapping *text = &spaces->kernel_text;
	struct body *body = bodies_kernel(&spaces->bodies);

	if (body && !text->path) {
		uint64_t start = module_kernel_start(body->module);

		*text = (struct ktally_mapping){start ?: 1ULL << 63, UINT64_MAX, start,
						KERNEL_MAP_PREFIX "_text"};
	}
	return (struct place){body, address >= text->start ? text : NULL, address};
}

int spaces_read_kernel_names(struct spaces *spaces)
{
	struct body *body = bodies_kernel(&spaces->bodies);

	return body && module_site(body->module, module_kernel_start(body->module), spaces->symbols)
		       ? 0
		       : -ENOMEM;
}

static struct place place_of(struct view *view, uint64_t address)
{
	const struct layout *piece;
	struct body *body;

	if (view->kernel && view->spaces->live)
		return in_running_kernel(view->spaces, address);
	piece = piece_at(view, address);
	if (!piece)
		return nowhere(view, address);
	if (!piece->origin->body && !resolve(view, piece))
		return (struct place){0};
	body = piece->origin->body;
	if (!body)
		return (struct place){anonymous_body(view), &piece->where, address};
	if (view->kernel)
		return (struct place){body, &piece->where, address + piece->origin->slide};
	return (struct place){
		body, &piece->where,
		module_address(body->module, address - piece->where.start + piece->where.offset)};
}

static int take_step(struct view *view, uint64_t address, bool exact, enum symbol_mode mode,
		     struct step *step)
{
	struct place place = place_of(view, exact ? address : address - 1);

	if (!place.body)
		return -ENOMEM;
	place.body->walked = true;
	*step = (struct step){address, place.mapping,
			      module_site(place.body->module, place.address, mode)};
	return step->site ? 0 : -ENOMEM;
}

static struct unwind_table *table_of(struct view *view, struct body *body)
{
	struct binary *binary = body->table ? NULL : module_binary(body->module);

	if (binary) {
		body->table = unwind_table_create(binary);
		view->failed |= !body->table;
	}
	return body->table;
}

static struct code_at find_code(void *context, uint64_t address)
{
	struct view *view = context;
	struct place place = place_of(view, address);

	view->failed |= !place.body;
	if (!place.body || !place.mapping)
		return (struct code_at){0};
	return (struct code_at){true, table_of(view, place.body), place.address};
}

static bool is_hook(const char *symbol)
{
	static const char *const prefixes[] = {
		"bpf_prog_",	   "bpf_trace_run",    "__bpf_trace_",	    "__traceiter_",
		"perf_trace_",	   "trace_call_bpf",   "bpf_get_stack",	    "__bpf_get_stack",
		"bpf_trampoline_", "kprobe_perf_func", "kprobe_dispatcher", "perf_call_bpf_",
		"perf_syscall_e",  "__probestub_",
	};

	for (size_t i = 0; symbol && i < ARRAY_SIZE(prefixes); i++)
		if (text_after(symbol, prefixes[i]))
			return true;
	return false;
}

static int count_hook_frames(struct view *view, const struct raw_stack *raw, size_t *count)
{
	for (size_t i = 0; i < raw->kernel_depth && (i <= NAMELESS_HOOK_FRAMES || i == *count);
	     i++) {
		struct step step;

		if (take_step(view, raw->kernel[i], false, SYMBOLS_ELF, &step))
			return -ENOMEM;
		if (is_hook(step.site->frames[step.site->count - 1]->symbol))
			*count = i + 1;
	}
	return 0;
}

static int walk_kernel(struct spaces *spaces, const struct raw_stack *raw, struct walk *walk)
{
	struct view view;
	size_t i = 0;
	int err = view_open(&view, spaces, KERNEL_PID, raw->time_ns);

	if (!err && raw->from_hook)
		err = count_hook_frames(&view, raw, &i);
	for (; !err && i < raw->kernel_depth && walk->depth < MAX_WALK_DEPTH; i++)
		err = take_step(&view, raw->kernel[i], !i && !raw->from_hook, spaces->symbols,
				&walk->steps[walk->depth++]);
	walk->cut = i < raw->kernel_depth;
	return err;
}

static bool lacks_rule(struct view *view, const struct unwound *frame)
{
	struct code_at code = find_code(view, frame->address - !frame->exact);

	return !code.table || unwind_table_rule(code.table, code.address)->kind == RULE_NONE;
}

static enum cut_cause cause_of_cut(struct view *view, const struct raw_stack *raw, size_t depth)
{
	if (!depth)
		return CUT_UNREADABLE;
	if (!raw->user.copy)
		return depth >= KERNEL_CHAIN_LIMIT ? CUT_LONG_CHAIN : CUT_BROKEN_CHAIN;
	if (lacks_rule(view, &view->spaces->unwound[depth - 1]))
		return CUT_NO_TABLES;
	return raw->whole_copy ? CUT_UNREADABLE : CUT_SHORT_COPY;
}

static int walk_user(struct spaces *spaces, const struct raw_stack *raw, struct walk *walk)
{
	/* perf gives -1 as the pid of a task that is nearly gone. */
	uint32_t pid = raw->pid == KERNEL_PID ? 0 : raw->pid;
	struct user_stack user = raw->user;
	struct view view;
	size_t depth;
	int err = view_open(&view, spaces, pid, raw->time_ns);

	if (err || walk->depth == MAX_WALK_DEPTH) {
		walk->cut = true;
		return err;
	}
	/* The hooks of system calls take no kernel frames. */
	user.in_kernel = raw->kernel_depth || raw->from_hook;
	depth = unwind(&user, find_code, &view, spaces->unwound, MAX_WALK_DEPTH - walk->depth,
		       &walk->cut);
	if (walk->cut && walk->depth + depth < MAX_WALK_DEPTH)
		walk->cause = cause_of_cut(&view, raw, depth);
	for (size_t i = 0; i < depth && !err; i++)
		err = take_step(&view, spaces->unwound[i].address, spaces->unwound[i].exact,
				spaces->symbols, &walk->steps[walk->depth++]);
	return view.failed ? -ENOMEM : err;
}

int spaces_walk(struct spaces *spaces, const struct raw_stack *raw, struct walk *walk)
{
	int err = 0;

	walk->depth = 0;
	walk->cut = false;
	walk->cause = CUT_TOO_DEEP;
	if (raw->kernel_depth)
		err = walk_kernel(spaces, raw, walk);
	if (!err && (raw->user.chain_depth || raw->user.copy))
		err = walk_user(spaces, raw, walk);
	return err;
}

/* A recording may be of a 32-bit kernel, whose addresses do not have the top bit. */
static bool is_kernel_address(const struct spaces *spaces, uint64_t address)
{
	const struct ktally_mapping *text = &spaces->kernel_text;

	return address >> 63 || (text->start && address >= text->start && address < text->end);
}

int spaces_locate(struct spaces *spaces, uint32_t pid, uint64_t time_ns, uint64_t address,
		  struct step *step)
{
	struct view view;

	return view_open(&view, spaces, is_kernel_address(spaces, address) ? KERNEL_PID : pid,
			 time_ns)
		       ?: take_step(&view, address, true, spaces->symbols, step);
}

/* Code without unwind tables does not count: a copy of the stack would be of no help with it. */
static bool all_keep_frames(struct view *view, const struct layout *layout)
{
	for_each_piece(piece, layout) {
		struct unwind_table *table;

		if (piece->origin->kind != ORIGIN_FILE)
			continue;
		if (!resolve(view, piece))
			return false;
		table = piece->origin->body ? table_of(view, piece->origin->body) : NULL;
		if (table && !unwind_table_keeps_frames(table))
			return false;
	}
	return !view->failed;
}

int spaces_meet(struct spaces *spaces, uint32_t pid, uint64_t time_ns)
{
	struct view view;

	return view_open(&view, spaces, pid, time_ns);
}

bool spaces_keeps_frames(struct spaces *spaces, uint32_t pid, uint64_t time_ns)
{
	struct view view;
	struct life *life;

	if (view_open(&view, spaces, pid, time_ns) || !view.life)
		return false;
	life = view.life;
	if (!life->frames_known) {
		const struct layout *now = life_layout(life, UINT64_MAX);

		life->keeps_frames = (now || life->base) && !life->lacks_base &&
				     all_keep_frames(&view, now) &&
				     all_keep_frames(&view, life->base);
		life->frames_known = true;
	}
	return life->keeps_frames;
}
