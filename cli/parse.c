// SPDX-License-Identifier: BSD-2-Clause
#include "parse.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789"
#define SPACES " \t\r\n"

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, SPACES);
}

/* Returns what follows the digits, of which there may be none, or NULL if they exceed `max`. */
static const char *take_digits(const char *text, uint64_t max, uint64_t *number)
{
	for (*number = 0; isdigit((unsigned char)*text); text++) {
		uint64_t digit = (uint64_t)(*text - '0');

		if (digit > max || *number > (max - digit) / 10)
			return NULL;
		*number = *number * 10 + digit;
	}
	return text;
}

bool parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *number)
{
	const char *start = skip_spaces(text);
	const char *end = take_digits(start, max, number);

	return end && end != start && !*skip_spaces(end) && *number >= min;
}

/* Returns 0 for an unknown unit. */
static int64_t duration_unit_ns(const char *text, int64_t bare_unit_ns)
{
	static const struct {
		const char *name;
		int64_t ns;
	} units[] = {
		{"ns", 1},
		{"us", 1000},
		{"ms", PARSE_MILLISECOND_NS},
		{"s", PARSE_SECOND_NS},
		{"m", 60 * PARSE_SECOND_NS},
		{"h", PARSE_HOUR_NS},
	};
	size_t length = strcspn(text, SPACES);

	if (*skip_spaces(text + length))
		return 0;
	for (size_t i = 0; i < sizeof(units) / sizeof(*units); i++)
		if (strlen(units[i].name) == length && !strncasecmp(text, units[i].name, length))
			return units[i].ns;
	return length ? 0 : bare_unit_ns;
}

bool parse_duration(const char *text, int64_t bare_unit_ns, int64_t *duration_ns)
{
	const char *start = skip_spaces(text);
	uint64_t whole;
	const char *point = take_digits(start, PARSE_MAX_DURATION_NS, &whole);

	if (!point)
		return false;

	const char *fraction = *point == '.' ? point + 1 : point;
	size_t places = strspn(fraction, DIGITS);
	int64_t unit_ns = duration_unit_ns(skip_spaces(fraction + places), bare_unit_ns);
	int64_t fraction_ns = 0;

	if ((point == start && !places) || !unit_ns ||
	    (int64_t)whole > PARSE_MAX_DURATION_NS / unit_ns)
		return false;
	/* From the last place to the first, which is exact for any number of places. */
	while (places--)
		fraction_ns = ((fraction[places] - '0') * unit_ns + fraction_ns) / 10;
	*duration_ns = (int64_t)whole * unit_ns + fraction_ns;
	return *duration_ns <= PARSE_MAX_DURATION_NS;
}

bool parse_size(const char *text, uint64_t *bytes)
{
	static const char *const units[] = {"", "b", "k", "kb", "kib"};
	const char *start = skip_spaces(text);
	const char *end = take_digits(start, UINT32_MAX, bytes);

	if (!end || end == start)
		return false;

	const char *unit = skip_spaces(end);
	size_t length = strcspn(unit, SPACES);

	for (size_t i = 0; i < sizeof(units) / sizeof(*units); i++)
		if (strlen(units[i]) == length && !strncasecmp(unit, units[i], length)) {
			*bytes <<= units[i][0] == 'k' ? 10 : 0;
			return !*skip_spaces(unit + length);
		}
	return false;
}

bool parse_next_id(const char **list, int *id)
{
	uint64_t number;
	const char *end = take_digits(skip_spaces(*list), INT_MAX, &number);

	if (!end || !number)
		return false;

	const char *next = skip_spaces(end);

	if (!*next)
		*list = NULL;
	else if (*next == ',')
		*list = next + 1;
	else if (next != end)
		*list = next;
	else
		return false;
	*id = (int)number;
	return true;
}

const char *parse_path_pattern(const char *pattern, const struct path_fields *fields, char *path,
			       size_t size)
{
	size_t used = 0;

	if (!*pattern)
		return "the name is empty";
	for (const char *at = pattern; *at; at++) {
		if (*at != '%' || *++at == '%')
			used += (size_t)snprintf(path + used, size - used, "%c", *at);
		else if (*at == 'h')
			used += (size_t)snprintf(path + used, size - used, "%s", fields->host);
		else if (*at == 'p')
			used += (size_t)snprintf(path + used, size - used, "%d", fields->pid);
		else if (*at != 'r')
			return "only %h (host), %p (pid), %r (MPI rank) and %% can be expanded";
		else if (fields->rank < 0)
			return "%r needs a rank in OMPI_COMM_WORLD_RANK, PMI_RANK, PMIX_RANK or "
			       "SLURM_PROCID; outside an MPI job, use %p";
		else
			used += (size_t)snprintf(path + used, size - used, "%d", fields->rank);
		if (used >= size)
			return "the name is too long";
	}
	return NULL;
}
