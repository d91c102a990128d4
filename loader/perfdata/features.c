// SPDX-License-Identifier: BSD-2-Clause
/* What a recording says about itself: in sections after a file's data, or in a pipe's records. */
#include <stdlib.h>
#include <sys/utsname.h>

#include "base/text.h"
#include "perfdata/recording.h"

#define BUILD_ID_BYTES 20
#define BUILD_ID_HAS_SIZE (1U << 15)

static const char *take_string(struct cursor *contents)
{
	return cursor_text(contents, cursor_u32(contents));
}

static void take_arch(struct recording *recording, const char *arch)
{
	if (!arch || recording->spaces)
		return;
	if (!strcmp(arch, "x86_64"))
		recording->spaces_options.machine = MACHINE_X86_64;
	else if (!strcmp(arch, "aarch64") || !strcmp(arch, "arm64"))
		recording->spaces_options.machine = MACHINE_ARM64;
	else
		snprintf(recording->foreign_arch, sizeof(recording->foreign_arch), "%s", arch);
}

static void take_uname(struct provenance *provenance, uint64_t feature, const char *recorded)
{
	struct utsname ours;

	if (!recorded || uname(&ours))
		return;
	if (feature == FEATURE_RELEASE) {
		provenance->this_release = !strcmp(recorded, ours.release);
		return;
	}
	provenance->this_host = !strcmp(recorded, ours.nodename);
	provenance->other_host = !provenance->this_host;
}

/* Takes over the module. */
static int expect_running(struct spaces *spaces, const char *path, struct module *module)
{
	int err;

	if (!module)
		return -ENOMEM;
	err = spaces_expect(spaces, path, module_build_id(module));
	module_close(module);
	return err;
}

int feature_assume_kernel(struct recording *recording)
{
	if (!recording->provenance.this_host || !recording->provenance.this_release)
		return 0;
	return expect_running(recording->spaces, "[kernel.kallsyms]", module_of_kernel(0))
		       ?: expect_running(recording->spaces, "[vdso]", module_of_vdso(0));
}

/* On arm64 it is the MIDR. */
static void take_cpuid(struct recording *recording, const char *cpuid)
{
	if (cpuid && text_after(cpuid, "0x"))
		recording->folder_options.midr = strtoull(cpuid, NULL, 16);
}

static void take_event_names(struct attrs *attrs, struct cursor *contents)
{
	uint32_t count = cursor_u32(contents), attr_size = cursor_u32(contents);

	for (uint32_t i = 0; i < count && !contents->overrun; i++) {
		uint32_t id_count;
		struct cursor ids;
		const char *name;

		cursor_take(contents, attr_size, 1);
		id_count = cursor_u32(contents);
		name = take_string(contents);
		ids = *contents;
		cursor_take(contents, id_count, sizeof(uint64_t));
		if (id_count)
			attrs_name(attrs_find(attrs, cursor_u64(&ids)), name);
		else if (count == attrs->count)
			attrs_name(attrs->events[i], name);
	}
}

static void take_clock(struct recording *recording, struct cursor *contents)
{
	uint32_t version = cursor_u32(contents);
	uint64_t date, clock;

	cursor_u32(contents); /* which clock */
	date = cursor_u64(contents);
	clock = cursor_u64(contents);
	if (version == 1 && !contents->overrun && date < INT64_MAX / 2 && clock <= date)
		recording->epoch_ns = (int64_t)(date - clock);
}

static int take_build_id(struct recording *recording, uint16_t misc, struct cursor *body)
{
	unsigned int mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
	char hex[2 * BUILD_ID_BYTES + 1] = "";
	size_t size = BUILD_ID_BYTES;
	const uint8_t *id;
	const char *path;

	cursor_u32(body); /* the machine */
	id = cursor_take(body, BUILD_ID_BYTES + 4, 1);
	path = cursor_text(body, body->left);
	if (!id || !path || mode == PERF_RECORD_MISC_GUEST_KERNEL ||
	    mode == PERF_RECORD_MISC_GUEST_USER)
		return 0;
	/* Without a size, shorter ids were padded with zeros. */
	if (misc & BUILD_ID_HAS_SIZE)
		size = id[BUILD_ID_BYTES] < size ? id[BUILD_ID_BYTES] : size;
	else
		while (size && !memcmp(id + size - 4, "\0\0\0", 4))
			size -= 4;
	for (size_t i = 0; i < size; i++)
		snprintf(hex + 2 * i, 3, "%02x", id[i]);
	if (!size)
		return 0;
	recording->provenance.has_build_ids = true;
	return samples_prepare(recording) ?: spaces_expect(recording->spaces, path, hex);
}

int feature_take_build_ids(struct recording *recording, struct cursor records)
{
	int err = 0;

	while (!err && records.left) {
		struct perf_event_header header;
		struct cursor body = {0};

		cursor_copy(&records, &header, sizeof(header));
		body.left = header.size - sizeof(header);
		body.at = cursor_take(&records, body.left, 1);
		if (records.overrun)
			recording_damaged(recording, recording->record_position,
					  "the list of build ids makes no sense");
		else
			err = take_build_id(recording, header.misc, &body);
	}
	return err;
}

int feature_take(struct recording *recording, uint64_t feature, struct cursor contents)
{
	if (feature == FEATURE_BUILD_IDS)
		return feature_take_build_ids(recording, contents);
	/* perf writes an empty section for what it could not find out. */
	if (!contents.left)
		return 0;
	if (feature == FEATURE_ARCH)
		take_arch(recording, take_string(&contents));
	else if (feature == FEATURE_HOST || feature == FEATURE_RELEASE)
		take_uname(&recording->provenance, feature, take_string(&contents));
	else if (feature == FEATURE_CPUID)
		take_cpuid(recording, take_string(&contents));
	else if (feature == FEATURE_EVENT_NAMES)
		take_event_names(&recording->attrs, &contents);
	else if (feature == FEATURE_CLOCK)
		take_clock(recording, &contents);
	if (contents.overrun)
		recording_damaged(recording, recording->record_position,
				  "a description of the machine or its events makes no sense");
	return 0;
}
