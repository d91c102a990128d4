// SPDX-License-Identifier: BSD-2-Clause
#include "serve/station.h"

#include "clock.h"
#include "message.h"

/* Rows that have ended free their places only when they are read. */
#define LONGEST_UNREAD_NS (60 * PARSE_SECOND_NS)
#define FIRST_RETRY_NS PARSE_SECOND_NS
#define RETRY_NS (10 * PARSE_SECOND_NS)

int station_open(struct station *station)
{
	*station = (struct station){.read_ns = monotonic_ns(), .retry_ns = NEVER_NS};
	station->series = series_create();
	station->page = serve_page_create(&station->meters);
	return station->series && station->page ? 0 : complain_memory();
}

static void close_all(struct served_meters *meters, struct recipe *recipes)
{
	for (enum served kind = 0; kind < SERVED_KINDS; kind++) {
		ktally_close(meters->of[kind]);
		recipe_free(&recipes[kind]);
	}
}

void station_close(struct station *station)
{
	if (station->page)
		serve_page_free(station->page);
	if (station->series)
		series_destroy(station->series);
	close_all(&station->meters, station->recipes);
}

void change_free(struct change *change)
{
	close_all(&change->meters, change->recipes);
}

bool station_has_failed(const struct station *station, enum served kind)
{
	return station->recipes[kind].rows && !station->meters.of[kind];
}

/* The library does not say which formula it refuses, so this tries the first few of them. */
static size_t find_bad_formula(const struct serve_settings *settings, const char *message)
{
	struct serve_settings fewer = *settings;
	size_t good = 0;
	size_t bad = settings->request.metrics.count;

	while (bad - good > 1) {
		struct ktally_meter *meter;
		struct ktally_error error;

		fewer.request.metrics.count = good + (bad - good) / 2;
		if (served_open(&fewer, SERVED_COUNT, &meter, &error) &&
		    !strcmp(error.message, message))
			bad = fewer.request.metrics.count;
		else
			good = fewer.request.metrics.count;
		ktally_close(meter);
	}
	return bad;
}

static int refuse(const struct serve_settings *settings, enum served kind,
		  const struct ktally_error *error)
{
	if (settings->file.path && strstr(error->message, "--metric:") == error->message)
		config_blame_item(&settings->file, error->message, "metric",
				  find_bad_formula(settings, error->message));
	else
		config_blame(&settings->file, error->message, served_name(kind));
	return status_of_error(error);
}

int station_prepare(const struct station *station, const struct serve_settings *settings,
		    struct change *change)
{
	struct ktally_error error;

	*change = (struct change){0};
	for (enum served kind = 0; kind < SERVED_KINDS; kind++) {
		if (!recipe_write(&change->recipes[kind], settings, kind))
			return complain_memory();
		change->replaces[kind] =
			station_has_failed(station, kind) ||
			!recipe_is_same(&change->recipes[kind], &station->recipes[kind]);
		if (change->replaces[kind] && served_is_on(settings, kind) &&
		    served_open(settings, kind, &change->meters.of[kind], &error))
			return refuse(settings, kind, &error);
	}
	return 0;
}

static int64_t downtime_ns(const struct downtime *downtime)
{
	return downtime->past_ns + (downtime->since_ns ? monotonic_ns() - downtime->since_ns : 0);
}

static void set_down(struct station *station, enum served kind, bool down)
{
	struct downtime *downtime = &station->downtimes[kind];

	downtime->past_ns = downtime_ns(downtime);
	downtime->since_ns = down ? monotonic_ns() : 0;
}

void station_write_downtime(const struct station *station, FILE *page)
{
	fputs("# HELP ktally_down_seconds_total Time in which a reload or a failure kept a meter "
	      "from measuring.\n# TYPE ktally_down_seconds_total counter\n",
	      page);
	for (enum served kind = 0; kind < SERVED_KINDS; kind++)
		if (station->recipes[kind].rows)
			fprintf(page, "ktally_down_seconds_total{meter=\"%s\"} %.9f\n",
				served_name(kind),
				(double)downtime_ns(&station->downtimes[kind]) / PARSE_SECOND_NS);
}

static int add_interval(struct station *station, enum served kind, struct ktally_error *error)
{
	struct ktally_report *interval;
	int result = ktally_read(station->meters.of[kind], KTALLY_INTERVAL, &interval, error);

	if (result)
		return result;
	series_add(station->series, kind, interval, monotonic_ns());
	ktally_report_free(interval);
	return 0;
}

static void give_up(struct station *station, enum served kind, const struct ktally_error *error)
{
	say("the %s meter has failed, and will be opened again: %s", served_name(kind),
	    error->message);
	set_down(station, kind, true);
	ktally_close(station->meters.of[kind]);
	station->meters.of[kind] = NULL;
	series_replace_meter(station->series, kind, true, monotonic_ns());
	serve_page_restart(station->page);
	if (station->retry_ns == NEVER_NS)
		station->retry_ns = monotonic_ns() + FIRST_RETRY_NS;
}

/* The old one stops first, so that nothing is counted twice. Either may be NULL. */
static int hand_over(struct station *station, enum served kind, struct ktally_meter *from,
		     struct ktally_meter *to, struct ktally_error *error)
{
	int result;

	if (from && to)
		set_down(station, kind, true);
	if (from)
		ktally_disable(from, NULL);
	result = to ? ktally_enable(to, error) : 0;
	if (!result)
		set_down(station, kind, false);
	return result;
}

static void take_back(struct station *station, const struct change *change, enum served last)
{
	struct ktally_error error;

	for (enum served kind = 0; kind <= last; kind++) {
		if (change->replaces[kind] && hand_over(station, kind, change->meters.of[kind],
							station->meters.of[kind], &error))
			give_up(station, kind, &error);
		set_down(station, kind, station_has_failed(station, kind));
	}
}

static void replace(struct station *station, struct change *change, enum served kind)
{
	struct ktally_meter *old_meter = station->meters.of[kind];
	struct recipe old_recipe = station->recipes[kind];
	struct ktally_error error;

	if (old_meter && add_interval(station, kind, &error))
		say("the last counts of the old %s meter are lost: %s", served_name(kind),
		    error.message);
	if (old_recipe.rows)
		series_replace_meter(station->series, kind,
				     recipe_has_same_rows(&old_recipe, &change->recipes[kind]),
				     monotonic_ns());
	station->meters.of[kind] = change->meters.of[kind];
	station->recipes[kind] = change->recipes[kind];
	change->meters.of[kind] = old_meter;
	change->recipes[kind] = old_recipe;
	serve_page_restart(station->page);
}

int station_switch(struct station *station, const struct serve_settings *settings,
		   struct change *change)
{
	struct series_settings series = {.limit = settings->max_series,
					 .linger_ns = settings->linger_ns};
	struct ktally_error error;

	for (enum served kind = 0; kind < SERVED_KINDS; kind++)
		if (change->replaces[kind] && hand_over(station, kind, station->meters.of[kind],
							change->meters.of[kind], &error)) {
			take_back(station, change, kind);
			return refuse(settings, kind, &error);
		}
	for (enum served kind = 0; kind < SERVED_KINDS; kind++) {
		if (change->replaces[kind])
			replace(station, change, kind);
		series.on[kind] = served_is_on(settings, kind);
	}
	series_configure(station->series, &series);
	return 0;
}

void station_read(struct station *station)
{
	struct ktally_error error;

	for (enum served kind = 0; kind < SERVED_KINDS; kind++)
		if (station->meters.of[kind] && add_interval(station, kind, &error))
			give_up(station, kind, &error);
	station->read_ns = monotonic_ns();
	serve_page_tidy(station->page);
}

void station_poll(struct station *station, enum served kind)
{
	struct ktally_error error;

	if (!ktally_poll(station->meters.of[kind], &error))
		return;
	/* What it has counted may still be there. */
	add_interval(station, kind, NULL);
	give_up(station, kind, &error);
}

static void reopen(struct station *station, const struct serve_settings *settings, enum served kind)
{
	struct ktally_meter *meter;

	if (served_open(settings, kind, &meter, NULL) || ktally_enable(meter, NULL)) {
		ktally_close(meter);
		station->retry_ns = monotonic_ns() + RETRY_NS;
		return;
	}
	station->meters.of[kind] = meter;
	set_down(station, kind, false);
	serve_page_restart(station->page);
	say("the %s meter runs again", served_name(kind));
}

int64_t station_tend(struct station *station, const struct serve_settings *settings)
{
	int64_t now_ns = monotonic_ns();

	if (now_ns >= station->retry_ns) {
		station->retry_ns = NEVER_NS;
		for (enum served kind = 0; kind < SERVED_KINDS; kind++)
			if (station_has_failed(station, kind))
				reopen(station, settings, kind);
	}
	if (now_ns >= station->read_ns + LONGEST_UNREAD_NS)
		station_read(station);

	int64_t read_ns = station->read_ns + LONGEST_UNREAD_NS;

	return read_ns < station->retry_ns ? read_ns : station->retry_ns;
}
