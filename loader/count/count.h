/* SPDX-License-Identifier: BSD-2-Clause */
/* The two ways to count. Each makes a meter, and leaves it to the caller to close on failure. */
#pragma once

#include "kernel/features.h"

struct count_request {
	struct ktally_options options;
	struct ktally_count_options count;
	struct features features;
	const char *usual_by;
};

int count_open_bpf(const struct count_request *request, struct ktally_meter **out,
		   struct ktally_error *error);
/* Plain perf events, for the caller's own processes. */
int count_open_plain(const struct count_request *request, struct ktally_meter **out,
		     struct ktally_error *error);
