// SPDX-License-Identifier: BSD-2-Clause
#include "kernel/preemption.h"

#include <string.h>
#include <sys/mount.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/mount.h"
#include "base/text.h"

#define COMMAND_LINE_SIZE 4096
#define SPACES " \t\n"

static bool starts_with_word(const char *text, const char *word)
{
	const char *rest = text_after(text, word);

	return rest && strchr(SPACES ")", *rest);
}

static bool is_calm(const char *model)
{
	return starts_with_word(model, "none") || starts_with_word(model, "voluntary");
}

bool boot_asks_no_preemption(const char *command_line)
{
	const char *word = command_line;
	bool calm = false;

	for (; *word && !starts_with_word(word, "--"); word += strspn(word, SPACES)) {
		const char *model = text_after(word, "preempt=");

		if (model)
			calm = is_calm(model);
		word += strcspn(word, SPACES);
	}
	return calm;
}

static int read_models_privately(char *models, size_t size)
{
	int debugfs = mount_privately("debugfs", MOUNT_ATTR_RDONLY), err;

	if (debugfs < 0)
		return debugfs;
	err = file_read_line(models, size, "/proc/self/fd/%d/sched/preempt", debugfs);
	close(debugfs);
	return err;
}

/* Such a kernel refuses its debugfs, and logs each try. */
static bool is_locked_down(void)
{
	char levels[64];

	return !file_read_line(levels, sizeof(levels), "/sys/kernel/security/lockdown") &&
	       !strstr(levels, "[none]");
}

/* debugfs lists the models, with the one in force in parentheses. */
static bool chosen_model_preempts(void)
{
	bool locked = is_locked_down();
	char text[COMMAND_LINE_SIZE];
	const char *chosen;

	if (locked || file_read_line(text, sizeof(text), "/sys/kernel/debug/sched/preempt")) {
		if (file_read_line(text, sizeof(text), "/proc/cmdline") ||
		    !boot_asks_no_preemption(text))
			return true;
		/* A kernel may have ignored that wish, so it is believed only as a last resort. */
		if (locked || read_models_privately(text, sizeof(text)))
			return false;
	}
	chosen = strchr(text, '(');
	return !chosen || !is_calm(chosen + 1);
}

bool kernel_preempts(void)
{
	struct utsname system;

	if (uname(&system))
		return true;
	if (strstr(system.version, "PREEMPT_DYNAMIC"))
		return chosen_model_preempts();
	return strstr(system.version, "PREEMPT");
}
