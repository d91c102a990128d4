/* SPDX-License-Identifier: BSD-2-Clause */
/* Keeps the meters running, through reloads and failures, and their counts flowing to the series.
 */
#pragma once

#include "serve/opening.h"
#include "serve/page.h"
#include "serve/series.h"

/* The time in which a meter should have run, and did not. */
struct downtime {
	int64_t past_ns;
	int64_t since_ns; /* monotonic; 0 while it runs, or is not wanted */
};

struct station {
	struct served_meters meters;
	struct recipe recipes[SERVED_KINDS];
	struct downtime downtimes[SERVED_KINDS];
	struct series *series;
	struct serve_page *page;
	int64_t read_ns;  /* of the last reading; monotonic, like the next */
	int64_t retry_ns; /* when to reopen the meters that have failed */
};

/* The meters that new settings need, open but not yet enabled. */
struct change {
	struct served_meters meters;
	struct recipe recipes[SERVED_KINDS];
	bool replaces[SERVED_KINDS];
};

/* Those that return an int complain, and return a status. */
int station_open(struct station *station);
void station_close(struct station *station);

/* Leaves the station as it is. Free the change even after a failure. */
int station_prepare(const struct station *station, const struct serve_settings *settings,
		    struct change *change);
/* All or nothing. The change is left with the meters that were replaced. */
int station_switch(struct station *station, const struct serve_settings *settings,
		   struct change *change);
void change_free(struct change *change);

/* Adds an interval of each meter to the series. */
void station_read(struct station *station);
/* For when that meter's descriptor is readable. */
void station_poll(struct station *station, enum served kind);
/* Does what is due, and returns when to call it again. */
int64_t station_tend(struct station *station, const struct serve_settings *settings);
/* Whether that meter should run, and does not. */
bool station_has_failed(const struct station *station, enum served kind);
/* Each wanted meter's downtime, in Prometheus's text format. */
void station_write_downtime(const struct station *station, FILE *page);
