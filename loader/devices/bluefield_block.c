// SPDX-License-Identifier: BSD-2-Clause
/* A BlueField block's settings: saved, written, read back and restored. */
#include "devices/bluefield_block.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define EVENT_LIST_LIMIT ((size_t)1 << 20)
#define SETTING_SIZE 160

static int open_setting(const struct block *block, const char *file, int flags)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", block->path, file);
	return open(path, O_WRONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW | flags);
}

/* With no newline, which some kernels take for a part of an event's name. */
static int write_setting(const struct block *block, const char *file, const char *text)
{
	int fd = open_setting(block, file, O_TRUNC), err;

	if (fd < 0)
		return -errno;
	err = write(fd, text, strlen(text)) < 0 ? -errno : 0;
	close(fd);
	return err;
}

static int write_number(const struct block *block, const char *file, uint32_t value)
{
	char text[16];

	snprintf(text, sizeof(text), "%u", value);
	return write_setting(block, file, text);
}

/* "1", "0x54" or "0x54: NAME". Returns -1 for anything else. */
static int64_t parse_setting(const char *text, const char **name)
{
	char *end;
	unsigned long long value = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);

	if (!isdigit((unsigned char)text[0]) || value > UINT32_MAX || (*end && *end != ':'))
		return -1;
	if (name)
		*name = end + strspn(end, ": ");
	return (int64_t)value;
}

static int64_t read_setting(const struct block *block, const char *file)
{
	char line[SETTING_SIZE];

	if (file_read_line(line, sizeof(line), "%s/%s", block->path, file))
		return -1;
	return parse_setting(line, NULL);
}

static void save_setting(const struct block *block, const char *file, struct saved_setting *saved)
{
	int64_t value = saved->changed ? -1 : read_setting(block, file);

	if (value >= 0)
		*saved = (struct saved_setting){true, (uint32_t)value};
}

/* -EIO stands for a write that reported success and had no effect. */
static int explain(const struct block *block, const char *file, int err, char *reason)
{
	if (err == -EIO)
		snprintf(reason, BLOCK_REASON_SIZE,
			 "bfperf %s/%s does not keep what is written to it; secure firmware may "
			 "have locked the counters",
			 block->name, file);
	else
		snprintf(reason, BLOCK_REASON_SIZE, "cannot write bfperf %s/%s: %s%s", block->name,
			 file, strerror(-err),
			 err != -EACCES && err != -EPERM ? ""
			 : geteuid()			 ? "; run as root"
				     : "; secure firmware may have locked the counters");
	return err;
}

void block_switch(const struct block *block, bool on)
{
	/* The kernel goes by the first character, so "0x1" would stop the block. */
	while (block->has_enable && pwrite(block->enable_fd, on ? "1" : "0", 1, 0) < 0 &&
	       errno == EINTR)
		;
}

bool block_is_switched(const struct block *block, bool on)
{
	return !block->has_enable || read_setting(block, "enable") == on;
}

/* Leaves the block stopped, having seen that it obeys. */
static int claim_enable(struct block *block)
{
	bool was_on;

	block->enable_fd = open_setting(block, "enable", 0);
	if (block->enable_fd < 0)
		return -errno;
	save_setting(block, "enable", &block->saved_enable);
	was_on = block->saved_enable.value;
	block_switch(block, !was_on);
	if (!block_is_switched(block, !was_on))
		return -EIO;
	block_switch(block, false);
	return 0;
}

/* With no clock to count, a bit left here would still turn an event's counter into one. */
static int claim_clock(struct block *block)
{
	uint32_t wanted = block->hz > 0;
	int err;

	save_setting(block, "count_clock", &block->saved_count_clock);
	if (!wanted && !block->saved_count_clock.changed)
		return 0;
	err = write_number(block, "count_clock", wanted);
	return err ?: read_setting(block, "count_clock") == wanted ? 0 : -EIO;
}

bool block_claim(struct block *block)
{
	int err;

	if (block->claimed || block->refusal[0])
		return !block->refusal[0];
	block->claimed = true;
	block->enable_fd = -1;
	err = block->has_enable ? claim_enable(block) : 0;
	if (err)
		return !explain(block, "enable", err, block->refusal);
	err = claim_clock(block);
	if (err)
		return !explain(block, "count_clock", err, block->refusal);
	if (block->hz > 0)
		block->counters[block->counter_count++].event = -1;
	return true;
}

/* -1 if it is not listed, which proves nothing: the kernel cuts the list at one page. */
static int64_t find_listed(const struct block *block, struct nearest *nearest)
{
	char path[PATH_MAX], *list, *rest;
	int64_t found = -1;

	snprintf(path, sizeof(path), "%s/event_list", block->path);
	if (file_read(path, EVENT_LIST_LIMIT, &list, NULL))
		return -1;
	for (char *line = strtok_r(list, "\r\n", &rest); line && found < 0;
	     line = strtok_r(NULL, "\r\n", &rest)) {
		const char *name;
		int64_t number = parse_setting(line, &name);

		if (number >= 0 && !strcasecmp(name, nearest->typed))
			found = number;
		else if (number >= 0)
			nearest_offer(nearest, name);
	}
	free(list);
	return found;
}

/* By `number`, or if that is negative by `name`. Returns the number, or a negative errno. */
static int64_t program(struct block *block, const char *file, int64_t number, const char *name)
{
	char line[SETTING_SIZE];
	const char *shown = "";
	int64_t kept;
	int err = number < 0 ? write_setting(block, file, name)
			     : write_number(block, file, (uint32_t)number);

	/* Older kernels take any number, and refuse to show one that they do not know. */
	err = err ?: file_read_line(line, sizeof(line), "%s/%s", block->path, file);
	if (err)
		return err == -ERANGE ? -EINVAL : err;
	kept = parse_setting(line, &shown);
	return kept >= 0 && (number < 0 ? !strcasecmp(shown, name) : kept == number) ? kept : -EIO;
}

int block_count_event(struct block *block, const char *event, char reason[BLOCK_REASON_SIZE])
{
	struct nearest nearest = {.typed = event};
	int64_t number = isalpha((unsigned char)event[0]) ? find_listed(block, &nearest)
							  : parse_setting(event, NULL);
	size_t slot = block->counter_count;
	char file[32];

	for (size_t i = 0; number >= 0 && i < slot; i++)
		if (block->counters[i].event == number)
			return (int)i;
	if (slot >= block->capacity) {
		snprintf(reason, BLOCK_REASON_SIZE,
			 "all %zu counters of bfperf %s are taken; measure less at once",
			 block->capacity, block->name);
		return -ENOSPC;
	}
	snprintf(file, sizeof(file), "event%zu", slot);
	save_setting(block, file, &block->counters[slot].saved);
	number = program(block, file, number, event);
	if (number == -EINVAL) {
		snprintf(reason, BLOCK_REASON_SIZE,
			 "bfperf %s has no event \"%.60s\"%s; see its event_list", block->name,
			 event, nearest_hint(&nearest));
		return -EINVAL;
	}
	if (number < 0)
		return explain(block, file, (int)number, reason);
	block->counters[slot].event = number;
	return (int)block->counter_count++;
}

static void restore_setting(const struct block *block, const char *file,
			    const struct saved_setting *saved)
{
	if (saved->changed)
		write_number(block, file, saved->value);
}

void block_restore(struct block *block)
{
	char file[32];

	if (!block->claimed)
		return;
	for (size_t i = 0; i < block->capacity; i++) {
		snprintf(file, sizeof(file), "event%zu", i);
		restore_setting(block, file, &block->counters[i].saved);
	}
	restore_setting(block, "count_clock", &block->saved_count_clock);
	if (block->enable_fd >= 0) {
		block_switch(block, block->saved_enable.value);
		close(block->enable_fd);
	}
}
