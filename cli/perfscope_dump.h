/* SPDX-License-Identifier: BSD-2-Clause */
/* perfscope -d: a line per group and interval, "GROUP TIME VALUES...". */
#pragma once

#include "ktally.h"

struct perfscope_dump {
	int *cpus; /* in the order typed */
	size_t cpu_count;
	int *sockets;	  /* at each socket's first CPU its id, else -1; NULL for another host */
	bool as_comments; /* for gnuplot, which reads the same stream */
	bool started;
	int64_t start_ns;
};

/* `remote` says that the CPUs are another host's. Returns a status. */
int perfscope_dump_init(struct perfscope_dump *dump, const char *cpus, bool remote);
/* Fits scope_options.dump. */
void perfscope_dump_write(void *context, const struct ktally_report *report, const char *host,
			  FILE *to);
void perfscope_dump_free(struct perfscope_dump *dump);
