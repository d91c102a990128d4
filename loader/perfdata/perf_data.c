// SPDX-License-Identifier: BSD-2-Clause
/* perf.data as a format of ktally_file_open(): its options and life cycle. */
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/error.h"
#include "perfdata/recording.h"

#ifdef __aarch64__
#define THIS_MACHINE MACHINE_ARM64
#else
#define THIS_MACHINE MACHINE_X86_64
#endif

void recording_damaged(struct recording *recording, uint64_t position, const char *what)
{
	struct recorded_losses *lost = &recording->lost;

	if (!lost->damaged++)
		snprintf(lost->first_damage, sizeof(lost->first_damage), "at byte %" PRIu64 ": %s",
			 position, what);
}

int recording_check_view(const struct recording *recording)
{
	enum profile_view view = recording->folder_options.view;

	if (view == VIEW_SPE && !recording->aux.is_spe)
		return fail(recording->error, ENODATA,
			    "the recording has no Arm SPE data; leave out --spe, or record with "
			    "\"perf record -e arm_spe//\"");
	if (view != VIEW_BRANCHES)
		return 0;
	for (size_t i = 0; i < recording->attrs.count; i++)
		if (recording->attrs.events[i]->attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
			return 0;
	return fail(recording->error, ENODATA,
		    "the recording has no branch records; leave out --branches, or record with "
		    "\"perf record -b\"");
}

static int choose_keys(struct recording *recording, const char *by)
{
	struct keys *keys = &recording->target.keys;
	char *rest = folder_take_keys(by, &recording->folder_options.by_line);
	bool usable;

	if (!rest)
		return -ENOMEM;
	usable = !keys_parse(keys, rest, 0, NULL);
	free(rest);
	for (int key = 0; key < KEY_COUNT; key++)
		usable &= !keys->by[key] || key == KEY_PROCESS || key == KEY_THREAD ||
			  key == KEY_COMM || key == KEY_CPU;
	if (!usable)
		return fail(recording->error, EINVAL,
			    "cannot cut a perf.data file by \"%s\"; for its samples, --by takes "
			    "process, thread, comm, cpu and line",
			    by);
	return 0;
}

/* All of the recording, with nothing from the machine that reads it. */
static int make_target(struct recording *recording, const struct ktally_file_options *options)
{
	struct target *target = &recording->target;
	int err = choose_keys(recording, options->by);

	if (err)
		return err;
	if (options->max_rows > LARGEST_MAX_ROWS)
		return fail(recording->error, E2BIG, "--max-rows is past the limit of %u",
			    LARGEST_MAX_ROWS);
	target->max_rows = options->max_rows ?: DEFAULT_MAX_ROWS;
	recording->selector =
		(struct selector){.kind = KTALLY_SELECT_MACHINE, .label = "recording"};
	target->selectors.items = &recording->selector;
	target->selectors.count = 1;
	target->selectors.whole_machine = true;
	if (!target->keys.by[KEY_CPU])
		return 0;
	target->topology.cpu_count = ANY_CPU;
	target->topology.places = calloc(ANY_CPU, sizeof(*target->topology.places));
	return target->topology.places ? 0 : -ENOMEM;
}

static int take_root(struct recording *recording, const char *root)
{
	struct stat info;
	int cause = stat(root, &info) ? errno : S_ISDIR(info.st_mode) ? 0 : ENOTDIR;

	if (cause)
		return fail(recording->error, EINVAL,
			    "cannot use --root \"%s\": %s; name the directory that stands for the "
			    "recorded machine's /",
			    root, strerror(cause));
	recording->spaces_options.root = recording->root = strdup(root);
	return recording->root ? 0 : -ENOMEM;
}

static int take_options(struct recording *recording, const struct ktally_file_options *options)
{
	if (options->flags & KTALLY_FILE_BRANCHES && options->flags & KTALLY_FILE_SPE)
		return fail(recording->error, EINVAL,
			    "--branches and --spe are two views; pick one");
	if (options->flags & KTALLY_FILE_BRANCHES)
		recording->folder_options.view = VIEW_BRANCHES;
	if (options->flags & KTALLY_FILE_SPE)
		recording->folder_options.view = VIEW_SPE;
	recording->folder_options.max_stacks = options->max_rows;
	recording->sink = options->sink;
	recording->sink_context = options->sink_context;
	recording->spaces_options.machine = THIS_MACHINE;
	if (options->root) {
		int err = take_root(recording, options->root);

		if (err)
			return err;
	}
	return symbol_mode_parse(&recording->spaces_options.symbols, options->symbols,
				 recording->error)
		       ?: make_target(recording, options);
}

static void close_recording(void *reader)
{
	struct recording *recording = reader;

	if (!recording)
		return;
	ledger_free(&recording->ledger);
	if (recording->folder)
		folder_free(recording->folder);
	if (recording->spaces)
		spaces_free(recording->spaces);
	dict_clear(&recording->names_in_use);
	dict_clear(&recording->last_counts);
	threads_free(&recording->threads);
	spe_free(&recording->aux);
	queue_free(&recording->queue);
	ZSTD_freeDStream(recording->unpacker.stream);
	free(recording->unpacker.bytes);
	attrs_free(&recording->attrs);
	source_close(&recording->source);
	free(recording->target.topology.places);
	free(recording->root);
	free(recording);
}

static int open_recording(const struct input *input, const struct ktally_file_options *options,
			  void **reader, struct ktally_error *error)
{
	struct recording *recording = calloc(1, sizeof(*recording));
	int err;

	*reader = NULL;
	if (!recording)
		return fail_memory(error);
	recording->error = error;
	recording->queue = (struct queue){.deliver = replay_record, .context = recording};
	err = take_options(recording, options) ?: header_read(recording, input);
	if (!err && !recording->is_pipe_form && recording->folder_options.view == VIEW_BRANCHES)
		err = recording_check_view(recording);
	if (err)
		close_recording(recording);
	else
		*reader = recording;
	return err == -ENOMEM ? fail_memory(error) : err;
}

static int read_recording(void *reader, struct ktally_report **report, struct ktally_error *error)
{
	struct recording *recording = reader;
	int err;

	*report = NULL;
	if (recording->reported)
		return 0;
	recording->reported = true;
	recording->error = error;
	err = scan_records(recording);
	if (!err && !recording->attrs.count)
		err = fail(error, EBADMSG,
			   "this perf.data stream is cut short or damaged before its first event; "
			   "see whether perf failed");
	if (!err)
		err = recording_check_view(recording) ?: summary_make(recording, report);
	return err == -ENOMEM ? fail_memory(error) : err;
}

const struct file_format perf_data_format = {
	.open = open_recording,
	.read = read_recording,
	.close = close_recording,
};
