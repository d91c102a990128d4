// SPDX-License-Identifier: BSD-2-Clause
/* One fault at a time, at the sites that tests/workloads/faulty/ finds in a good run. */
#include <bpf/bpf.h>
#include <stdio.h>

#include "base/text.h"
#include "faults.h"
#include "simulated.h"
#include "support/random.h"

SANDBOXED_SUITE(faults_sites);

#define LOG "/run/faulty.log"
#define SEED 11

struct sweep {
	const struct job *job;
	const char *good_log;
	const char *kept; /* what the fault carries from one trial to the next */
};

/* Returns NULL, or what is wrong. */
typedef const char *fault(struct sweep *sweep, const char *site, struct trial *trial);

static const char *preload(const char *variables)
{
	unlink(LOG);
	sandbox_write(LOG, "\n");
	return sandbox_text("env LD_PRELOAD=\"$(dirname \"$(command -v ktally)\")\"/workloads/"
			    "faulty.so FAULTY_LOG=" LOG " %s",
			    variables);
}

static bool was_hit(void)
{
	return strstr(sandbox_read(LOG), "\nhit ");
}

static const char *source_of(const char *site)
{
	return child_output("sh -c 'echo %s | tr , \" \" | xargs addr2line -fpsie \"$(command -v "
			    "ktally)\"'",
			    strchr(site, ',') ?: "0");
}

/* ---- The faults ---- */

/* Known: libdw asserts that a hash table could grow, and has no handler for that. */
static bool is_libdws_assertion(const char *site, const struct trial *trial, int status)
{
	return text_after(site, "libdw.") && status == -SIGABRT &&
	       strstr(trial->ktally->err.text, "resize_coordinator: Assertion `htab->table'");
}

/* Known: the blocks of a Dwarf that ran out of memory cannot be freed safely. */
static bool has_abandoned_dwarf(const char *site, const struct trial *trial)
{
	return text_after(site, "libdw.") &&
	       strstr(trial->ktally->out.text, ": libdw ran out of memory");
}

/* libmicrohttpd allows no return from its panic, so nothing is freed before the exit. */
static bool is_servers_panic(const char *site, const struct trial *trial, int status)
{
	return text_after(site, "epoll_ctl.") && status == REFUSED &&
	       strstr(trial->ktally->err.text, "the web server cannot go on");
}

static const char *leak(const struct sweep *sweep, const char *label)
{
	return figures_after(sandbox_read(LOG), label) > figures_after(sweep->good_log, label)
		       ? sandbox_text("it leaks %s", label + 1)
		       : NULL;
}

static const char *fail_call(struct sweep *sweep, const char *site, struct trial *trial)
{
	int status = trial_run(trial, sweep->job, preload(sandbox_text("FAULTY_SITE=%s", site)));
	const char *wrong;

	if (is_libdws_assertion(site, trial, status) || is_servers_panic(site, trial, status))
		return trial_leftover(trial);
	wrong = trial_dishonest(trial, status) ?: leak(sweep, "\ndescriptors ");
	if (!wrong && !has_abandoned_dwarf(site, trial))
		wrong = leak(sweep, "\nblocks ");
	for (const char **claim = (const char *[]){"no function matches", "no file to look",
						   "no running process", "not decode", NULL};
	     !wrong && *claim; claim++)
		if (strstr(trial->ktally->err.text, *claim))
			wrong = "it blames the target";
	return wrong ?: trial_leftover(trial);
}

static const char *at_site(const char *site, int number)
{
	return sandbox_text("FAULTY_SITE=%s FAULTY_SIGNAL=%d", site, number);
}

static const char *kill_ktally(struct sweep *sweep, const char *site, struct trial *trial)
{
	int status = trial_run(trial, sweep->job, preload(at_site(site, SIGKILL)));

	sweep->kept = sandbox_text("%s%s", sweep->kept, sandbox_read(LOG));
	if (was_hit() && status != -SIGKILL)
		return sandbox_text("it ended with %d", status);
	return trial_leftover(trial);
}

static const char *device_settings(void)
{
	return child_output("sh -c 'cd " SIMULATED_DEVICE
			    " && grep . mss0/enable mss0/count_clock mss0/event[0-3]'");
}

static const char *terminate_ktally(struct sweep *sweep, const char *site, struct trial *trial)
{
	const char *before = device_settings();
	int status = trial_run(trial, sweep->job, preload(at_site(site, SIGTERM)));

	if (status != 0 && status != -SIGTERM)
		return sandbox_text("it ended with %d", status);
	return strcmp(device_settings(), before) != 0 ? "the settings are not restored" : NULL;
}

/* Nothing was called, so the run must end by itself: with no calls, or with a message. */
static const char *kill_target(struct sweep *sweep, const char *site, struct trial *trial)
{
	const char *variables =
		sandbox_text("%s FAULTY_VICTIM=%d", at_site(site, SIGKILL), job_actor->pid);
	int status;

	*trial = trial_start(sweep->job, preload(variables));
	kill(job_actor->pid, SIGKILL);
	status = child_wait(trial->ktally);
	child_wait(job_actor);
	jobs_prepare(sweep->job);
	if (status != 0)
		return trial_dishonest(trial, status);
	return strstr(trial->ktally->out.text, "\"final\": true") ? NULL : "there is no report";
}

static void await_release(const char *descriptors, const char *label, int (*open_by_id)(__u32))
{
	for (const char *at = descriptors; (at = strstr(at, label)); at++) {
		__u32 id = (__u32)strtoul(at + strlen(label), NULL, 10);

		for (int turns = 0, object; (object = open_by_id(id)) >= 0;) {
			close(object);
			sandbox_retry(&turns, sandbox_text("%s %u to go", label, id));
		}
	}
}

/* ---- The sweep ---- */

/* `wanted` has the starts of names, each followed by a space, or is NULL for all. */
static bool is_wanted(const char *site, const char *wanted)
{
	for (const char *at = wanted; at && *at; at = strchr(at, ' ') + 1)
		if (strncmp(site, at, strcspn(at, " ")) == 0)
			return true;
	return !wanted;
}

/* Those that no earlier job of this test had. */
static size_t find_sites(const char *log, const char *wanted, const char ***sites)
{
	static const char *seen = "";
	size_t count = 0;

	for (const char *at = log; (at = strstr(at, "\nsite ")); at++) {
		const char *line = sandbox_text("%.*s", (int)strcspn(at + 1, "\n") + 2, at);
		const char *site = sandbox_text("%.*s", (int)strlen(line) - 7, line + 6);

		if (strstr(seen, line) || !is_wanted(site, wanted))
			continue;
		*array_push(*sites, count) = site;
	}
	seen = sandbox_text("%s%s", seen, log);
	return count;
}

static bool try_site(struct sweep *sweep, fault *cause, const char *site)
{
	struct trial trial;
	const char *wrong = cause(sweep, site, &trial);

	cr_expect(!wrong, "%s: %s, after a fault at %s\n%s%.600s", sweep->job->name, wrong, site,
		  source_of(site), trial.ktally->err.text);
	if (faults_in_full())
		printf("%s %s: %.400s\n", sweep->job->name, site, trial.ktally->err.text);
	return was_hit();
}

/* Returns what the fault has kept. */
static const char *sweep_job(const struct job *job, fault *cause, const char *wanted, size_t sample)
{
	struct sweep sweep = {.job = job, .kept = ""};
	const char **sites = NULL;
	uint64_t random = SEED;
	struct trial trial;
	size_t count, hits = 0;
	const char *wrong;
	bool whole;

	jobs_prepare(job);
	wrong = trial_inexact(&trial, trial_run(&trial, job, preload("")));
	cr_assert(!wrong, "%s: %s, without a fault:\n%s", job->name, wrong, trial.ktally->err.text);
	sweep.good_log = sandbox_read(LOG);
	count = find_sites(sweep.good_log, wanted, &sites);
	cr_assert_gt(count, 0);
	whole = faults_in_full() || sample >= count;
	for (size_t i = 0; i < (whole ? count : sample); i++)
		hits += try_site(&sweep, cause, sites[whole ? i : random_next(&random) % count]);
	if (faults_in_full())
		printf("swept %s: %zu of %zu sites were reached\n", job->name, hits, count);
	fflush(stdout);
	child_wait(job_actor);
	free(sites);
	return sweep.kept;
}

/* KTALLY_FAULTS is "all", or the names of some jobs. */
static bool is_chosen(const struct job *job)
{
	const char *names = getenv("KTALLY_FAULTS") ?: "all";

	return strcmp(names, "all") == 0 ||
	       strstr(sandbox_text(",%s,", names), sandbox_text(",%s,", job->name));
}

/* The calls after which the kernel may hold something new. */
#define CHANGING "bpf syscall ioctl fcntl flock fork fsopen fsconfig fsmount pwrite write "

Test(faults_sites, failed_call_gives_right_numbers_or_a_message)
{
	for (const struct job *job = jobs; job->name; job++)
		if (is_chosen(job))
			sweep_job(job, fail_call, NULL, 1);
}

/* libbpf goes on when its probe of a kind of map fails, and a short listing looks complete. */
Test(faults_sites, failures_that_look_like_answers_are_noticed)
{
	sweep_job(job_named("trace"), fail_call, "bpf.0. readdir ", SIZE_MAX);
}

Test(faults_sites, failed_allocations_of_libdw)
{
	sweep_job(job_named("profile"), fail_call, "libdw. ", SIZE_MAX);
}

Test(faults_sites, kill_leaves_nothing)
{
	const char *held = "";

	for (const struct job *job = jobs; job->name; job++)
		if (is_chosen(job) && (faults_in_full() || text_after(job->name, "funcs")))
			held = sandbox_text("%s%s", held, sweep_job(job, kill_ktally, CHANGING, 2));
	expect_contains(held, "fdinfo");
	await_release(held, "link_id:", bpf_link_get_fd_by_id);
	await_release(held, "prog_id:", bpf_prog_get_fd_by_id);
	await_release(held, "map_id:", bpf_map_get_fd_by_id);
}

Test(faults_sites, sigterm_restores_a_device)
{
	sweep_job(job_named("devices"), terminate_ktally, CHANGING, 3);
}

Test(faults_sites, target_that_exits_during_attach_ends_the_run)
{
	for (const struct job *job = jobs; job->name; job++)
		if (job->target == ON_PROCESS && is_chosen(job))
			sweep_job(job, kill_target, CHANGING "open read stat ", 1);
}
