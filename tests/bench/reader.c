// SPDX-License-Identifier: BSD-2-Clause
/*
 * reader CGROUP EVENTS: counts that subtree by cgroup through the library. For each line on stdin,
 * reads the totals, and prints the nanoseconds that took and the rows that it gave.
 */
#include <err.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "ktally.h"

static struct ktally_meter *start_counting(const char *cgroup, const char *events)
{
	const struct ktally_selector selector = {.kind = KTALLY_SELECT_CGROUP, .name = cgroup};
	const struct ktally_options options = {
		.size = sizeof(options),
		.selectors = &selector,
		.selector_count = 1,
		.by = "cgroup",
	};
	const struct ktally_count_options count = {.size = sizeof(count), .events = events};
	struct ktally_meter *meter;
	struct ktally_error error;

	if (ktally_count_open(&options, &count, &meter, &error) || ktally_enable(meter, &error))
		errx(1, "%s", error.message);
	return meter;
}

/* Serves the meter meanwhile, as a program that embeds it should. */
static bool await_line(struct ktally_meter *meter)
{
	struct pollfd sources[] = {{STDIN_FILENO, POLLIN, 0}, {ktally_fd(meter), POLLIN, 0}};
	struct ktally_error error;
	char line[16];

	while (poll(sources, 2, -1) > 0 && !sources[0].revents)
		if (ktally_poll(meter, &error) < 0)
			errx(1, "%s", error.message);
	return read(STDIN_FILENO, line, sizeof(line)) > 0;
}

static void time_read(struct ktally_meter *meter)
{
	struct ktally_report *report;
	struct ktally_error error;
	int64_t start_ns = clock_ns(CLOCK_MONOTONIC);

	if (ktally_read(meter, KTALLY_TOTAL, &report, &error))
		errx(1, "%s", error.message);
	printf("%" PRId64 " %zu\n", clock_ns(CLOCK_MONOTONIC) - start_ns,
	       ktally_report_row_count(report));
	ktally_report_free(report);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "usage: reader CGROUP EVENTS");

	struct ktally_meter *meter = start_counting(argv[1], argv[2]);

	setlinebuf(stdout);
	puts("ready");
	while (await_line(meter))
		time_read(meter);
	ktally_close(meter);
	return 0;
}
