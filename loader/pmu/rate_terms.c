// SPDX-License-Identifier: BSD-2-Clause
#include "pmu/rate_terms.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

/* Returns whether the term is a rate, or a negative errno. */
static int take_term(struct rate_terms *rate, const char *term, const char *name,
		     struct ktally_error *error)
{
	char key[MAX_EVENT_LENGTH];
	const char *value;

	snprintf(key, sizeof(key), "%s", term);
	value = pmu_term_split(key);
	if (strcasecmp(key, "period") != 0 && strcasecmp(key, "freq") != 0)
		return 0;
	if (rate->value)
		return fail(error, EINVAL,
			    "\"%.200s\" has two rates; keep one period= or freq=", name);
	if (!value || !pmu_term_number(value, &rate->value) || !rate->value ||
	    rate->value > INT64_MAX)
		return fail(error, EINVAL,
			    "bad event \"%.200s\": %s needs a whole number above 0, as in %s=1000",
			    name, key, key);
	rate->is_frequency = strcasecmp(key, "freq") == 0;
	return 1;
}

int rate_terms_take(struct rate_terms *rate, const char *name, struct ktally_error *error)
{
	const char *first = strchr(name, '/'), *last = strrchr(name, '/');
	char terms[MAX_EVENT_LENGTH], term[MAX_EVENT_LENGTH], separator = '/', *end;

	*rate = (struct rate_terms){0};
	if (first == last || first == name)
		return 0;
	snprintf(terms, sizeof(terms), "%.*s", (int)(last - first - 1), first + 1);
	end = mempcpy(rate->event, name, (size_t)(first - name));
	for (const char *rest = terms; text_next_item(&rest, term, sizeof(term));) {
		int taken =
			pmu_term_label(term, rate->label) ? 1 : take_term(rate, term, name, error);

		if (taken < 0)
			return taken;
		if (taken)
			continue;
		*end++ = separator;
		end = stpcpy(end, term);
		separator = ',';
	}
	if (separator == ',')
		*end = '/';
	return 0;
}
