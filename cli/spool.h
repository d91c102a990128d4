/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A stream to a pipe or socket whose reader cannot keep a run from ending. While the run goes on, a
 * write waits for the reader. Once it is over, what the reader does not take is kept in memory.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/buffer.h"

#define SPOOL_PATIENCE_SECONDS 5

struct spool {
	bool (*is_over)(void *context);
	void *context;
	int fd;
	bool is_socket;
	struct buffer kept;
};

/*
 * Set `is_over` first. Returns NULL if `fd` is of another kind or cannot be had twice; it stays the
 * caller's. fclose() sends what was kept. After a signal to stop, that fails with ETIMEDOUT if the
 * reader takes nothing for SPOOL_PATIENCE_SECONDS.
 */
FILE *spool_open(struct spool *spool, int fd);
