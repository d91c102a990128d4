// SPDX-License-Identifier: BSD-2-Clause
/*
 * bluefield DIRECTORY [SETTING...] mounts the sysfs of a simulated BlueField-3; run it in a private
 * mount namespace. It prints "ready", then takes a setting from each line of stdin and answers
 * "done", and unmounts at the end of stdin.
 *
 *   llt=MASK mss=MASK     the blocks that exist (0xff and 0x3); only as arguments
 *   counters=N            in each block (16); only as an argument
 *   llt_mhz=N mss_mhz=N   the clocks
 *   traffic=N             multiplies the rates of traffic.h
 *   saturate=1            a full counter stays full
 *
 * Faults take a glob over the device's files, such as llt[01]/enable:
 *
 *   deaf=        writes report success and do nothing
 *   refusing=    writes fail with EACCES
 *   unreadable=  reads fail as they do when the firmware refuses
 *   garbled=     reads give nonsense
 *   vanished=    opening fails with ENOENT, and what is open with ENODEV
 *   healthy=     none of these
 *
 * DIRECTORY/times has a line per block: its name, when it was last enabled, last stopped, and last
 * had a counter read, in nanoseconds of CLOCK_MONOTONIC, or 0 for never.
 */
#include "tree.h"

#include <err.h>
#include <fuse3/fuse_lowlevel.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct chip chip = {.llt_mask = 0xff,
			   .mss_mask = 0x3,
			   .counters = MAX_COUNTERS,
			   .llt_mhz = LLT_MHZ,
			   .mss_mhz = MSS_MHZ,
			   .traffic = 1};

static const char *value_of(const char *setting, const char *name)
{
	size_t length = strlen(name);

	if (strncmp(setting, name, length) != 0 || setting[length] != '=')
		return NULL;
	return setting + length + 1;
}

static bool set_number(const char *setting, const char *name, unsigned int *number,
		       unsigned int most)
{
	const char *text = value_of(setting, name);
	unsigned long value;
	char *end;

	if (!text)
		return false;
	value = strtoul(text, &end, 0);
	if (end == text || *end || value > most)
		errx(2, "%s takes a number up to %u", name, most);
	*number = (unsigned int)value;
	return true;
}

static bool set_shape(const char *setting)
{
	return set_number(setting, "llt", &chip.llt_mask, 0xff) ||
	       set_number(setting, "mss", &chip.mss_mask, 0xff) ||
	       set_number(setting, "counters", &chip.counters, MAX_COUNTERS);
}

static void set_behaviour(const char *setting)
{
	static const char *const faults[FAULTS] = {"healthy",	 "deaf",    "refusing",
						   "unreadable", "garbled", "vanished"};

	chip_advance(&chip);
	if (set_number(setting, "llt_mhz", &chip.llt_mhz, 100000) ||
	    set_number(setting, "mss_mhz", &chip.mss_mhz, 100000) ||
	    set_number(setting, "traffic", &chip.traffic, 1000) ||
	    set_number(setting, "saturate", &chip.saturate, 1))
		return;
	for (enum fault fault = 0; fault < FAULTS; fault++) {
		const char *glob = value_of(setting, faults[fault]);

		if (glob && tree_set_fault(glob, fault))
			return;
	}
	errx(2, "%s is no setting, or matches no file", setting);
}

static void say(const char *word)
{
	puts(word);
	fflush(stdout);
}

static bool take_setting(void)
{
	char line[256];

	if (!fgets(line, sizeof(line), stdin))
		return false;
	line[strcspn(line, "\n")] = '\0';
	set_behaviour(line);
	say("done");
	return true;
}

static void serve(struct fuse_session *session)
{
	struct pollfd inputs[] = {{.fd = STDIN_FILENO, .events = POLLIN},
				  {.fd = fuse_session_fd(session), .events = POLLIN}};
	struct fuse_buf request = {0};

	/* A request can be withdrawn between the poll and the read. */
	fcntl(inputs[1].fd, F_SETFL, O_NONBLOCK);
	while (!fuse_session_exited(session) && poll(inputs, 2, -1) > 0) {
		if (inputs[0].revents && !take_setting())
			break;
		if (inputs[1].revents && fuse_session_receive_buf(session, &request) > 0)
			fuse_session_process_buf(session, &request);
	}
	free(request.mem);
}

int main(int count, char **words)
{
	struct fuse *fuse;

	if (count < 2)
		errx(2, "usage: bluefield DIRECTORY [SETTING...]");
	/* poll() would not see lines that wait in a buffer. */
	setvbuf(stdin, NULL, _IONBF, 0);
	for (int i = 2; i < count; i++)
		set_shape(words[i]);
	chip_make_blocks(&chip);
	fuse = tree_mount(&chip, words[1]);
	if (!fuse)
		return 1;
	for (int i = 2; i < count; i++)
		if (!set_shape(words[i]))
			set_behaviour(words[i]);
	say("ready");
	serve(fuse_get_session(fuse));
	fuse_unmount(fuse);
	fuse_destroy(fuse);
	return 0;
}
