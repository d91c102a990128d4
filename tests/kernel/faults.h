/* SPDX-License-Identifier: BSD-2-Clause */
/* Runs of each measuring verb whose right answer is known, and what may be said of them. */
#pragma once

#include "harness.h"

#define REFUSED 125 /* the exit status */

#define JOB_CALLS 1000

enum job_target {
	ON_COMMAND,
	ON_PROCESS, /* `words` end with -p */
	ON_CGROUP,
	ON_DEVICE,
};

struct job {
	const char *name;
	const char *words;
	enum job_target target;
	int status;	    /* of a good run */
	const char *row;    /* a filter; for serve, a metric */
	const char *column; /* which sums to JOB_CALLS; for serve, a label */
};

/* A run under way. */
struct trial {
	const struct job *job;
	struct child *ktally;
	const char *address; /* of serve */
	const char *page;
	bool measuring;
};

/* The last has no name. */
extern const struct job jobs[];
/* The actor that jobs without a command measure. jobs_prepare() starts a new one. */
extern struct child *job_actor;

/* Whether to try everything, as `make faults` does, or a sample. */
bool faults_in_full(void);

const struct job *job_named(const char *name);
void jobs_prepare(const struct job *job);

/* `prefix` is a command that ends by executing its arguments. Returns once it measures or ends. */
struct trial trial_start(const struct job *job, const char *prefix);
/* Ends a run after the actor has done its work, and returns the status. */
int trial_stop(struct trial *trial);
/* All of that, with the work between. */
int trial_run(struct trial *trial, const struct job *job, const char *prefix);

/* These return NULL, or what is wrong. */
const char *trial_inexact(const struct trial *trial, int status);
/* It must be exact, admit that it is not, or fail with a message. */
const char *trial_dishonest(const struct trial *trial, int status);
/* The actor runs, its code is as it was, and there is no new mount, lease or process. */
const char *trial_leftover(const struct trial *trial);
