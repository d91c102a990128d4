// SPDX-License-Identifier: BSD-2-Clause
#include "scope/save.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "message.h"
#include "output.h"
#include "plot/files.h"

struct draft {
	void (*write)(const struct plot *plot, FILE *stream);
	char path[PATH_MAX];
	char temporary[PATH_MAX + 16];
	FILE *stream;
};

static int choose_format(struct draft *draft)
{
	const char *ending = strrchr(draft->path, '.');

	if (ending && !strcasecmp(ending, ".svg"))
		draft->write = plot_write_svg;
	else if (ending && (!strcasecmp(ending, ".html") || !strcasecmp(ending, ".htm")))
		draft->write = plot_write_html;
	else
		return complain(STATUS_USAGE,
				"bad --save \"%.200s\": expected a name that ends in .svg or .html",
				draft->path);
	return 0;
}

static mode_t new_file_mode(void)
{
	mode_t mask = umask(0);

	umask(mask);
	return 0666 & ~mask;
}

/* Beside the file, or what it links to, so that a rename can replace it. Returns an errno. */
static int create_temporary(struct draft *draft)
{
	char resolved[PATH_MAX];
	struct stat old;
	bool exists = realpath(draft->path, resolved) && !stat(resolved, &old);

	if (exists && !S_ISREG(old.st_mode))
		return S_ISDIR(old.st_mode) ? EISDIR : ENOTSUP;
	if (exists && eaccess(resolved, W_OK))
		return errno;
	if (exists)
		memcpy(draft->path, resolved, strlen(resolved) + 1);
	snprintf(draft->temporary, sizeof(draft->temporary), "%s.XXXXXX", draft->path);

	int fd = mkstemp(draft->temporary);

	if (fd < 0)
		return errno;
	fchmod(fd, exists ? old.st_mode & 0777 : new_file_mode());
	draft->stream = fdopen(fd, "w");
	if (draft->stream)
		return 0;
	close(fd);
	unlink(draft->temporary);
	return ENOMEM;
}

static int open_draft(struct draft *draft, const char *pattern, int failure)
{
	int status = output_expand_path("save", pattern, NULL, draft->path);

	if (!status)
		status = choose_format(draft);
	if (status)
		return status;

	int code = create_temporary(draft);

	if (code)
		return complain(failure, "cannot write \"%s\": %s; choose another file for --save",
				draft->path, strerror(code));
	return 0;
}

int save_check(const char *pattern)
{
	struct draft draft = {0};
	int status = open_draft(&draft, pattern, STATUS_USAGE);

	if (status)
		return status;
	fclose(draft.stream);
	unlink(draft.temporary);
	return 0;
}

int save_plot(const char *pattern, const struct plot *plot)
{
	struct draft draft = {0};
	int status = open_draft(&draft, pattern, STATUS_FAILED);

	if (status)
		return status;
	draft.write(plot, draft.stream);

	bool written = !ferror(draft.stream);

	if (!fclose(draft.stream) && written && !rename(draft.temporary, draft.path))
		return 0;
	status = complain(
		STATUS_FAILED,
		"cannot write \"%s\": %s; free some space, or choose another file for --save",
		draft.path, strerror(errno));
	unlink(draft.temporary);
	return status;
}
