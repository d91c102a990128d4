// SPDX-License-Identifier: BSD-2-Clause
#include "scope/hosts.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"
#include "clock.h"
#include "message.h"
#include "scope/ssh.h"

#define MAX_HOSTS 256
#define READ_BYTES 65536
#define LONGEST_REPORT ((size_t)256 << 20)
#define LONGEST_LINE 4096
#define PARTING_NS (10 * PARSE_SECOND_NS)
/* Up to this, a difference is the network's delay rather than the clock's. */
#define SAME_CLOCK_NS (PARSE_SECOND_NS / 2)
#define SSH_FAILED 255
#define REPORT_START "{\"schema\""
#define RECORD_START REPORT_START ": 1, \"kind\": \"record\""

/* Standard output or error of one host, on its way to becoming lines. */
struct channel {
	struct host *host;
	int fd; /* -1 after its end */
	struct buffer text;
};

struct host {
	const char *name;
	struct ssh ssh;
	struct channel output;
	struct channel errors;
	bool has_reported;
	bool has_finished; /* its final report has come */
	int64_t shift_ns;
	char last_words[200];
};

struct hosts {
	struct hosts_options options;
	char *names;
	struct host items[MAX_HOSTS];
	size_t count;
	size_t running;
	int epoll_fd;
	int report_fd; /* the library reads reports from a descriptor */
	int status;
};

static int parse_report(struct hosts *hosts, const char *line, struct ktally_report **report,
			struct ktally_error *error)
{
	ssize_t size = (ssize_t)strlen(line);
	struct ktally_file *file = NULL;
	int err;

	if (ftruncate(hosts->report_fd, 0) || pwrite(hosts->report_fd, line, size, 0) != size ||
	    lseek(hosts->report_fd, 0, SEEK_SET)) {
		snprintf(error->message, sizeof(error->message), "out of memory");
		return -ENOMEM;
	}
	err = ktally_file_open(hosts->report_fd, NULL, &file, error);
	err = err ?: ktally_file_read(file, report, error);
	ktally_file_close(file);
	return err;
}

static void learn_clock(struct host *host, const struct ktally_report *report)
{
	int64_t behind_ns = wall_clock_ns() - ktally_report_end_ns(report);

	host->shift_ns = llabs(behind_ns) > SAME_CLOCK_NS ? behind_ns : 0;
	host->has_reported = true;
}

static void take_words(struct hosts *hosts, struct host *host, const char *line)
{
	if (line[0])
		snprintf(host->last_words, sizeof(host->last_words), "%.*s",
			 (int)strcspn(line, "\r"), line);
	hosts->options.take_line(hosts->options.context, host->name, line);
}

static int take_line(struct hosts *hosts, struct channel *channel, const char *line)
{
	struct host *host = channel->host;
	/* A login script may have printed something first. */
	const char *start = channel == &host->output ? strstr(line, REPORT_START) : NULL;
	struct ktally_report *report = NULL;
	struct ktally_error error = {0};
	int status;

	if (start && !strncmp(start, RECORD_START, strlen(RECORD_START)))
		return 0;
	if (!start || parse_report(hosts, start, &report, &error) || !report) {
		take_words(hosts, host, start ? error.message : line);
		return 0;
	}
	if (!host->has_reported)
		learn_clock(host, report);
	host->has_finished = ktally_report_is_final(report);
	status = hosts->options.take_report(hosts->options.context, host->name, report,
					    host->shift_ns);
	ktally_report_free(report);
	return status;
}

/* The last `fresh` bytes have just come. At the end, or past the limit, the rest is a line too. */
static int take_lines(struct hosts *hosts, struct channel *channel, size_t fresh)
{
	size_t limit = channel == &channel->host->output ? LONGEST_REPORT : LONGEST_LINE;
	char *line = channel->text.bytes, *end = line + channel->text.length, *from = end - fresh,
	     *feed;
	int status = 0;

	*end = '\0';
	while (!status && (feed = memchr(from, '\n', (size_t)(end - from)))) {
		*feed = '\0';
		/* ssh ends its own messages with CRLF. */
		if (feed > line && feed[-1] == '\r')
			feed[-1] = '\0';
		status = take_line(hosts, channel, line);
		line = from = feed + 1;
	}
	if (!status && line < end && (!fresh || (size_t)(end - line) > limit)) {
		status = take_line(hosts, channel, line);
		line = end;
	}
	channel->text.length = (size_t)(end - line);
	if (line != channel->text.bytes)
		memmove(channel->text.bytes, line, channel->text.length);
	return status;
}

static void close_input(struct host *host)
{
	if (host->ssh.input >= 0)
		close(host->ssh.input);
	host->ssh.input = -1;
}

/* It was ktally that did not find or could not run the command, not the login shell. */
static bool command_did_not_start(const struct host *host, int status)
{
	return (status == STATUS_NOT_FOUND || status == STATUS_CANNOT_RUN) &&
	       !strncmp(host->last_words, "ktally: ", 8);
}

static void describe_loss(const struct host *host, int status, char *problem, size_t size)
{
	const char *words = host->last_words;
	bool no_ktally = status == STATUS_NOT_FOUND && !command_did_not_start(host, status);

	if (host->has_reported || !words[0])
		snprintf(problem, size, "it ended without its final report%s%s",
			 words[0] ? "; its last line was: " : "", words);
	else
		snprintf(problem, size, "%s%s", words,
			 no_ktally ? "; install ktally there, or name it with --remote-ktally"
				   : "");
}

static void bury(struct hosts *hosts, struct host *host)
{
	char problem[sizeof(host->last_words) + 100];
	int result = 0, status;

	close_input(host);
	while (waitpid(host->ssh.pid, &result, 0) < 0 && errno == EINTR)
		continue;
	host->ssh.pid = 0;
	hosts->running--;
	status = WIFEXITED(result) ? WEXITSTATUS(result) : SSH_FAILED;
	if (!host->has_finished) {
		describe_loss(host, status, problem, sizeof(problem));
		hosts->options.take_state(hosts->options.context, host->name, problem);
		if (status != STATUS_USAGE && !command_did_not_start(host, status))
			status = STATUS_FAILED;
	}
	hosts->status = hosts->status ?: status;
}

static void close_channel(struct hosts *hosts, struct channel *channel)
{
	struct host *host = channel->host;

	if (channel->fd < 0)
		return;
	epoll_ctl(hosts->epoll_fd, EPOLL_CTL_DEL, channel->fd, NULL);
	close(channel->fd);
	free(channel->text.bytes);
	*channel = (struct channel){.host = host, .fd = -1};
	if (host->output.fd < 0 && host->errors.fd < 0)
		bury(hosts, host);
}

static int read_channel(struct hosts *hosts, struct channel *channel)
{
	ssize_t got;
	int status;

	if (!buffer_reserve(&channel->text, READ_BYTES + 1))
		return complain_memory();
	got = read(channel->fd, channel->text.bytes + channel->text.length, READ_BYTES);
	if (got < 0 && (errno == EAGAIN || errno == EINTR))
		return 0;
	channel->text.length += got > 0 ? (size_t)got : 0;
	status = take_lines(hosts, channel, got > 0 ? (size_t)got : 0);
	if (got <= 0)
		close_channel(hosts, channel);
	return status;
}

int hosts_poll(struct hosts *hosts)
{
	struct epoll_event events[64];
	int count = epoll_wait(hosts->epoll_fd, events, sizeof(events) / sizeof(events[0]), 0);
	int status = 0;

	for (int i = 0; !status && i < count; i++)
		status = read_channel(hosts, events[i].data.ptr);
	return status;
}

static int add_name(struct hosts *hosts, const char *name)
{
	for (const char *at = name; *at; at++)
		if (name[0] == '-' || (unsigned char)*at < ' ' || strchr("'\"`$\\;&|<>(){}", *at))
			return complain(
				STATUS_USAGE,
				"bad --host \"%.200s\": expected a name as ssh takes it, such "
				"as node1 or root@node1; its options go in --ssh",
				name);
	for (size_t i = 0; i < hosts->count; i++)
		if (!strcmp(hosts->items[i].name, name))
			return 0;
	if (hosts->count == MAX_HOSTS)
		return complain(STATUS_USAGE, "--host takes at most %d hosts", MAX_HOSTS);
	hosts->items[hosts->count++].name = name;
	return 0;
}

static int take_names(struct hosts *hosts)
{
	static const char separators[] = ", \t\r\n";
	int status = 0;
	char *rest;

	for (char *name = strtok_r(hosts->names, separators, &rest); name && !status;
	     name = strtok_r(NULL, separators, &rest))
		status = add_name(hosts, name);
	if (!status && !hosts->count)
		return complain(STATUS_USAGE, "--host needs names, as in --host node1,node2");
	return status;
}

static int start_host(struct hosts *hosts, struct host *host)
{
	struct epoll_event output = {EPOLLIN, {&host->output}}, errors = {EPOLLIN, {&host->errors}};
	int status = ssh_start(&host->ssh, &hosts->options, host->name);

	if (status)
		return status;
	host->output = (struct channel){.host = host, .fd = host->ssh.output};
	host->errors = (struct channel){.host = host, .fd = host->ssh.errors};
	hosts->running++;
	hosts->options.take_state(hosts->options.context, host->name, NULL);
	if (epoll_ctl(hosts->epoll_fd, EPOLL_CTL_ADD, host->output.fd, &output) ||
	    epoll_ctl(hosts->epoll_fd, EPOLL_CTL_ADD, host->errors.fd, &errors))
		return complain(STATUS_FAILED, "cannot wait for ssh: %s", strerror(errno));
	return 0;
}

int hosts_open(struct hosts **out, const struct hosts_options *options)
{
	struct hosts *hosts = calloc(1, sizeof(*hosts));
	int status;

	*out = NULL;
	if (!hosts)
		return complain_memory();
	hosts->options = *options;
	hosts->names = strdup(options->names);
	hosts->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	hosts->report_fd = memfd_create("report", MFD_CLOEXEC);
	if (!hosts->names || hosts->epoll_fd < 0 || hosts->report_fd < 0)
		status = complain(STATUS_FAILED, "cannot prepare for ssh: %s", strerror(errno));
	else
		status = take_names(hosts);
	for (size_t i = 0; !status && i < hosts->count; i++)
		status = start_host(hosts, &hosts->items[i]);
	if (status)
		hosts_close(hosts);
	else
		*out = hosts;
	return status;
}

int hosts_fd(const struct hosts *hosts)
{
	return hosts->epoll_fd;
}

bool hosts_have_ended(const struct hosts *hosts)
{
	return !hosts->running;
}

static void await_partings(struct hosts *hosts)
{
	int64_t until_ns = monotonic_ns() + PARTING_NS, left_ns;
	struct pollfd ready = {hosts->epoll_fd, POLLIN, 0};

	while (hosts->running && (left_ns = until_ns - monotonic_ns()) > 0) {
		poll(&ready, 1, (int)(left_ns / PARSE_MILLISECOND_NS) + 1);
		if (hosts_poll(hosts))
			return;
	}
}

int hosts_close(struct hosts *hosts)
{
	int status;

	if (!hosts)
		return 0;
	for (size_t i = 0; i < hosts->count; i++)
		if (hosts->items[i].ssh.pid)
			close_input(&hosts->items[i]);
	await_partings(hosts);
	for (struct host *host = hosts->items; host < hosts->items + hosts->count; host++) {
		if (!host->ssh.pid)
			continue;
		kill(-host->ssh.pid, SIGKILL);
		snprintf(host->last_words, sizeof(host->last_words),
			 "it did not answer at the end");
		close_channel(hosts, &host->output);
		close_channel(hosts, &host->errors);
	}
	status = hosts->status;
	close(hosts->epoll_fd);
	close(hosts->report_fd);
	free(hosts->names);
	free(hosts);
	return status;
}
