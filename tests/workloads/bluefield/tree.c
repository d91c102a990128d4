// SPDX-License-Identifier: BSD-2-Clause
#include "tree.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PLATFORM "/devices/platform/MLNXBFD2:00"
#define DEVICE PLATFORM "/hwmon/hwmon3"
#define MAX_NODES 1024
#define MAX_OPEN 4096

#define DIRECTORY (S_IFDIR | 0755)
#define READ_ONLY (S_IFREG | 0444)
#define WRITABLE (S_IFREG | 0644)

struct node {
	struct attribute attribute;
	mode_t mode;
	enum fault fault;
	char path[128];
};

/* As in sysfs, a read from the start takes a new text, and later ones go on with it. */
struct open_file {
	const struct node *node;
	int length;
	char page[PAGE_BYTES];
};

static struct chip *served;
static struct node nodes[MAX_NODES];
static struct node *nodes_end = nodes;
static struct open_file open_files[MAX_OPEN];

__attribute__((format(printf, 2, 3))) static struct node *add(mode_t mode, const char *format, ...)
{
	va_list arguments;

	if (nodes_end == nodes + MAX_NODES)
		abort();
	va_start(arguments, format);
	vsnprintf(nodes_end->path, sizeof(nodes_end->path), format, arguments);
	va_end(arguments);
	nodes_end->mode = mode;
	return nodes_end++;
}

static void add_block(struct block *block)
{
	const char *name = block->name;

	add(DIRECTORY, DEVICE "/%s", name);
	add(READ_ONLY, DEVICE "/%s/event_list", name)->attribute =
		(struct attribute){EVENT_LIST, block, 0};
	add(WRITABLE, DEVICE "/%s/enable", name)->attribute = (struct attribute){ENABLE, block, 0};
	add(WRITABLE, DEVICE "/%s/count_clock", name)->attribute =
		(struct attribute){COUNT_CLOCK, block, 0};
	for (unsigned int i = 0; i < served->counters; i++) {
		add(WRITABLE, DEVICE "/%s/counter%u", name, i)->attribute =
			(struct attribute){COUNTER, block, i};
		add(WRITABLE, DEVICE "/%s/event%u", name, i)->attribute =
			(struct attribute){EVENT, block, i};
	}
}

static void add_clocks(void)
{
	static const char *const clocks[] = {
		[LLT_CLOCK] = "PLL_T1", [MSS_CLOCK] = "PLL_N1", "PLL_C0", "PLL_D1_INST0"};

	add(DIRECTORY, DEVICE "/clock_measure");
	for (unsigned int i = 0; i < sizeof(clocks) / sizeof(clocks[0]); i++) {
		add(WRITABLE, DEVICE "/clock_measure/FMON_CLK_LAST_COUNT_%s", clocks[i])
			->attribute = (struct attribute){CLOCK_COUNT, NULL, i};
		add(WRITABLE, DEVICE "/clock_measure/REFERENCE_WINDOW_WIDTH_%s", clocks[i])
			->attribute = (struct attribute){CLOCK_WINDOW, NULL, i};
	}
}

static void add_nodes(void)
{
	static const char *const directories[] = {"/",
						  "/class",
						  "/class/hwmon",
						  "/devices",
						  "/devices/platform",
						  PLATFORM,
						  (PLATFORM "/hwmon"),
						  (DEVICE)};

	for (size_t i = 0; i < sizeof(directories) / sizeof(directories[0]); i++)
		add(DIRECTORY, "%s", directories[i]);
	add(S_IFLNK | 0777, "/class/hwmon/hwmon3");
	add(READ_ONLY, "/times")->attribute.kind = TIMES;
	add(READ_ONLY, DEVICE "/name")->attribute.kind = DEVICE_NAME;
	add_clocks();
	for (int i = 0; i < served->block_count; i++)
		add_block(&served->blocks[i]);
}

int tree_set_fault(const char *glob, enum fault fault)
{
	size_t prefix = strlen(DEVICE "/");
	int matches = 0;

	for (struct node *node = nodes; node < nodes_end; node++) {
		if (strncmp(node->path, DEVICE "/", prefix) != 0 ||
		    fnmatch(glob, node->path + prefix, 0) != 0)
			continue;
		node->fault = fault;
		matches++;
	}
	return matches;
}

static const struct node *find(const char *path)
{
	for (const struct node *node = nodes; node < nodes_end; node++)
		if (strcmp(node->path, path) == 0)
			return node->fault == VANISHED ? NULL : node;
	return NULL;
}

static int on_getattr(const char *path, struct stat *status, struct fuse_file_info *info)
{
	const struct node *node = find(path);

	(void)info;
	if (!node)
		return -ENOENT;
	*status = (struct stat){.st_mode = node->mode, .st_nlink = 1, .st_size = PAGE_BYTES};
	return 0;
}

static int on_readlink(const char *path, char *target, size_t size)
{
	(void)path;
	snprintf(target, size, "../.." DEVICE);
	return 0;
}

static int on_readdir(const char *path, void *entries, fuse_fill_dir_t fill, off_t offset,
		      struct fuse_file_info *info, enum fuse_readdir_flags flags)
{
	size_t length = path[1] ? strlen(path) : 0;

	(void)offset, (void)info, (void)flags;
	fill(entries, ".", NULL, 0, 0);
	fill(entries, "..", NULL, 0, 0);
	/* Backwards, since sysfs promises no order. */
	for (const struct node *node = nodes_end - 1; node > nodes; node--)
		if (node->fault != VANISHED && strncmp(node->path, path, length) == 0 &&
		    strrchr(node->path, '/') == node->path + length)
			fill(entries, node->path + length + 1,
			     &(struct stat){.st_mode = node->mode}, 0, 0);
	return 0;
}

static int on_open(const char *path, struct fuse_file_info *info)
{
	const struct node *node = find(path);

	if (!node)
		return -ENOENT;
	if ((info->flags & O_ACCMODE) != O_RDONLY && node->mode != WRITABLE)
		return -EACCES;
	for (info->fh = 0; info->fh < MAX_OPEN; info->fh++) {
		if (!open_files[info->fh].node) {
			open_files[info->fh] = (struct open_file){.node = node};
			return 0;
		}
	}
	return -ENFILE;
}

static int on_release(const char *path, struct fuse_file_info *info)
{
	(void)path;
	open_files[info->fh].node = NULL;
	return 0;
}

static int show(const struct node *node, char *page)
{
	switch (node->fault) {
	case VANISHED:
		return -ENODEV;
	case GARBLED:
		return snprintf(page, PAGE_BYTES, "0x12 monkeys\033[2J\xff\n");
	case UNREADABLE:
		if (node->attribute.kind == EVENT)
			return snprintf(page, PAGE_BYTES, "No event being monitored\n");
		return -EINVAL;
	default:
		return chip_show(served, &node->attribute, page);
	}
}

static int on_read(const char *path, char *bytes, size_t size, off_t offset,
		   struct fuse_file_info *info)
{
	struct open_file *file = &open_files[info->fh];

	(void)path;
	if (offset == 0)
		file->length = show(file->node, file->page);
	if (file->length < 0)
		return file->length;
	if (offset >= file->length)
		return 0;
	if (size > (size_t)(file->length - offset))
		size = file->length - offset;
	memcpy(bytes, file->page + offset, size);
	return (int)size;
}

static int on_write(const char *path, const char *bytes, size_t size, off_t offset,
		    struct fuse_file_info *info)
{
	const struct node *node = open_files[info->fh].node;
	char text[PAGE_BYTES];

	(void)path, (void)offset;
	if (node->fault == VANISHED)
		return -ENODEV;
	if (node->fault == REFUSING)
		return -EACCES;
	if (node->fault == DEAF || size == 0)
		return (int)size;
	snprintf(text, sizeof(text), "%.*s", (int)size - (bytes[size - 1] == '\n'), bytes);
	return chip_store(served, &node->attribute, text) ?: (int)size;
}

static int on_truncate(const char *path, off_t size, struct fuse_file_info *info)
{
	(void)path, (void)size, (void)info;
	return 0;
}

/* Contents are never cached. Names are, or each open would cost a round trip per directory. */
static void *on_init(struct fuse_conn_info *connection, struct fuse_config *config)
{
	(void)connection;
	config->direct_io = 1;
	config->entry_timeout = 3600;
	config->attr_timeout = 3600;
	return NULL;
}

struct fuse *tree_mount(struct chip *chip, const char *directory)
{
	static const struct fuse_operations operations = {
		.init = on_init,
		.getattr = on_getattr,
		.readlink = on_readlink,
		.readdir = on_readdir,
		.open = on_open,
		.release = on_release,
		.read = on_read,
		.write = on_write,
		.truncate = on_truncate,
	};
	char *words[] = {"bluefield", "-oallow_other,default_permissions", NULL};
	struct fuse_args arguments = FUSE_ARGS_INIT(2, words);
	struct fuse *fuse;

	served = chip;
	add_nodes();
	fuse = fuse_new(&arguments, &operations, sizeof(operations), NULL);
	fuse_opt_free_args(&arguments);
	if (fuse && fuse_mount(fuse, directory) != 0) {
		fuse_destroy(fuse);
		return NULL;
	}
	return fuse;
}
