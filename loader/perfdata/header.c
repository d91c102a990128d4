// SPDX-License-Identifier: BSD-2-Clause
/* The start of a perf.data file, and the sections that it points to. */
#include <stdlib.h>

#include "base/error.h"
#include "perfdata/recording.h"

#define PIPE_HEADER_SIZE 16
#define MAX_ATTR_BYTES 4096
#define MAX_SECTION_BYTES ((uint64_t)256 << 20)

struct section {
	uint64_t offset;
	uint64_t size;
};

struct file_header {
	char magic[8];
	uint64_t size;
	uint64_t attr_entry_size;
	struct section attrs;
	struct section data;
	struct section event_types;
	uint64_t features[4];
};

static int unreadable(const struct recording *recording, const char *part)
{
	if (recording->source.failure)
		return fail(recording->error, recording->source.failure,
			    "cannot read the recording: %s", strerror(recording->source.failure));
	return fail(recording->error, EBADMSG,
		    "the %s of this perf.data file is cut short or damaged, so no sample can be "
		    "read; copy or record it again",
		    part);
}

/* Gives -EBADMSG if the file does not hold it. The caller frees `*bytes`, whatever the result. */
static int load(struct recording *recording, struct section section, uint8_t **bytes)
{
	uint8_t last;

	*bytes = NULL;
	if (section.size > MAX_SECTION_BYTES ||
	    (section.size &&
	     !source_read_at(&recording->source, section.offset + section.size - 1, &last, 1)))
		return -EBADMSG;
	*bytes = malloc(section.size + 1);
	if (!*bytes)
		return -ENOMEM;
	return source_read_at(&recording->source, section.offset, *bytes, section.size) ? 0
											: -EBADMSG;
}

static int read_attr(struct recording *recording, uint64_t position, size_t size)
{
	uint8_t attr[MAX_ATTR_BYTES], *ids = NULL;
	struct section section;
	int err = -EBADMSG;

	if (source_read_at(&recording->source, position, attr, size) &&
	    source_read_at(&recording->source, position + size, &section, sizeof(section)))
		err = load(recording, section, &ids);
	if (!err)
		err = attrs_add(&recording->attrs, (struct cursor){.at = attr, .left = size},
				(struct cursor){.at = ids, .left = section.size}, recording->error);
	free(ids);
	return err == -EBADMSG ? unreadable(recording, "list of events") : err;
}

static int read_attrs(struct recording *recording, const struct file_header *header)
{
	uint64_t entry = header->attr_entry_size, size = entry - sizeof(struct section);
	int err = 0;

	if (size < PERF_ATTR_SIZE_VER0 || size > MAX_ATTR_BYTES || header->attrs.size < entry)
		return unreadable(recording, "header");
	for (uint64_t i = 0; !err && i < header->attrs.size / entry; i++)
		err = read_attr(recording, header->attrs.offset + i * entry, size);
	return err;
}

static bool has_feature(const struct file_header *header, enum feature feature)
{
	return header->features[0] >> feature & 1;
}

static int read_feature(struct recording *recording, const struct file_header *header,
			enum feature feature)
{
	int before = __builtin_popcountll(header->features[0] & ((1ULL << feature) - 1));
	uint64_t position = recording->data_end + (uint64_t)before * sizeof(struct section);
	struct section section;
	uint8_t *bytes = NULL;
	int err = -EBADMSG;

	if (source_read_at(&recording->source, position, &section, sizeof(section)))
		err = load(recording, section, &bytes);
	recording->record_position = err ? position : section.offset;
	if (!err)
		err = feature_take(recording, feature,
				   (struct cursor){.at = bytes, .left = section.size});
	free(bytes);
	return err;
}

/* A file that was cut lacks its last bytes, whichever feature they belong to. */
static bool ends_whole(struct recording *recording, const struct file_header *header)
{
	struct source *source = &recording->source;
	struct section section;
	uint64_t count = 0;
	uint8_t last;

	for (size_t i = 0; i < ARRAY_SIZE(header->features); i++)
		count += (uint64_t)__builtin_popcountll(header->features[i]);
	return !count ||
	       (source_read_at(source, recording->data_end + (count - 1) * sizeof(section),
			       &section, sizeof(section)) &&
		(!section.size ||
		 source_read_at(source, section.offset + section.size - 1, &last, 1)));
}

static int read_features(struct recording *recording, const struct file_header *header)
{
	/* Build ids come last, since what keeps them has to know the machine. */
	static const enum feature wanted[] = {
		FEATURE_ARCH,	     FEATURE_HOST,  FEATURE_RELEASE,  FEATURE_CPUID,
		FEATURE_EVENT_NAMES, FEATURE_CLOCK, FEATURE_BUILD_IDS};
	bool whole;
	uint8_t last;

	/* The scan tells where such a file was cut. */
	if (!source_read_at(&recording->source, recording->data_end - 1, &last, 1))
		return 0;
	whole = ends_whole(recording, header);
	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		int err = has_feature(header, wanted[i])
				  ? read_feature(recording, header, wanted[i])
				  : 0;

		if (err && err != -EBADMSG)
			return err;
		whole &= !err;
	}
	if (!whole)
		recording_damaged(recording, recording->data_end,
				  "the event names and build ids after the records are cut short");
	return 0;
}

static int read_file_form(struct recording *recording, uint64_t size)
{
	struct file_header header = {0};
	int err;

	if (size < offsetof(struct file_header, features) || size > MAX_ATTR_BYTES ||
	    !source_read_at(&recording->source, 0, &header,
			    size < sizeof(header) ? size : sizeof(header)) ||
	    header.data.offset < size || header.data.offset > INT64_MAX / 2)
		return unreadable(recording, "header");
	if (has_feature(&header, FEATURE_DIRECTORY))
		return fail(recording->error, EOPNOTSUPP,
			    "this is one part of a directory from \"perf record --threads\"; read "
			    "it with \"perf inject -i DIRECTORY | ktally report -\"");
	err = read_attrs(recording, &header);
	if (err)
		return err;
	if (!header.data.size || header.data.size > INT64_MAX / 2) {
		recording_damaged(recording, offsetof(struct file_header, data.size),
				  "the header has no size for the data, as when perf is killed");
		source_seek(&recording->source, header.data.offset, UINT64_MAX);
		return 0;
	}
	recording->data_end = header.data.offset + header.data.size;
	source_seek(&recording->source, header.data.offset, recording->data_end);
	return read_features(recording, &header);
}

static bool starts_with(const struct input *input, const char *magic)
{
	return input->start_size >= 8 && !memcmp(input->start, magic, 8);
}

int header_read(struct recording *recording, const struct input *input)
{
	uint64_t size;
	int err;

	if (starts_with(input, "2ELIFREP"))
		return fail(recording->error, EOPNOTSUPP,
			    "this perf.data file is from a big-endian machine; read it with perf");
	if (starts_with(input, "PERFFILE") || starts_with(input, "ELIFFREP"))
		return fail(
			recording->error, EOPNOTSUPP,
			"this perf.data file is in the old format of perf before 3.4; record it "
			"again, or read it with perf");
	if (!starts_with(input, "PERFILE2") || input->start_size < PIPE_HEADER_SIZE)
		return unreadable(recording, "header");
	memcpy(&size, input->start + 8, sizeof(size));
	recording->is_pipe_form = size == PIPE_HEADER_SIZE;
	err = source_open(&recording->source, input, !recording->is_pipe_form, recording->error);
	return err || recording->is_pipe_form ? err : read_file_form(recording, size);
}
