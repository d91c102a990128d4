// SPDX-License-Identifier: BSD-2-Clause
#include "write/scale.h"

#include <math.h>
#include <string.h>

#include "base/buffer.h"
#include "report/report.h"

struct ladder {
	const char *unit;
	double step;
	double exact_below;
	const char *suffixes[8];
};

static const struct ladder ladders[] = {
	{"ns", 1000, 1000, {" ns", " us", " ms", " s"}},
	{"count", 1000, 10000, {"", "K", "M", "G", "T", "P", "E"}},
	{"bytes", 1024, 1000, {" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"}},
	{"bytes/s", 1024, 1000, {" B/s", " KiB/s", " MiB/s", " GiB/s", " TiB/s", " PiB/s"}},
	{"J", 1000, 999.5, {" J", " kJ", " MJ", " GJ"}},
	{"W", 1000, 999.5, {" W", " kW", " MW"}},
	{"Hz", 1000, 999.5, {" Hz", " kHz", " MHz", " GHz"}},
};

bool scale_knows(const char *unit)
{
	for (size_t i = 0; i < ARRAY_SIZE(ladders); i++)
		if (strcmp(unit, ladders[i].unit) == 0)
			return true;
	return false;
}

/* Without printf, since each record has a time to scale. */
struct scaled scale_fixed(double number, int decimals)
{
	uint64_t factor = 1, units;
	struct scaled scaled = {0};
	char *at = scaled.text;

	if (fabs(number) >= 1e15) {
		snprintf(scaled.text, sizeof(scaled.text), "%.0e", number);
		return scaled;
	}
	for (int i = 0; i < decimals; i++)
		factor *= 10;
	units = (uint64_t)llround(fabs(number) * (double)factor);
	if (number < 0 && units)
		*at++ = '-';
	at = put_digits(at, units / factor, 1);
	if (decimals) {
		*at++ = '.';
		put_digits(at, units % factor, (size_t)decimals);
	}
	return scaled;
}

/* Three significant digits; each limit is where rounding would add a fourth. */
static struct scaled climb(const struct ladder *ladder, double number, bool whole)
{
	struct scaled scaled;
	size_t rung = 0;
	int decimals;

	if (fabs(number) >= ladder->exact_below)
		for (; fabs(number) >= 999.5 && ladder->suffixes[rung + 1]; rung++)
			number /= ladder->step;
	decimals = fabs(number) < 9.995 ? 2 : fabs(number) < 99.95;
	scaled = scale_fixed(number, whole && !rung ? 0 : decimals);
	strncat(scaled.text, ladder->suffixes[rung], sizeof(scaled.text) - strlen(scaled.text) - 1);
	return scaled;
}

struct scaled scale_value(const struct ktally_value *value, const char *unit)
{
	bool whole = value->type == KTALLY_INTEGER;
	struct scaled scaled;

	for (size_t i = 0; i < ARRAY_SIZE(ladders); i++)
		if (strcmp(unit, ladders[i].unit) == 0)
			return climb(&ladders[i], value_number(value), whole);
	if (!whole || strcmp(unit, "ratio") == 0)
		return scale_fixed(value_number(value), 2);
	snprintf(scaled.text, sizeof(scaled.text), "%lld", (long long)value->integer);
	return scaled;
}

static struct scaled scale_tiny(double number)
{
	struct scaled scaled;
	size_t length;
	int exponent = 0;

	for (; fabs(number) < 0.9995; exponent++)
		number *= 10;
	scaled = scale_fixed(number, 2);
	length = strlen(scaled.text);
	snprintf(scaled.text + length, sizeof(scaled.text) - length, "e-%d", exponent);
	return scaled;
}

struct scaled scale_metric(double number, const char *unit)
{
	struct ktally_value value = value_real(number);
	double size = fabs(number);

	if (!strcmp(unit, "ns") || !strcmp(unit, "bytes"))
		return scale_value(&value, unit);
	if (size >= 0.9995)
		return scale_value(&value, "count");
	if (size >= 0.0009995)
		return scale_fixed(number, 3 + (size < 0.09995) + (size < 0.009995));
	return size > 0 ? scale_tiny(number) : scale_fixed(0, 0);
}
