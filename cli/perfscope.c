// SPDX-License-Identifier: BSD-2-Clause
/* ktally perfscope: likwid-perfscope's command line, turned into a scope of count by CPU. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "message.h"
#include "perfscope_dump.h"
#include "perfscope_options.h"
#include "perfscope_set.h"

#define MAX_SETS 32
/* Room for the arguments that are not groups, targets or the command. */
#define FIXED_ARGUMENTS 16

struct session {
	struct perfscope_set sets[MAX_SETS];
	struct plot_titles titles[MAX_SETS];
	char numbered_titles[MAX_SETS][256];
	size_t set_count;
	struct perfscope_dump dump;
	char interval[32];
};

static int check_requirements(const struct perfscope_settings *settings)
{
	const struct request *request = &settings->request;

	if (!request->cpus && !request->pin)
		return complain(
			STATUS_USAGE,
			"give the CPUs to measure with -c LIST, or with -C LIST to pin too");
	if (request->cpus && request->pin)
		return complain(STATUS_USAGE, "give -c or -C, not both; -C also measures its CPUs");
	if (!request->groups.count)
		return complain(STATUS_USAGE, "give a preset, a group or events with -g; ktally "
					      "perfscope -a lists the presets");
	if (request->groups.count > MAX_SETS)
		return complain(STATUS_USAGE, "-g can be given up to %d times", MAX_SETS);
	if (!request->command)
		return complain(STATUS_USAGE, "expected a command after the options; to watch "
					      "without one, use ktally scope");
	if (settings->command_only && settings->targets.count)
		return complain(STATUS_USAGE, "give --command-only or a target, not both");
	if (settings->dump && settings->scope.hosts && strchr(settings->scope.hosts, ','))
		return complain(STATUS_USAGE, "the lines of -d name no host; give --host only one");
	return 0;
}

/* The library would merge or split these, and the panels would get the wrong titles. */
static int check_named_group(const struct session *session, size_t index)
{
	const struct perfscope_set *set = &session->sets[index];

	if (!set->text && strchr(set->base, ',') && !strchr(set->base, '/'))
		return complain(STATUS_USAGE, "give each group of \"%.200s\" its own -g",
				set->base);
	for (size_t i = 0; !set->text && i < index; i++)
		if (!session->sets[i].text && !strcasecmp(session->sets[i].base, set->base))
			return complain(STATUS_USAGE, "-g %.200s is given twice", set->base);
	return 0;
}

static int read_sets(struct session *session, const struct perfscope_settings *settings)
{
	const struct text_list *typed = &settings->request.groups;

	for (size_t i = 0; i < typed->count; i++) {
		struct perfscope_set *set = &session->sets[session->set_count++];
		int status = perfscope_set_parse(set, typed->items[i]);

		if (!status)
			status = perfscope_set_make_group(set, i + 1, settings->scope.hosts);
		if (!status)
			status = check_named_group(session, i);
		if (status)
			return status;
		session->titles[i] = set->titles;
		if (!set->titles.title && (set->text || typed->count > 1))
			session->titles[i].title = set->base;
		if (typed->count > 1) {
			snprintf(session->numbered_titles[i], sizeof(session->numbered_titles[i]),
				 "Group %zu: %s", i + 1, session->titles[i].title);
			session->titles[i].title = session->numbered_titles[i];
		}
	}
	return 0;
}

static char **add_option(char **next, const char *name, const char *value)
{
	*next++ = (char *)name;
	if (value)
		*next++ = (char *)value;
	return next;
}

/* For the count verb. Free the array alone; NULL when out of memory. */
static char **make_arguments(struct session *session, const struct perfscope_settings *settings)
{
	const struct request *request = &settings->request;
	size_t words = 0;

	while (request->command[words])
		words++;

	char **arguments =
		calloc(FIXED_ARGUMENTS + 2 * session->set_count + settings->targets.count + words,
		       sizeof(*arguments));
	char **next = arguments;

	if (!arguments)
		return NULL;
	snprintf(session->interval, sizeof(session->interval), "%" PRId64 "ns",
		 request->interval_ns);
	next = add_option(next, "--interval", session->interval);
	next = add_option(next, "--by", "cpu");
	if (request->sysfs)
		next = add_option(next, "--sysfs", request->sysfs);
	next = add_option(next, "--cpus", request->pin ? request->pin : request->cpus);
	if (request->pin)
		next = add_option(next, "--pin", request->pin);
	if (settings->verbosity)
		next = add_option(next, "--verbose", NULL);
	if (!settings->command_only && !settings->targets.count)
		next = add_option(next, "--all", NULL);
	for (size_t i = 0; i < settings->targets.count; i++)
		next = add_option(next, settings->targets.items[i], NULL);
	for (const struct perfscope_set *set = session->sets;
	     set < session->sets + session->set_count; set++)
		next = add_option(next, "--group", set->text ? set->text : set->base);
	memcpy(add_option(next, "--", NULL), request->command, words * sizeof(*arguments));
	return arguments;
}

static int run_session(struct session *session, const struct perfscope_settings *settings)
{
	struct scope_options options = settings->scope;
	char **arguments = make_arguments(session, settings);

	if (!arguments)
		return complain_memory();
	options.plot.titles = session->titles;
	options.plot.title_count = session->set_count;
	options.plot.likwid_labels = true;
	options.plot.max_rows = session->dump.cpu_count;
	options.gnuplot_live = options.gnuplot;
	options.dump = settings->dump ? perfscope_dump_write : NULL;
	session->dump.as_comments = options.gnuplot;
	options.dump_context = &session->dump;

	int status = scope_run(&count_verb, arguments, &options);

	free(arguments);
	return status;
}

static int measure_and_plot(const struct perfscope_settings *settings)
{
	const struct request *request = &settings->request;
	struct session *session = calloc(1, sizeof(*session));
	int status = session ? check_requirements(settings) : complain_memory();

	if (!status)
		status = read_sets(session, settings);
	if (!status && (settings->dump || !settings->scope.hosts))
		status = perfscope_dump_init(&session->dump,
					     request->pin ? request->pin : request->cpus,
					     settings->scope.hosts);
	if (!status)
		status = run_session(session, settings);
	for (size_t i = 0; session && i < session->set_count; i++)
		perfscope_set_free(&session->sets[i]);
	if (session)
		perfscope_dump_free(&session->dump);
	free(session);
	return status;
}

static int obey(const struct perfscope_settings *settings)
{
	if (settings->request.version)
		return help_print_version();
	if (settings->request.help)
		return help_print_verb(&perfscope_verb);
	if (settings->list && settings->scope.hosts)
		return complain(STATUS_USAGE, "-a lists this machine's presets; leave out --host");
	return settings->list ? perfscope_list_presets() : measure_and_plot(settings);
}

static int run_perfscope(char **arguments)
{
	struct perfscope_settings settings;
	int status = perfscope_options_parse(&settings, arguments);

	settings.request.help |= !*arguments;
	if (!status)
		status = obey(&settings);
	perfscope_options_free(&settings);
	return status;
}

static const struct example examples[] = {
	{"sudo ktally perfscope -g L3 -C 0-2 -t 500ms ./a.out", "a preset, a curve for each CPU"},
	{"sudo ktally perfscope -g 'page-faults:PMC0,Faults=PMC0/time:ytitle=1/s' -C 0 ./a.out",
	 "your own events, formula and title"},
	{"sudo ktally perfscope -g CPU -c S0 -p ./a.out | gnuplot -p", "drawn by gnuplot"},
	{0},
};

const struct verb perfscope_verb = {
	.name = "perfscope",
	.summary = "Plot metric groups per CPU, with likwid-perfscope's options",
	.usage = "-g GROUP -c|-C LIST [options] [--] COMMAND ARGS...",
	.groups = perfscope_option_groups,
	.examples = examples,
	.takes_command = true,
	.run_arguments = run_perfscope,
};
