// SPDX-License-Identifier: BSD-2-Clause
#include "faults.h"

#include <fcntl.h>
#include <math.h>

#include "base/text.h"
#include "served.h"
#include "simulated.h"

#define JSON " --format json "
#define WORK "repeat 1000 { calls 1 }"
#define SERVING "; serving "

const struct job jobs[] = {
	{"count", "count" JSON "-e " CALLS " --by process -- actor " WORK, ON_COMMAND, 0,
	 "comm=actor", CALLS},
	{"count_cgroup", "count" JSON "-e " CALLS " -g FAULTS --waits -I 1s --cgroup $CG/web",
	 ON_CGROUP, 0, "target=$CG/web", CALLS},
	{"syscalls", "syscalls" JSON "--hist --off-cpu --calls --only getppid -p", ON_PROCESS, 0,
	 "syscall=getppid", "calls"},
	{"funcs", "funcs" JSON "fn_leaf -- subject-pie leaf 1000", ON_COMMAND, 7,
	 "function=fn_leaf", "calls"},
	{"funcs_process", "funcs" JSON "step_calls -p", ON_PROCESS, 0, "function=step_calls",
	 "calls"},
	{"trace", "trace" JSON CALLS " --cgroup $CG/web", ON_CGROUP, 0, "tracepoint=" CALLS,
	 "records"},
	{"profile", "profile" JSON "-e " CALLS " --period 1 -p", ON_PROCESS, 0, "*", "samples"},
	{"serve", "serve --listen 127.0.0.1:0 --syscalls --only getppid --cgroup $CG/web",
	 ON_CGROUP, 0, "ktally_syscall_duration_seconds_count", "syscall=\"getppid\""},
	{"devices", "devices" JSON "--sysfs " SIMULATED_SYSFS " dram_read -d 0.1", ON_DEVICE, 0,
	 "block=mss0", "dram_read_bw"},
	{0},
};

struct child *job_actor;

static const char *mounts, *processes, *code;

bool faults_in_full(void)
{
	return getenv("KTALLY_FAULTS");
}

const struct job *job_named(const char *name)
{
	const struct job *job = jobs;

	while (strcmp(job->name, name) != 0)
		job++;
	return job;
}

/* A digest of the actor's first executable mapping, as it is in memory. */
static const char *read_code(void)
{
	const char *maps = sandbox_read("/proc/%d/maps", job_actor->pid);
	const char *line = strstr(maps, " r-xp ");
	int memory = open(sandbox_text("/proc/%d/mem", job_actor->pid), O_RDONLY | O_CLOEXEC);
	uint64_t words[512], digest = 0;
	char *dash;

	cr_assert(line && memory >= 0, "the actor has ended");
	while (line > maps && line[-1] != '\n')
		line--;
	for (off_t at = strtol(line, &dash, 16); at < strtol(dash + 1, NULL, 16);
	     at += sizeof(words)) {
		cr_assert(pread(memory, words, sizeof(words), at) == sizeof(words));
		for (size_t i = 0; i < ARRAY_SIZE(words); i++)
			digest = digest * 1000003 + words[i];
	}
	close(memory);
	return sandbox_text("%" PRIx64, digest);
}

static const char *read_processes(void)
{
	return sandbox_read("%s/" CHILD_CGROUP "/cgroup.procs", sandbox.directory);
}

void jobs_prepare(const struct job *job)
{
	/* Copies, since a probe on a file shows in all of its processes, and others may set one. */
	if (access("bin", F_OK) != 0) {
		sandbox_mkdir("bin");
		child_output("cp \"$(command -v actor)\" \"$(command -v subject-pie)\" bin");
		setenv("PATH", sandbox_text("/run/bin:%s", getenv("PATH")), 1);
	}
	if (job->target == ON_DEVICE && access(SIMULATED_DEVICE, F_OK) != 0)
		simulated_start("llt=1 mss=1");
	job_actor = actor_start("join %s", sandbox_cgroup("web"));
	mounts = sandbox_read("/proc/self/mountinfo");
	processes = read_processes();
	code = read_code();
}

struct trial trial_start(const struct job *job, const char *prefix)
{
	struct trial trial = {.job = job};
	const char *line;

	trial.ktally =
		child_start("%s ktally %s %s", prefix, job->words,
			    job->target == ON_PROCESS ? sandbox_text("%d", job_actor->pid) : "");
	while (!trial.measuring && (line = child_line(trial.ktally, &trial.ktally->err))) {
		trial.measuring = text_after(line, MEASURING);
		if (trial.measuring && strstr(line, SERVING))
			trial.address = strstr(line, SERVING) + strlen(SERVING);
	}
	return trial;
}

static bool is_on_actor(const struct job *job)
{
	return job->target == ON_PROCESS || job->target == ON_CGROUP;
}

/* A scrape may fail, and then the next one must tell the truth. */
static const char *scrape(const char *address)
{
	for (int attempt = 0; attempt < 2; attempt++) {
		struct child *curl = child_start("curl -sf --noproxy '*' -m 10 %smetrics", address);

		if (child_wait(curl) == 0)
			return curl->out.text;
	}
	return NULL;
}

int trial_stop(struct trial *trial)
{
	if (trial->address)
		trial->page = scrape(trial->address);
	if (trial->measuring && is_on_actor(trial->job))
		kill(trial->ktally->pid, SIGINT);
	return child_wait(trial->ktally);
}

int trial_run(struct trial *trial, const struct job *job, const char *prefix)
{
	*trial = trial_start(job, prefix);
	if (trial->measuring && is_on_actor(job))
		actor_do(job_actor, WORK);
	return trial_stop(trial);
}

static json_object *final_report(const struct trial *trial)
{
	const char *text = trial->ktally->out.text;
	const char *line = strstr(text, "\"final\": true");

	while (line && line > text && line[-1] != '\n')
		line--;
	return line ? json_tokener_parse(line) : NULL;
}

static const char *inexact_report(const struct job *job, json_object *report)
{
	double rate = events_per_second(MSS, 0, 1) * 64;
	json_object *row;
	int64_t sum;

	if (!report)
		return "there is no final report";
	if (!printed_count(report, "%s", job->row))
		return "the row is missing";
	row = printed_count(report, "%s", job->row) == 1 ? printed_row(report, "%s", job->row)
							 : printed_row_at(report, 0);
	if (printed_is_null(row, job->column))
		return "the value is null";
	/* On a busy machine a late read weighs much in so short a run. */
	if (job->target == ON_DEVICE)
		return fabs(log(printed_real(row, job->column) / rate)) < 1 ? NULL : "a wrong rate";
	sum = printed_sum(report, job->column, "%s", job->row);
	return sum == JOB_CALLS ? NULL : sandbox_text("it counted %" PRId64, sum);
}

const char *trial_inexact(const struct trial *trial, int status)
{
	const struct job *job = trial->job;
	double sum;

	if (status != job->status)
		return sandbox_text("it ended with %d", status);
	if (!trial->address)
		return inexact_report(job, final_report(trial));
	if (!trial->page)
		return "it does not answer";
	sum = served_sum(trial->page, job->row, "%s", job->column);
	return sum == JOB_CALLS ? NULL : sandbox_text("it serves %g", sum);
}

static bool has_complained(const struct trial *trial)
{
	for (const char *at = trial->ktally->err.text; (at = strstr(at, "ktally: ")); at++)
		if (!text_after(at, MEASURING))
			return true;
	return false;
}

static bool admits_a_gap(const struct trial *trial)
{
	json_object *report = final_report(trial);

	if (trial->address)
		return has_complained(trial) ||
		       (trial->page &&
			served_sum(trial->page, "ktally_lost_total", ANY_LABELS) > 0);
	return report &&
	       (json_object_object_length(printed_member(report, "lost")) ||
		json_object_object_get(printed_member(report, "unmeasured"), trial->job->column));
}

const char *trial_dishonest(const struct trial *trial, int status)
{
	if (status == 2 || (status >= REFUSED && status <= 127))
		return has_complained(trial) ? NULL : "it failed without a word";
	if (status == trial->job->status && admits_a_gap(trial))
		return NULL;
	return trial_inexact(trial, status);
}

const char *trial_leftover(const struct trial *trial)
{
	actor_do(job_actor, "calls 1");
	/* Probes and orphans end in the background. */
	for (int turns = 0; strcmp(read_code(), code) != 0;)
		sandbox_retry(&turns, "the probes to go");
	for (int turns = 0; strlen(read_processes()) > strlen(processes);)
		sandbox_retry(&turns, "the command to go");
	if (strcmp(sandbox_read("/proc/self/mountinfo"), mounts) != 0)
		return "the mounts have changed";
	if (strstr(sandbox_read("/proc/locks"), sandbox_text(" %d ", trial->ktally->pid)))
		return "a lease or lock is left";
	return NULL;
}
