// SPDX-License-Identifier: BSD-2-Clause
#include "base/error.h"

#include <stdarg.h>
#include <string.h>

#define OPTIONS_MAX_SIZE 4096

void error_set(struct ktally_error *error, int code, const char *format, ...)
{
	char message[sizeof(error->message)]; /* the old message may be an argument */
	va_list args;

	if (!error)
		return;
	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);

	/* Messages quote names from outside, and end up on terminals. */
	for (unsigned char *at = (unsigned char *)message; *at; at++) {
		if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f)
			at[0] = at[1] = '?';
		else if (*at < ' ' || *at == 0x7f)
			*at = '?';
	}
	error->code = code > 0 ? code : EIO;
	memcpy(error->message, message, strlen(message) + 1);
}

int options_import(void *ours, size_t our_size, const void *theirs, struct ktally_error *error)
{
	const char *bytes = theirs;
	size_t size;

	memset(ours, 0, our_size);
	if (!theirs)
		return 0;
	memcpy(&size, theirs, sizeof(size));
	if (size < sizeof(size) || size > OPTIONS_MAX_SIZE)
		return fail(error, EINVAL, "an options struct has size %zu; set it with sizeof",
			    size);
	for (size_t i = our_size; i < size; i++)
		if (bytes[i])
			return fail(
				error, EINVAL,
				"an option is set that this libktally does not have; upgrade it");
	memcpy(ours, theirs, size < our_size ? size : our_size);
	return 0;
}
