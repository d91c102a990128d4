// SPDX-License-Identifier: BSD-2-Clause
/* --replay: saved reports, merged by their times. */
#include <stdlib.h>
#include <string.h>

#include "message.h"
#include "scope/feed.h"
#include "scope/sources.h"

struct input {
	struct feed *feed;
	char *label; /* NULL if it is the only one */
	struct ktally_report *next;
	bool has_intervals;
};

/* "runs/node1.json" is "node1", unless another file has that name too. */
static char *label_for(const char *const *paths, size_t count, size_t index)
{
	const char *name = basename(paths[index]);
	const char *ending = strrchr(name, '.');

	for (size_t i = 0; i < count; i++)
		if (i != index && !strcmp(basename(paths[i]), name))
			return strdup(paths[index]);
	return strndup(name, ending && !strcasecmp(ending, ".json") ? (size_t)(ending - name)
								    : strlen(name));
}

/* Leaves `next` NULL at the end, and if the view is over first. */
static int advance(struct view *view, struct input *input)
{
	int fd = feed_fd(input->feed);
	struct ktally_error error;

	ktally_report_free(input->next);
	input->next = NULL;
	while (fd >= 0 && !view_is_over(view) && !view_wait(view, fd))
		continue;

	int status = view_is_over(view) ? 0 : feed_next(input->feed, &input->next);

	if (input->next && view->request->sort && ktally_report_row_count(input->next) &&
	    ktally_report_sort(input->next, view->request->sort, &error))
		return complain_library(&error);
	return status;
}

static int open_input(struct view *view, struct input *input, size_t index)
{
	const struct scope_options *options = view->options;
	const char *output =
		output_is_stdout(view->request) ? "/dev/stdout" : view->request->output;
	int status = feed_open(&input->feed, options->replays[index]);

	if (status)
		return status;
	if (feed_is_file(input->feed, output) ||
	    (options->save && feed_is_file(input->feed, options->save)))
		return complain(STATUS_USAGE,
				"%s is both the input and the output; write to another file",
				feed_name(input->feed));
	if (options->replay_count > 1) {
		input->label = label_for(options->replays, options->replay_count, index);
		status = input->label ? plot_mark_host(view->plot, input->label, NULL)
				      : complain_memory();
	}
	if (!status)
		status = advance(view, input);
	if (!status && !input->next && !view_is_over(view))
		return complain(STATUS_USAGE, "%s holds no report", feed_name(input->feed));
	return status;
}

static struct input *earliest(struct input *inputs, size_t count)
{
	struct input *first = NULL;

	for (struct input *input = inputs; input < inputs + count; input++)
		if (input->next && (!first || ktally_report_start_ns(input->next) <
						      ktally_report_start_ns(first->next)))
			first = input;
	return first;
}

static int take_next(struct view *view, struct input *input)
{
	if (ktally_report_is_final(input->next) && !input->has_intervals)
		say("%s has no intervals, so the whole run is one point; record with -I for curves",
		    feed_name(input->feed));
	input->has_intervals = true;

	int status = view_take(view, input->next, input->label, 0);

	return status ? status : advance(view, input);
}

static int replay(struct view *view, struct input *inputs, size_t count)
{
	int status = 0;

	for (size_t i = 0; i < count && !status; i++)
		status = open_input(view, &inputs[i], i);

	struct input *input = earliest(inputs, count);

	if (!status && input)
		status = plot_prepare(view->plot, input->next);
	if (!status)
		status = view_start(view);
	while (!status && (input = earliest(inputs, count)))
		status = take_next(view, input);
	return status;
}

int replay_run(struct view *view)
{
	size_t count = view->options->replay_count;
	struct input *inputs = calloc(count, sizeof(*inputs));

	if (!inputs)
		return complain_memory();

	int status = replay(view, inputs, count);

	for (size_t i = 0; i < count; i++) {
		ktally_report_free(inputs[i].next);
		feed_close(inputs[i].feed);
		free(inputs[i].label);
	}
	free(inputs);
	return status;
}
