/* SPDX-License-Identifier: BSD-2-Clause */
/* From the plans of a batch to the sites that the kernel knows. */
#pragma once

#include "funcs/calibrate.h"
#include "funcs/catalog.h"

/* Makes `batch->probes` unless it has them, and has each kind of site calibrated if calls are
 * `timed`. */
int batch_make_probes(struct batch *batch, struct calibrator *calibrator, bool timed,
		      struct ktally_error *error);
void batch_free_probes(struct batch *batch);
