// SPDX-License-Identifier: BSD-2-Clause
#include "serve/server.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "clock.h"
#include "message.h"
#include "output.h"
#include "serve/notify.h"
#include "serve/own_cost.h"
#include "serve/station.h"
#include "tether.h"

#define OWN_ROUTES 2
#define PREFIX "ktally: "

struct server {
	const struct settings_source *source;
	struct serve_settings *settings;
	struct station station;
	struct own_state own;
	struct http_server *http;
	struct http_route routes[OWN_ROUTES + SERVE_PAGE_MAX_ROUTES];
	size_t route_count;
	int signals;
	bool stopping;
};

static void write_metrics(void *context, const struct http_request *request, FILE *body)
{
	struct server *server = context;
	int64_t start_ns = monotonic_ns();

	/* Nobody would see the last counts of what has ended. */
	if (http_is_head(request))
		return;
	station_read(&server->station);
	series_write(server->station.series, body);
	station_write_downtime(&server->station, body);
	own_cost_write(&server->own, body);
	if (!fflush(body) && !ferror(body))
		series_scraped(server->station.series, monotonic_ns());
	server->own.last_scrape_ns = monotonic_ns() - start_ns;
}

/* Anyone may ask, so the reasons go to stderr alone. */
static void write_health(void *context, const struct http_request *request, FILE *body)
{
	const struct server *server = context;
	bool well = true;

	for (enum served kind = 0; kind < SERVED_KINDS; kind++)
		if (station_has_failed(&server->station, kind)) {
			fprintf(body, "the %s meter has failed\n", served_name(kind));
			well = false;
		}
	if (well)
		fputs("ok\n", body);
	else
		http_set_status(request, 503);
}

static int open_station(struct server *server)
{
	int status = station_open(&server->station);

	if (status)
		return status;
	server->routes[0] = (struct http_route){
		.path = "/metrics",
		.content_type = "text/plain; version=0.0.4; charset=utf-8",
		.write = write_metrics,
		.shared = true,
	};
	server->routes[1] = (struct http_route){
		.path = "/healthz",
		.content_type = "text/plain; charset=utf-8",
		.write = write_health,
		.open = true,
	};
	server->route_count =
		OWN_ROUTES + serve_page_routes(server->station.page, server->routes + OWN_ROUTES);
	return 0;
}

static void blame_line(void *context, const char *line)
{
	const struct serve_settings *settings = context;

	say_divert(NULL, NULL);
	config_blame(&settings->file, line + strlen(PREFIX), NULL);
	say_divert(blame_line, context);
}

/* Starts or goes on listening as the settings say; with `only_check`, leaves all as it is. */
static int listen_as(struct server *server, struct serve_settings *settings, bool only_check)
{
	const struct http_options options = {
		.listen = settings->listen,
		.access = {settings->hosts.items, settings->hosts.count, settings->token_file,
			   settings->tls_cert, settings->tls_key},
		.routes = server->routes,
		.route_count = server->route_count,
		.context = server,
	};
	int status;

	say_divert(blame_line, settings);
	if (only_check)
		status = http_check(&options);
	else if (server->http)
		status = http_reload(server->http, &options);
	else
		status = http_open(&server->http, &options);
	say_divert(NULL, NULL);
	return status;
}

static bool any_has_note(struct ktally_report *const *reports, size_t count, const char *note)
{
	const char *other;

	for (size_t i = 0; i < count; i++)
		for (size_t j = 0; (other = ktally_report_note(reports[i], j)); j++)
			if (!strcmp(other, note))
				return true;
	return false;
}

/* From totals, so that the first scrape still gets the whole first interval. */
static void say_caveats(const struct served_meters *meters)
{
	struct ktally_report *reports[SERVED_KINDS];
	const char *note;
	size_t count = 0;

	for (enum served kind = 0; kind < SERVED_KINDS; kind++) {
		if (!meters->of[kind] ||
		    ktally_read(meters->of[kind], KTALLY_TOTAL, &reports[count], NULL))
			continue;
		output_say_unmeasured(reports[count], "is");
		/* The meters share a target, and so the notes on it. */
		for (size_t i = 0; (note = ktally_report_note(reports[count], i)); i++)
			if (!any_has_note(reports, count, note))
				say("note: %s", note);
		count++;
	}
	while (count)
		ktally_report_free(reports[--count]);
}

static void announce(const struct server *server, const char *lead)
{
	char line[2048] = "";

	say_caveats(&server->station.meters);
	for (enum served kind = 0; kind < SERVED_KINDS; kind++) {
		struct ktally_meter *meter = server->station.meters.of[kind];

		if (!meter)
			continue;
		snprintf(line + strlen(line), sizeof(line) - strlen(line), "%.400s; ",
			 ktally_describe(meter));
	}
	if (!server->settings->request.quiet)
		say("%smeasuring %sserving %s", lead, line, http_url(server->http));
}

static int switch_to(struct server *server, struct serve_settings *settings)
{
	struct change change;
	int status = station_prepare(&server->station, settings, &change);

	if (!status)
		status = listen_as(server, settings, false);
	if (!status) {
		status = station_switch(&server->station, settings, &change);
		if (status && server->settings)
			listen_as(server, server->settings, false);
	}
	change_free(&change);
	return status;
}

/* At the start and at each SIGHUP. After a failure, all is as it was. */
static int take_settings(struct server *server)
{
	struct serve_settings *settings;
	int status = settings_load(server->source, &settings);

	if (!status)
		status = switch_to(server, settings);
	server->own.reload_failed = status != 0;
	if (status) {
		settings_free(settings);
		return status;
	}
	settings_free(server->settings);
	server->settings = settings;
	server->own.reloaded_ns = wall_clock_ns();
	return 0;
}

static void reload(struct server *server)
{
	notify_reloading();
	if (take_settings(server))
		say("not reloaded; the old settings stay");
	else
		announce(server, "reloaded; ");
	notify_ready();
}

/* Before all else, so that a SIGHUP during a slow start is a reload and not the end. */
static int catch_signals(struct server *server)
{
	sigset_t caught;

	sigemptyset(&caught);
	sigaddset(&caught, SIGINT);
	sigaddset(&caught, SIGTERM);
	sigaddset(&caught, SIGHUP);
	sigaddset(&caught, SIGQUIT);
	sigaddset(&caught, SIGCHLD);
	sigprocmask(SIG_BLOCK, &caught, NULL);
	/* The reader of our messages may leave. */
	signal(SIGPIPE, SIG_IGN);
	server->signals = signalfd(-1, &caught, SFD_NONBLOCK | SFD_CLOEXEC);
	if (server->signals < 0)
		return complain(STATUS_FAILED, "cannot wait for signals: %s", strerror(errno));
	return 0;
}

static void take_signals(struct server *server)
{
	struct signalfd_siginfo caught;
	bool hung_up = false;

	while (read(server->signals, &caught, sizeof(caught)) == sizeof(caught)) {
		hung_up |= caught.ssi_signo == SIGHUP;
		server->stopping |= caught.ssi_signo != SIGHUP && caught.ssi_signo != SIGCHLD;
	}
	/* Orphans come to the first process of a container unasked. */
	tether_reap_orphans(0);
	if (hung_up && !server->stopping)
		reload(server);
}

static int64_t earlier(int64_t one_ns, int64_t other_ns)
{
	return one_ns < other_ns ? one_ns : other_ns;
}

/* Waits, and attends to meters and signals. Returns whether the web server has work. */
static bool wait_until(struct server *server, int64_t deadline_ns)
{
	enum {
		SIGNALS = SERVED_KINDS,
		HTTP,
		WATCHED
	};
	struct pollfd fds[WATCHED] = {[SIGNALS] = {.fd = server->signals, .events = POLLIN},
				      [HTTP] = {.fd = http_fd(server->http), .events = POLLIN}};
	struct ktally_meter *const *meters = server->station.meters.of;
	int64_t left_ns = deadline_ns - earlier(monotonic_ns(), deadline_ns);
	const struct timespec timeout = {left_ns / PARSE_SECOND_NS, left_ns % PARSE_SECOND_NS};

	for (enum served kind = 0; kind < SERVED_KINDS; kind++)
		fds[kind] = (struct pollfd){.fd = meters[kind] ? ktally_fd(meters[kind]) : -1,
					    .events = POLLIN};
	ppoll(fds, WATCHED, &timeout, NULL);
	for (enum served kind = 0; kind < SERVED_KINDS; kind++)
		if (fds[kind].revents)
			station_poll(&server->station, kind);
	if (fds[SIGNALS].revents)
		take_signals(server);
	return fds[HTTP].revents || fds[SIGNALS].revents;
}

static void serve(struct server *server)
{
	int64_t duration_ns = server->settings->request.duration_ns;
	int64_t end_ns = duration_ns ? monotonic_ns() + duration_ns : NEVER_NS;
	int64_t http_ns = 0;

	while (!server->stopping && monotonic_ns() < end_ns) {
		int64_t tend_ns = station_tend(&server->station, server->settings);

		if (wait_until(server, earlier(earlier(tend_ns, http_ns), end_ns)) ||
		    monotonic_ns() >= http_ns) {
			int wait_ms = http_run(server->http);

			http_ns = wait_ms < 0 ? NEVER_NS
					      : monotonic_ns() + wait_ms * PARSE_MILLISECOND_NS;
		}
	}
}

int server_run(const struct settings_source *source)
{
	struct server server = {.source = source, .own.started_ns = wall_clock_ns()};
	int status = catch_signals(&server);

	if (status)
		return status;
	status = open_station(&server);
	if (!status)
		status = take_settings(&server);
	if (!status) {
		announce(&server, "");
		notify_ready();
		serve(&server);
		notify_stopping();
	}
	http_close(server.http);
	station_close(&server.station);
	settings_free(server.settings);
	close(server.signals);
	return status;
}

int server_check(const struct settings_source *source)
{
	struct server server = {0};
	struct change change = {0};
	int status = settings_load(source, &server.settings);

	if (!status)
		status = listen_as(&server, server.settings, true);
	if (!status)
		status = station_prepare(&server.station, server.settings, &change);
	if (!status && !server.settings->request.quiet)
		say("the settings are good");
	change_free(&change);
	settings_free(server.settings);
	return status;
}
