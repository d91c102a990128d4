// SPDX-License-Identifier: BSD-2-Clause
#include "plot/terminal_keys.h"

#include <math.h>

#define SHORTEST_RANGE_SECONDS 0.1

static double right_edge(const struct keys *keys, const struct picture_view *view)
{
	return view->paused ? view->paused_seconds : keys->now_seconds;
}

static double span(const struct keys *keys, const struct picture_view *view)
{
	double range = view->own_range ? view->range_seconds : keys->range_seconds;

	return range > 0 ? range : right_edge(keys, view);
}

/* The next of 1, 2, 5, 10... below or above. */
static double round_step(double seconds, bool up)
{
	static const double steps[] = {0.5, 1, 2, 5, 10, 20};
	double decade = pow(10, floor(log10(seconds)));
	size_t i = 1;

	while (i < 5 && steps[i] * decade < seconds * (up ? 1.01 : 0.99))
		i++;
	return steps[i - !up] * decade;
}

static void zoom(const struct keys *keys, struct picture_view *view, bool out)
{
	double range = round_step(fmax(span(keys, view), SHORTEST_RANGE_SECONDS), out);

	view->own_range = true;
	view->range_seconds =
		out && range >= right_edge(keys, view) ? 0 : fmax(range, SHORTEST_RANGE_SECONDS);
}

/* Going back pauses, and reaching the present resumes. */
static void pan(const struct keys *keys, struct picture_view *view, int direction)
{
	double width = span(keys, view);
	double edge = fmax(right_edge(keys, view) + direction * width / 4, width);

	if (direction < 0 && edge >= right_edge(keys, view))
		return;
	view->paused_seconds = edge;
	view->paused = edge < keys->now_seconds;
}

/* All panels, then each alone, then all again. */
static void cycle_panels(const struct keys *keys, struct picture_view *view, bool back)
{
	size_t stops = keys->panel_count + 1;
	size_t stop = ((view->alone ? view->first_panel + 1 : 0) + (back ? stops - 1 : 1)) % stops;

	view->alone = stop > 0;
	view->first_panel = stop - view->alone;
}

static void take_sequence(const struct keys *keys, char last, struct picture_view *view)
{
	if (last == 'A' && view->first_panel)
		view->first_panel--;
	else if (last == 'B' && view->first_panel + 1 < keys->panel_count)
		view->first_panel++;
	else if (last == 'C' || last == 'D')
		pan(keys, view, last == 'C' ? 1 : -1);
	else if (last == 'Z')
		cycle_panels(keys, view, true);
}

static void take_character(const struct keys *keys, char byte, struct picture_view *view)
{
	switch (byte) {
	case ' ':
	case 'p':
		view->paused = !view->paused;
		view->paused_seconds = keys->now_seconds;
		break;
	case '+':
	case '=':
	case '-':
		zoom(keys, view, byte == '-');
		break;
	case '<':
	case '>':
		pan(keys, view, byte == '>' ? 1 : -1);
		break;
	case '\t':
		cycle_panels(keys, view, false);
		break;
	case 'l':
		view->long_legend = !view->long_legend;
		break;
	case '0':
		*view = (struct picture_view){0};
		break;
	default:
		break;
	}
}

bool keys_take(struct keys *keys, char byte, struct picture_view *view)
{
	bool after_escape = keys->after_escape;

	keys->after_escape = byte == '\033';
	if (keys->in_sequence) {
		keys->in_sequence = byte >= ' ' && byte < '@';
		take_sequence(keys, byte, view);
	} else if (after_escape && (byte == '[' || byte == 'O')) {
		keys->in_sequence = true;
	} else if (after_escape && byte == '\t') {
		cycle_panels(keys, view, true); /* Shift-Tab on the Linux console */
	} else if (byte == 'q' || byte == 'Q') {
		return true;
	} else {
		take_character(keys, byte, view);
	}
	return false;
}
