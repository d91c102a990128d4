// SPDX-License-Identifier: BSD-2-Clause
/* ktally list */
#include "message.h"
#include "output.h"
#include "verb.h"

static int run_list(struct request *request)
{
	const char *pattern = request->operand_count > 1 ? request->operands[1] : NULL;
	struct ktally_report *report;
	struct ktally_error error;
	struct output output;

	if (!request->operand_count)
		return complain(STATUS_USAGE, "list what? usage: ktally list %s", list_verb.usage);

	int status = output_prepare(&output, request);

	if (status)
		return status;
	if (ktally_list(request->operands[0], pattern, &report, &error))
		return complain_library(&error);
	status = output_listing(&output, report);
	ktally_report_free(report);
	return status;
}

static const struct option_group *const groups[] = {&output_options, &general_options, NULL};

static const struct example examples[] = {
	{"ktally list events cache", "events with \"cache\" in their name"},
	{"ktally list syscalls '*stat*'", "system calls that match a glob, with their classes"},
	{"sudo ktally list containers 'web-*'", "running containers that match a glob"},
	{"ktally list topology --format json", "each CPU's core, cluster, NUMA node and socket"},
	{0},
};

const struct verb list_verb = {
	.name = "list",
	.summary = "List this machine's events, system calls, containers or CPU topology",
	.usage = "events|syscalls|containers|topology [PATTERN] [options]",
	.groups = groups,
	.examples = examples,
	.max_operands = 2,
	.run = run_list,
};
