/* SPDX-License-Identifier: BSD-2-Clause */
/* A file or pipe of which the first bytes have been read to tell its format. */
#pragma once

#include "ktally.h"

#define INPUT_START_BYTES 16

struct input {
	int fd; /* not owned; positioned after `start` */
	uint8_t start[INPUT_START_BYTES];
	size_t start_size; /* less only if that is the whole file */
};

/* One format that ktally_file_open() knows. The calls are as in ktally.h. */
struct file_format {
	int (*open)(const struct input *input, const struct ktally_file_options *options,
		    void **reader, struct ktally_error *error);
	int (*read)(void *reader, struct ktally_report **report, struct ktally_error *error);
	void (*close)(void *reader);
	uint32_t (*contents)(void *reader); /* NULL: the options tell, as for perf.data */
};

extern const struct file_format perf_data_format;
extern const struct file_format saved_json_format;
