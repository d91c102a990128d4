/* SPDX-License-Identifier: BSD-2-Clause */
/* The run that every measuring verb shares, from checking the request to the exit status. */
#pragma once

#include "request.h"

/* Where a meter's records go. `take` is NULL unless the request is for records. */
struct record_sink {
	ktally_record_sink *take;
	void *context;
};

/* Opens the verb's meter. Returns 0 or a negative errno, as the library does. */
typedef int meter_opener(const struct request *request, const struct ktally_options *options,
			 struct record_sink sink, struct ktally_meter **meter,
			 struct ktally_error *error);

/* Reports every second if a person is watching a run that nothing would end. */
void measure_default_to_live(struct request *request);

int measure(struct request *request, meter_opener *open_meter);
