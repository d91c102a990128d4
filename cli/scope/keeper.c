// SPDX-License-Identifier: BSD-2-Clause
#include "scope/keeper.h"

#include <stdlib.h>
#include <string.h>

#include "message.h"

struct kept_file {
	struct kept_file *next;
	struct output output;
	char host[];
};

int keeper_prepare(struct keeper *keeper, const struct request *request, bool several_hosts)
{
	struct output trial;

	*keeper = (struct keeper){.request = *request};
	keeper->request.records = false;
	if (!output_is_text(request) && !output_has_format(request, "json") &&
	    !output_has_format(request, "csv"))
		return complain(STATUS_USAGE,
				"bad --format \"%.200s\": scope writes text, json, csv or gnuplot; "
				"for a picture, use --save FILE.svg",
				request->format);
	if (several_hosts && (output_is_stdout(request) || !strstr(request->output, "%h")))
		return complain(STATUS_USAGE, "each host's reports need a file of their own; put "
					      "%%h in its name, as in -o run-%%h.json");
	return output_prepare(&trial, &keeper->request);
}

static int find_file(struct keeper *keeper, const char *host, struct output **output)
{
	const char *name = host ? host : "";
	struct kept_file *file = keeper->files;

	while (file && strcmp(file->host, name) != 0)
		file = file->next;
	if (file) {
		*output = &file->output;
		return file->output.writer ? 0 : STATUS_FAILED;
	}
	file = calloc(1, sizeof(*file) + strlen(name) + 1);
	if (!file)
		return complain_memory();
	memcpy(file->host, name, strlen(name) + 1);
	file->next = keeper->files;
	keeper->files = file;
	*output = &file->output;

	int status = output_prepare(*output, &keeper->request);

	if (!status)
		status = output_name_host(*output, host);
	return status ? status : output_open(*output);
}

int keeper_open(struct keeper *keeper, const char *host)
{
	struct output *output;

	return find_file(keeper, host, &output);
}

int keeper_write(struct keeper *keeper, const struct ktally_report *report, const char *host)
{
	struct output *output;
	int status = find_file(keeper, host, &output);

	if (status)
		return status;
	return output_write(output, report,
			    ktally_report_is_final(report) ? KTALLY_TOTAL : KTALLY_INTERVAL);
}

bool keeper_reader_left(const struct keeper *keeper)
{
	for (const struct kept_file *file = keeper->files; file; file = file->next)
		if (file->output.reader_left)
			return true;
	return false;
}

int keeper_close(struct keeper *keeper, int status)
{
	while (keeper->files) {
		struct kept_file *file = keeper->files;

		keeper->files = file->next;
		status = output_close(&file->output, status);
		free(file);
	}
	return status;
}
