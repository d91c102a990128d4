// SPDX-License-Identifier: BSD-2-Clause
#include "message.h"

#include <errno.h>
#include <stdarg.h>

static void mask_controls(unsigned char *text)
{
	for (; *text; text++) {
		/* U+0080 to U+009F steer a terminal just as ESC does. */
		if (text[0] == 0xc2 && text[1] >= 0x80 && text[1] <= 0x9f)
			text[0] = text[1] = '?';
		else if (*text < ' ' || *text == 0x7f)
			*text = '?';
	}
}

void say(const char *format, ...)
{
	char line[4096];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	mask_controls((unsigned char *)line);
	fprintf(stderr, "ktally: %s\n", line);
}

int complain_library(const struct ktally_error *error)
{
	bool usage = error->code == EINVAL || error->code == E2BIG || error->code == ENOENT ||
		     error->code == ESRCH;

	return complain(usage ? STATUS_USAGE : STATUS_FAILED, "%s", error->message);
}

void say_log_line(void *context, const char *line)
{
	(void)context;
	say("%s", line);
}
