// SPDX-License-Identifier: BSD-2-Clause
#include "plotted.h"

#include <math.h>

static const char *data_name(const char *script, const char *part)
{
	for (const char *at = script; (at = strstr(at, "\t$ktally_")); at++) {
		const char *title =
			strstr(sandbox_text("%.*s", (int)strcspn(at, "\n"), at), " title ");

		if (title && strstr(title + strlen(" title "), part))
			return sandbox_text("%.*s", (int)strcspn(at + 1, " "), at + 1);
	}
	cr_assert_fail("no curve is labelled \"%s\" in:\n%.6000s", part, script);
	return "";
}

const struct plotted *plotted_curve(const char *script, const char *part)
{
	const char *heading = sandbox_text("%s << END\n", data_name(script, part));
	const char *at = strstr(script, heading);
	struct plotted *curve = calloc(1, sizeof(*curve));

	cr_assert(at && curve);
	for (at += strlen(heading); curve->count < PLOTTED_MOST_POINTS; curve->count++) {
		char *end;

		curve->seconds[curve->count] = strtod(at, &end);
		if (end == at)
			break;
		curve->values[curve->count] = strtod(end, &end);
		at = strchrnul(end, '\n');
	}
	return curve;
}

double plotted_sum(const struct plotted *curve, double from_seconds, double to_seconds)
{
	double sum = 0;

	for (size_t i = 0; i < curve->count; i++)
		if (curve->seconds[i] > from_seconds && curve->seconds[i] <= to_seconds)
			sum += curve->values[i];
	return sum;
}

double plotted_peak(const struct plotted *curve)
{
	double peak = 0;

	for (size_t i = 0; i < curve->count; i++)
		peak = fmax(peak, curve->values[i]);
	return peak;
}
