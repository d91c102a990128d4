/* SPDX-License-Identifier: BSD-2-Clause */
/* Measures what probes cost here, on tiny functions of our own in a file that nobody else has. */
#pragma once

#include "funcs/probes.h"

struct calibrator {
	struct prober *prober;
	volatile struct funcs_shared *shared;
	int fd;
	void *code;
	bool measured[ENTRY_KINDS][EXIT_KINDS];
	bool failed; /* some cost is not known */
	bool trampoline_tried;
	bool trampoline_harmless;
};

/* Without executable memory of its own it goes on, and fails each trial. */
void calibrator_open(struct calibrator *calibrator, struct prober *prober,
		     volatile struct funcs_shared *shared);
void calibrator_close(struct calibrator *calibrator);

/* Gives the kernel the cost of a call between such sites, unless it has it. */
void calibrator_measure(struct calibrator *calibrator, enum entry_kind entry, enum exit_kind exit);

/* Whether the kernel's return trampoline is sure to get past a seccomp filter. */
bool calibrator_trampoline_is_harmless(struct calibrator *calibrator);
