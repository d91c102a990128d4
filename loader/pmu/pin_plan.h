/* SPDX-License-Identifier: BSD-2-Clause */
/* Whose turn it is: which slot of a CPU list each new thread and process gets. */
#pragma once

#include "base/dict.h"

struct pin_plan {
	int slot_count;
	int *loads; /* per slot: the live processes that began there */
	struct dict processes;
};

/* The first process has slot 0. Returns 0 or -ENOMEM; free the plan either way. */
int pin_plan_init(struct pin_plan *plan, int slot_count, int pid);
/* A new task of process `pid`, made by process `parent`. Returns its slot, or a negative errno. */
int pin_plan_add(struct pin_plan *plan, int pid, int parent);
/* One task of that process has ended. */
void pin_plan_remove(struct pin_plan *plan, int pid);
void pin_plan_free(struct pin_plan *plan);
