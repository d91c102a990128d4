// SPDX-License-Identifier: BSD-2-Clause
#include <stdlib.h>
#include <string.h>

#include "message.h"
#include "parse.h"
#include "scope/sources.h"

#define DEFAULT_INTERVAL_NS (500 * PARSE_MILLISECOND_NS)
#define SHORTEST_INTERVAL_NS (10 * PARSE_MILLISECOND_NS)

static int check(const struct request *request, const struct scope_options *options)
{
	if (request->interval_ns < SHORTEST_INTERVAL_NS)
		return complain(STATUS_USAGE, "a plot needs intervals of 10ms or more; raise -I");
	if (options->hosts && options->replay_count)
		return complain(STATUS_USAGE, "--replay measures nothing; leave out --host");
	if (!options->hosts && (options->ssh || options->remote))
		return complain(STATUS_USAGE,
				"--ssh and --remote-ktally are about other hosts; add --host");
	if (request->records)
		return complain(STATUS_USAGE,
				"records are not plotted; leave out --calls or --samples");
	return 0;
}

static int run(const struct verb *verb, char **arguments, struct request *request,
	       struct scope_options options)
{
	struct view view;

	if (!request->interval_ns)
		request->interval_ns = DEFAULT_INTERVAL_NS;
	if (request->top.given)
		options.plot.max_rows = request->top.rows ? request->top.rows : SIZE_MAX;
	/* It counts curves; a file gets every row. */
	request->top = (struct row_limit){0};

	int status = check(request, &options);

	if (status)
		return status;
	status = view_open(&view, request, &options);
	request->viewer = &view.viewer;
	if (!status && options.replay_count)
		status = replay_run(&view);
	else if (!status && options.hosts)
		status = remote_run(&view, verb, arguments);
	else if (!status)
		status = verb->run(request);
	request->viewer = NULL;
	return view_close(&view, status);
}

int scope_run(const struct verb *verb, char **arguments, const struct scope_options *options)
{
	struct request *request;
	size_t count = 0;

	while (arguments[count])
		count++;

	/* Parsing reorders them, and other hosts need them as they are. */
	char **parsed = calloc(count + 1, sizeof(*parsed));

	if (!parsed)
		return complain_memory();
	memcpy(parsed, arguments, count * sizeof(*parsed));

	int status = verb_parse(verb, parsed, &request);

	if (!status)
		status = run(verb, arguments, request, *options);
	verb_free_request(verb, request);
	free(parsed);
	return status;
}
