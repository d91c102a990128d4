// SPDX-License-Identifier: BSD-2-Clause
#include "support/tool.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>

char *tool_run(const char *format, ...)
{
	char *command, *joined, *output = NULL;
	size_t size = 0;
	va_list args;
	FILE *stream;

	va_start(args, format);
	cr_assert_geq(vasprintf(&command, format, args), 0);
	va_end(args);
	cr_assert_geq(asprintf(&joined, "exec 2>&1; %s", command), 0);
	stream = popen(joined, "r"); /* NOLINT(cert-env33-c): the test's own command */
	cr_assert(stream);
	if (getdelim(&output, &size, '\0', stream) < 0) {
		free(output);
		output = strdup("");
	}
	cr_assert_eq(pclose(stream), 0, "%s failed:\n%s", command, output);
	free(command);
	free(joined);
	return output;
}

void tool_require(const char *program)
{
	char *path = tool_run("command -v '%s' || true", program);
	bool found = *path;

	free(path);
	if (!found)
		cr_skip_test("%s is not installed", program);
}

char *tool_squeeze(char *text)
{
	char *to = text;

	for (const char *from = text; *from; from++)
		if (*from != ' ' || from[1] != ' ')
			*to++ = *from;
	*to = '\0';
	return text;
}
