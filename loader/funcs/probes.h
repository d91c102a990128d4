/* SPDX-License-Identifier: BSD-2-Clause */
/* Putting probes into files: all at once where the kernel has uprobe_multi, else one by one. */
#pragma once

#include "funcs_types.h"
#include "kernel/links.h"
#include "kernel/programs.h"

struct probe_list {
	uint64_t *offsets; /* in the file */
	uint32_t *sites;
	size_t count;
};

/* Starts zeroed. */
struct probe_set {
	struct probe_list returns;
	struct probe_list exits;
	struct probe_list entries;
};

struct prober {
	struct programs *programs;
	uint32_t site_count;
	uint64_t link_count;
	void (*progress)(void *context, size_t done, size_t total);
	void *progress_context;
	size_t done;
	size_t total;
};

/* Before the programs are loaded. */
void prober_configure(struct prober *prober, struct programs *programs);

/* Tells the kernel of a site, and adds its probes to the set. */
int probe_set_add(struct prober *prober, struct probe_set *set, const struct probe_site *site,
		  uint64_t offset, struct ktally_error *error);
size_t probe_set_size(const struct probe_set *set);
void probe_set_free(struct probe_set *set);

/* In process `pid`, or in all if that is 0. `path` is for messages. Gives -ESRCH if it is gone. */
int probe_set_attach(struct prober *prober, const struct probe_set *set, int fd, const char *path,
		     int pid, struct links *links, struct ktally_error *error);
