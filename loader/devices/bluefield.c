// SPDX-License-Identifier: BSD-2-Clause
/* NVIDIA BlueField-3, through the hwmon device "bfperf": its blocks, and what each one counts. */
#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "devices/bluefield_block.h"

#define DEVICE "bfperf"
#define LINE_BYTES 64
#define REFERENCE_HZ 156.25e6
#define MOST_HZ 1e12
#define MAX_BLOCKS 256

/* The sum of one or two events of a type of block. */
struct recipe {
	const char *type;
	const char *events[2];
	enum quantity_id quantity;
	const char *column; /* instead of a quantity: a plain count for the format "bfperf" */
};

static const struct recipe recipes[] = {
	{"llt", {"0x54", "0x7b"}, .quantity = CACHE_READ},   /* GDC_BANK{0,1}_RD_REQ */
	{"llt", {"0x55", "0x7c"}, .quantity = CACHE_WRITE},  /* GDC_BANK{0,1}_WR_REQ */
	{"llt_miss", {"0x0"}, .quantity = CACHE_READ_MISS},  /* GDC_MISS_MACHINE_RD_REQ */
	{"llt_miss", {"0x1"}, .quantity = CACHE_WRITE_MISS}, /* GDC_MISS_MACHINE_WR_REQ */
	{"mss", {"0x1"}, .quantity = DRAM_READ},	     /* SKYLIB_DDN_TX_FLITS */
	{"mss", {"0x6"}, .quantity = DRAM_WRITE},	     /* SKYLIB_DDN_RX_FLITS */
	{"mss", {"0x1", "0x6"}, .quantity = DRAM_TOTAL},
	{"llt", {"0x54"}, .column = "bfperf_BANK0_RD"},
	{"llt", {"0x7b"}, .column = "bfperf_BANK1_RD"},
	{"llt", {"0x55"}, .column = "bfperf_BANK0_WR"},
	{"llt", {"0x7c"}, .column = "bfperf_BANK1_WR"},
	{"llt_miss", {"0x0"}, .column = "bfperf_RD_MISS"},
	{"llt_miss", {"0x1"}, .column = "bfperf_WR_MISS"},
	{"mss", {"0x1"}, .column = "bfperf_DDR_RD"},
	{"mss", {"0x6"}, .column = "bfperf_DDR_WR"},
	{"llt", .column = "bfperf_CLOCK"},
	{"llt_miss", .column = "bfperf_CLOCK"},
	{"mss", .column = "bfperf_CLOCK"},
};

static const struct {
	const char *type;
	const char *pll;
} clocks[] = {{"llt", "PLL_T1"}, {"llt_miss", "PLL_T1"}, {"mss", "PLL_N1"}};

struct bluefield {
	struct arena arena;
	const char *path;
	int lock_fd;
	bool locked;
	struct block *blocks;
	size_t block_count;
};

static bool has_file(const char *directory, const char *file)
{
	char path[PATH_MAX];

	return (size_t)snprintf(path, sizeof(path), "%s/%s", directory, file) < sizeof(path) &&
	       access(path, F_OK) == 0;
}

/* 0 if it is not known. */
static double clock_hz(const struct bluefield *device, const char *type)
{
	for (size_t i = 0; i < ARRAY_SIZE(clocks); i++) {
		int64_t count, window;
		double hz;

		if (strcmp(type, clocks[i].type) != 0 ||
		    file_read_integer(&count, "%s/clock_measure/FMON_CLK_LAST_COUNT_%s",
				      device->path, clocks[i].pll) ||
		    file_read_integer(&window, "%s/clock_measure/REFERENCE_WINDOW_WIDTH_%s",
				      device->path, clocks[i].pll) ||
		    count <= 0 || window <= 0)
			continue;
		hz = (double)count / (double)window * REFERENCE_HZ;
		return hz < MOST_HZ ? hz : 0;
	}
	return 0;
}

static size_t count_counters(const char *path)
{
	size_t low = 0, high = BLOCK_MAX_COUNTERS;
	char file[32];

	while (low < high) {
		size_t middle = (low + high) / 2;

		snprintf(file, sizeof(file), "event%zu", middle);
		if (has_file(path, file))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void add_block(struct bluefield *device, const char *name)
{
	char *path = arena_format(&device->arena, "%s/%s", device->path, name);
	char *type = arena_copy(&device->arena, name);
	struct block *block;

	name = arena_copy(&device->arena, name);
	if (device->arena.failed || !has_file(path, "event0"))
		return;
	block = array_push(device->blocks, device->block_count);
	device->arena.failed |= !block;
	if (!block)
		return;
	for (size_t end = strlen(type); end && isdigit((unsigned char)type[end - 1]);)
		type[--end] = '\0';
	*block = (struct block){name, type, path, .capacity = count_counters(path),
				.has_enable = has_file(path, "enable")};
	if (block > device->blocks && block[-1].hz > 0 && !strcmp(block[-1].type, type))
		block->hz = block[-1].hz;
	else
		block->hz = clock_hz(device, type);
	if (!block->has_enable || !has_file(path, "count_clock"))
		block->hz = 0;
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static void find_blocks(struct bluefield *device)
{
	struct dirent **entries = NULL;
	int count = scandir(device->path, &entries, is_visible, versionsort);

	for (int i = 0; i < count; i++) {
		if (device->block_count < MAX_BLOCKS)
			add_block(device, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
}

static void find_device(struct bluefield *device, const char *sysfs)
{
	const char *class = arena_format(&device->arena, "%s/class/hwmon", sysfs);
	DIR *directory = class ? opendir(class) : NULL;
	struct dirent *entry;
	char name[32];

	while (directory && !device->path && (entry = readdir(directory)))
		if (!file_read_line(name, sizeof(name), "%s/%s/name", class, entry->d_name) &&
		    !strcmp(name, DEVICE))
			device->path = arena_format(&device->arena, "%s/%s", class, entry->d_name);
	if (directory)
		closedir(directory);
}

/* The kernel has no lock of its own. This one ends with the process, however that ends. */
static void lock_device(struct bluefield *device)
{
	int code;

	if (device->locked)
		return;
	device->locked = true;
	device->lock_fd = open(device->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (device->lock_fd >= 0 && flock(device->lock_fd, LOCK_EX | LOCK_NB) == 0)
		return;
	code = errno;
	for (size_t i = 0; i < device->block_count; i++)
		snprintf(device->blocks[i].refusal, BLOCK_REASON_SIZE, "cannot lock bfperf: %s",
			 code == EWOULDBLOCK
				 ? "its counters are in use by another ktally; wait for that to end"
				 : strerror(code));
}

/* A bit for each counter, or a negative errno and a reason. No events stand for the clock. */
static int64_t choose_counters(struct block *block, const char *const events[2], char *reason)
{
	int64_t counters = 0;

	if (!block_claim(block)) {
		memcpy(reason, block->refusal, BLOCK_REASON_SIZE);
		return -EIO;
	}
	if (!events[0] && !(block->hz > 0)) {
		snprintf(reason, BLOCK_REASON_SIZE, "the clock of bfperf %s cannot be counted",
			 block->name);
		return -EIO;
	}
	for (size_t i = 0; i < 2 && events[i]; i++) {
		int counter = block_count_event(block, events[i], reason);

		if (counter < 0)
			return counter;
		counters |= (int64_t)1 << counter;
	}
	return counters ?: 1;
}

/* Returns 0, -ENOMEM, or -EINVAL and a reason if the block has no such event. */
static int measure(struct board *board, struct bluefield *device, struct block *block,
		   const struct quantity *quantity, const struct recipe *recipe, char *reason)
{
	struct place place = NOWHERE;
	struct block_tap *tap;
	struct cell *cell;
	int64_t counters;
	char source[64];

	place.device = DEVICE;
	place.socket = 0;
	place.block = block->name;
	snprintf(source, sizeof(source), DEVICE "/%s", block->type);
	cell = quantity ? board_add_cell(board, quantity, place, source) : NULL;
	if (!cell || board->listing)
		return cell ? 0 : -ENOMEM;
	lock_device(device);
	counters = choose_counters(block, recipe->events, reason);
	if (counters < 0) {
		cell_fail(cell, "%s", reason);
		return counters == -EINVAL ? -EINVAL : 0;
	}
	tap = array_push(block->taps, block->tap_count);
	if (!tap)
		return -ENOMEM;
	*tap = (struct block_tap){cell, (uint32_t)counters,
				  strcmp(quantity->unit, "bytes") ? 1 : LINE_BYTES, recipe->column};
	if (!(block->hz > 0))
		board_note(board,
			   "bfperf %s has no clock that ktally can count, so its rates go by "
			   "the system's",
			   block->type);
	return 0;
}

static int follow_recipe(struct board *board, struct bluefield *device, const struct recipe *recipe)
{
	const struct quantity *quantity =
		recipe->column ? board_add_quantity(board, recipe->column, "count")
			       : &quantities[recipe->quantity];
	char reason[BLOCK_REASON_SIZE];
	bool found = false;

	if (!quantity)
		return -ENOMEM;
	for (size_t i = 0; i < device->block_count; i++) {
		struct block *block = &device->blocks[i];

		/* An older BlueField's "mss" has no such file, and other events. */
		if (strcmp(block->type, recipe->type) != 0 || !block->has_enable)
			continue;
		found = true;
		if (measure(board, device, block, quantity, recipe, reason) == -ENOMEM)
			return -ENOMEM;
	}
	if (!found)
		board_refuse(board, quantity, "bfperf has no %s block of a BlueField-3",
			     recipe->type);
	return 0;
}

static int open_bluefield(struct board *board, void **state, struct ktally_error *error)
{
	struct bluefield *device = calloc(1, sizeof(*device));
	int err = 0;

	if (!device)
		return fail_memory(error);
	device->lock_fd = -1;
	find_device(device, board->sysfs);
	if (!device->path) {
		bool failed = device->arena.failed;

		arena_free(&device->arena);
		free(device);
		if (failed)
			return fail_memory(error);
		return !board->script_columns ? 0
					      : fail(error, EOPNOTSUPP,
						     "the bfperf format needs a BlueField-3, and "
						     "there is no hwmon "
						     "device \"bfperf\"; load mlxbf-pmc, or choose "
						     "text, json or csv");
	}
	*state = device;
	find_blocks(device);
	for (const struct recipe *recipe = recipes; !err && recipe < recipes + ARRAY_SIZE(recipes);
	     recipe++)
		if (recipe->column ? board->script_columns : board_wants(board, recipe->quantity))
			err = follow_recipe(board, device, recipe);
	return err || device->arena.failed ? fail_memory(error) : 0;
}

/* "BLOCK/EVENT/", with or without the last slash. The event becomes upper case. */
static bool parse_event(const char *text, char block[64], char event[NEAREST_MAX_LENGTH])
{
	int length = 0;
	char *end;

	if (sscanf(text, " %63[A-Za-z0-9_] / %127[A-Za-z0-9_] %n", block, event, &length) != 2 ||
	    (text[length] && strcmp(text + length, "/") != 0))
		return false;
	for (char *letter = event; *letter; letter++)
		*letter = (char)toupper((unsigned char)*letter);
	return isalpha((unsigned char)event[0]) ||
	       (strtoull(event, &end, event[1] == 'X' ? 16 : 10) <= INT32_MAX && !*end);
}

static int add_event(struct board *board, void **state, const char *text,
		     struct ktally_error *error)
{
	char name[64], event[NEAREST_MAX_LENGTH], reason[BLOCK_REASON_SIZE];
	const struct recipe recipe = {.events = {event}};
	struct nearest nearest = {.typed = name};
	struct bluefield *device = *state;
	const struct quantity *quantity;
	bool found = false;

	if (strncasecmp(text, DEVICE "/", strlen(DEVICE "/")) != 0)
		return 0;
	if (!parse_event(text + strlen(DEVICE "/"), name, event))
		return fail(
			error, EINVAL,
			"cannot read the event \"%.200s\"; write bfperf/BLOCK/EVENT/ with a name "
			"or a number, as in bfperf/llt/GDC_BANK0_RD_REQ/",
			text);
	quantity = board_add_quantity(board, text, "count");
	if (!quantity)
		return fail_memory(error);
	for (size_t i = 0; device && i < device->block_count; i++) {
		struct block *block = &device->blocks[i];
		int err;

		nearest_offer(&nearest, block->type);
		nearest_offer(&nearest, block->name);
		if (strcasecmp(name, block->name) != 0 && strcasecmp(name, block->type) != 0)
			continue;
		found = true;
		err = measure(board, device, block, quantity, &recipe, reason);
		if (err)
			return err == -ENOMEM ? fail_memory(error)
					      : fail(error, EINVAL, "%s", reason);
	}
	if (!device)
		board_refuse(board, quantity,
			     "there is no hwmon device \"bfperf\"; on a BlueField, load mlxbf-pmc");
	else if (!found)
		board_refuse(board, quantity, "bfperf has no block \"%s\" with counters%s", name,
			     nearest_hint(&nearest));
	return 1;
}

static void start(void *state)
{
	struct bluefield *device = state;

	blocks_start(device->blocks, device->block_count);
}

static int sample(void *state)
{
	struct bluefield *device = state;

	return device->locked ? blocks_sample(device->blocks, device->block_count) : -1;
}

static void stop(void *state)
{
	struct bluefield *device = state;

	blocks_stop(device->blocks, device->block_count);
}

static void close_bluefield(void *state)
{
	struct bluefield *device = state;

	for (size_t i = 0; i < device->block_count; i++) {
		block_restore(&device->blocks[i]);
		free(device->blocks[i].taps);
	}
	if (device->lock_fd >= 0) {
		/* A forked child may still share the descriptor. */
		flock(device->lock_fd, LOCK_UN);
		close(device->lock_fd);
	}
	free(device->blocks);
	arena_free(&device->arena);
	free(device);
}

const struct driver bluefield_driver = {
	.name = "bluefield",
	.open = open_bluefield,
	.add_event = add_event,
	.start = start,
	.sample = sample,
	.stop = stop,
	.close = close_bluefield,
};
