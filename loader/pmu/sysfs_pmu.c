// SPDX-License-Identifier: BSD-2-Clause
#include "pmu/sysfs_pmu.h"

#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "pmu/directory.h"

static bool has_file(const char *directory, const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	return access(path, F_OK) == 0;
}

static int add_pmu(struct pmu_set *pmus, const char *sysfs, const char *name)
{
	char *path = arena_format(&pmus->arena, "%s/bus/event_source/devices/%s", sysfs, name);
	struct pmu *pmu;
	int64_t type;

	if (!path)
		return -ENOMEM;
	if (file_read_integer(&type, "%s/type", path))
		return 0;
	pmu = array_push(pmus->items, pmus->count);
	if (!pmu)
		return -ENOMEM;
	pmu->path = path;
	pmu->name = path + strlen(path) - strlen(name);
	pmu->type = (uint32_t)type;
	pmu->core = strcmp(name, "cpu") == 0 || has_file(path, "cpus");
	pmu->socket_wide = !pmu->core && has_file(path, "cpumask");
	pmus->core_count += pmu->core;
	return 0;
}

int pmu_set_load(struct pmu_set *pmus, const char *sysfs)
{
	struct directory devices;
	int err = directory_list(&devices, AT_FDCWD, "%s/bus/event_source/devices", sysfs);

	memset(pmus, 0, sizeof(*pmus));
	if (err)
		return err == -ENOMEM ? err : 0;
	for (int i = 0; i < devices.count && !err; i++)
		err = add_pmu(pmus, sysfs, devices.entries[i]->d_name);
	directory_free(&devices);
	return err;
}

void pmu_set_free(struct pmu_set *pmus)
{
	arena_free(&pmus->arena);
	free(pmus->items);
	memset(pmus, 0, sizeof(*pmus));
}

static bool is_instance_of(const char *instance, const char *family)
{
	const char *rest = instance ? text_after(instance, family) : NULL;

	return rest && (!*rest || (rest[0] == '_' && isdigit((unsigned char)rest[1])));
}

const struct pmu *pmu_set_find(const struct pmu_set *pmus, const char *name)
{
	for (size_t i = 0; i < pmus->count; i++)
		if (strcasecmp(pmus->items[i].name, name) == 0)
			return &pmus->items[i];
	for (size_t i = 0; i < pmus->count; i++) {
		const struct pmu *pmu = &pmus->items[i];

		if (pmu->socket_wide && (is_instance_of(pmu->name, name) ||
					 is_instance_of(text_after(pmu->name, "uncore_"), name)))
			return pmu;
	}
	return NULL;
}

int pmu_family(const struct pmu *pmu, char *family, size_t size)
{
	char *last;
	uint64_t number;

	snprintf(family, size, "%s", pmu->name);
	last = strrchr(family, '_');
	if (!last || !pmu_term_number(last + 1, &number) || number > INT_MAX)
		return -1;
	*last = '\0';
	return (int)number;
}

bool pmu_matches(const struct pmu *pmu, const char *name)
{
	char family[NAME_MAX + 1];
	const char *const spellings[] = {pmu->name, family};

	pmu_family(pmu, family, sizeof(family));
	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++)
		if (!fnmatch(name, spellings[i], FNM_CASEFOLD) ||
		    !fnmatch(name, text_after(spellings[i], "uncore_") ?: spellings[i],
			     FNM_CASEFOLD))
			return true;
	return false;
}

struct event_code pmu_specialise(const struct pmu *pmu, struct event_code code)
{
	if (code.type == PERF_TYPE_HARDWARE || code.type == PERF_TYPE_HW_CACHE)
		code.config[0] |= (uint64_t)pmu->type << PERF_PMU_TYPE_SHIFT;
	else
		code.type = pmu->type;
	return code;
}

bool pmu_is_alias_file(const char *name)
{
	return !text_ends_with(name, ".scale") && !text_ends_with(name, ".unit") &&
	       !text_ends_with(name, ".per-pkg") && !text_ends_with(name, ".snapshot");
}

/* Reads a file of "events" or "format" by its name in any case. Offers the others to `nearest`. */
static bool read_entry(const struct pmu *pmu, const char *kind, struct nearest *nearest,
		       char text[MAX_EVENT_LENGTH])
{
	struct directory files;
	bool found = false;

	directory_list(&files, AT_FDCWD, "%s/%s", pmu->path, kind);
	for (int i = 0; i < files.count && !found; i++) {
		const char *name = files.entries[i]->d_name;

		if (!pmu_is_alias_file(name))
			continue;
		if (strcasecmp(name, nearest->typed) == 0)
			found = file_read_line(text, MAX_EVENT_LENGTH, "%s/%s/%s", pmu->path, kind,
					       name) == 0;
		else
			nearest_offer(nearest, name);
	}
	directory_free(&files);
	return found;
}

bool pmu_has_alias(const struct pmu *pmu, const char *name)
{
	struct nearest nearest = {.typed = name};
	char text[MAX_EVENT_LENGTH];

	return read_entry(pmu, "events", &nearest, text);
}

static double parse_factor(const char *text)
{
	locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
	double factor;
	char *end;

	if (!plain)
		return NAN;
	factor = strtod_l(text, &end, plain);
	freelocale(plain);
	return !*end && factor > 0 && isfinite(factor) ? factor : NAN;
}

struct pmu_scale pmu_alias_scale(const struct pmu *pmu, const char *alias)
{
	struct pmu_scale scale = {.factor = 1};
	size_t length = strlen(alias);
	struct directory files;

	directory_list(&files, AT_FDCWD, "%s/events", pmu->path);
	for (int i = 0; i < files.count; i++) {
		const char *name = files.entries[i]->d_name;
		char text[128];

		if (strncasecmp(name, alias, length) != 0)
			continue;
		if (file_read_line(text, sizeof(text), "%s/events/%s", pmu->path, name))
			text[0] = '\0';
		if (strcmp(name + length, ".scale") == 0)
			scale.factor = parse_factor(text);
		else if (strcmp(name + length, ".unit") == 0)
			snprintf(scale.unit, sizeof(scale.unit), "%.31s", text);
		else if (strcmp(name + length, ".snapshot") == 0)
			scale.snapshot = text[0] == '1';
	}
	directory_free(&files);
	return scale;
}

/* The bits that a term fills, lowest first. They need not be adjacent. */
struct field {
	int word;
	uint64_t mask;
};

static int config_word(const char *name)
{
	static const char *const words[] = {"config", "config1", "config2"};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (strcasecmp(name, words[i]) == 0)
			return (int)i;
	return -1;
}

/* "config:0-7,32-35" */
static bool parse_format(char *format, struct field *field)
{
	char *at = strchr(format, ':');

	if (!at)
		return false;
	*at = '\0';
	*field = (struct field){.word = config_word(format)};
	do {
		unsigned long low, high;

		if (!isdigit((unsigned char)*++at))
			return false;
		low = high = strtoul(at, &at, 10);
		if (*at == '-')
			high = strtoul(at + 1, &at, 10);
		if (low > high || high > 63)
			return false;
		field->mask |= UINT64_MAX >> (63 - high) & UINT64_MAX << low;
	} while (*at == ',');
	return !*at && field->word >= 0;
}

bool pmu_term_number(const char *text, uint64_t *value)
{
	char *end;

	errno = 0;
	*value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
	return isdigit((unsigned char)*text) && !errno && !*end;
}

struct term_parser {
	const struct pmu *pmu;
	struct pmu_terms *terms;
	struct ktally_error *error;
	uint64_t unfilled[3];	      /* bits that an alias leaves to the user, with "field=?" */
	char parameter[NAME_MAX + 1]; /* such a field */
};

/* A field without a value is a flag. */
static int set_field(struct term_parser *parser, const char *key, struct field field,
		     const char *text)
{
	uint64_t *config = &parser->terms->code.config[field.word];
	int width = __builtin_popcountll(field.mask);
	uint64_t value = 1;

	if (text && strcmp(text, "?") == 0) {
		parser->unfilled[field.word] |= field.mask;
		snprintf(parser->parameter, sizeof(parser->parameter), "%s", key);
		return 0;
	}
	if (text && !pmu_term_number(text, &value))
		return fail(parser->error, EINVAL,
			    "%s needs a 64-bit number, in decimal or with 0x, not \"%s\"", key,
			    text);
	if (width < 64 && value >> width)
		return fail(parser->error, EINVAL, "%s=%s does not fit; the most is %#llx", key,
			    text, (1ULL << width) - 1);
	parser->unfilled[field.word] &= ~field.mask;
	*config &= ~field.mask;
	for (uint64_t rest = field.mask; rest; rest &= rest - 1, value >>= 1)
		if (value & 1)
			*config |= rest & -rest;
	return 0;
}

/* -ENOENT, with no message, if the PMU has no such field. */
static int apply_field(struct term_parser *parser, struct nearest *key, const char *value)
{
	struct field field = {config_word(key->typed), UINT64_MAX};
	char format[MAX_EVENT_LENGTH];

	if (field.word < 0) {
		if (!read_entry(parser->pmu, "format", key, format))
			return -ENOENT;
		if (!parse_format(format, &field))
			return fail(parser->error, EINVAL,
				    "the field %s is not within config, config1 or config2; "
				    "leave it out",
				    key->typed);
	}
	return set_field(parser, key->typed, field, value);
}

char *pmu_term_split(char *term)
{
	char *equals = strchr(term, '='), *end = equals;

	if (!equals)
		return NULL;
	while (end > term && isspace((unsigned char)end[-1]))
		end--;
	*end = '\0';
	return equals + 1 + strspn(equals + 1, " \t");
}

static int apply_alias(struct term_parser *parser, const char *definition)
{
	char term[MAX_EVENT_LENGTH];
	int err = 0;

	while (!err && text_next_item(&definition, term, sizeof(term))) {
		const char *value = pmu_term_split(term);
		struct nearest key = {.typed = term};

		err = apply_field(parser, &key, value);
	}
	if (err == -ENOENT)
		return fail(
			parser->error, EINVAL,
			"the kernel defines it with the unknown field \"%s\"; use config=", term);
	return err;
}

bool pmu_term_label(const char *term, char label[MAX_EVENT_LENGTH])
{
	char key[MAX_EVENT_LENGTH];
	const char *value;
	size_t length;

	snprintf(key, sizeof(key), "%s", term);
	value = pmu_term_split(key);
	if (!value || strcasecmp(key, "name") != 0)
		return false;
	length = strlen(value);
	if (length > 2 && value[0] == '\'' && value[length - 1] == '\'') {
		value++;
		length -= 2;
	}
	snprintf(label, MAX_EVENT_LENGTH, "%.*s", (int)length, value);
	return length > 0;
}

static int apply_term(struct term_parser *parser, char *term)
{
	const char *value = pmu_term_split(term);
	struct nearest key = {.typed = term};
	char definition[MAX_EVENT_LENGTH];
	struct event_code generic;
	int err;

	if (strcasecmp(term, "name") == 0)
		return fail(parser->error, EINVAL, "name needs a value, as in name=misses");
	err = apply_field(parser, &key, value);
	if (err != -ENOENT)
		return err;
	if (!value && read_entry(parser->pmu, "events", &key, definition)) {
		snprintf(parser->terms->alias, sizeof(parser->terms->alias), "%s", term);
		return apply_alias(parser, definition);
	}
	if (!value && generic_parse_raw(term, &parser->terms->code.config[0]))
		return 0;
	if (!value && parser->pmu->core && generic_find(term, &generic) &&
	    generic.type != PERF_TYPE_SOFTWARE) {
		parser->terms->code = generic;
		return 0;
	}
	return fail(parser->error, EINVAL, "%s has no event or field \"%s\"%s; see %s",
		    parser->pmu->name, term, nearest_hint(&key), parser->pmu->path);
}

int pmu_parse_terms(const struct pmu *pmu, const char *text, struct pmu_terms *terms,
		    struct ktally_error *error)
{
	struct term_parser parser = {.pmu = pmu, .terms = terms, .error = error};
	char term[MAX_EVENT_LENGTH];
	int err = 0;

	*terms = (struct pmu_terms){.code.type = pmu->type};
	while (!err && text_next_item(&text, term, sizeof(term)))
		if (!pmu_term_label(term, terms->label))
			err = apply_term(&parser, term);
	if (!err && (parser.unfilled[0] | parser.unfilled[1] | parser.unfilled[2]))
		return fail(error, EINVAL, "a parameter has no value; add one such as %s=1",
			    parser.parameter);
	return err;
}
