// SPDX-License-Identifier: BSD-2-Clause
/* Recordings from other machines, compared with perf sample by sample, and then damaged. */
#include <criterion/criterion.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "support/perf_stream.h"
#include "support/random.h"

#define SMALL_FILE_BYTES 60000

/* Samples as text, one a line. */
struct listing {
	FILE *stream;
	char *text;
	size_t size;
};

struct listings {
	struct listing owners;
	struct listing addresses;
	int64_t samples;
};

static void find_files(glob_t *files)
{
	char pattern[4096];

	snprintf(pattern, sizeof(pattern), "%s/perf/*.data*",
		 getenv("KTALLY_DATA") ?: "../shared/data");
	if (glob(pattern, 0, NULL, files))
		cr_skip_test("the public recordings are not here; set KTALLY_DATA");
}

static void begin(struct listing *listing)
{
	listing->stream = open_memstream(&listing->text, &listing->size);
	cr_assert(listing->stream);
}

static void list_record(void *context, const struct ktally_record *record)
{
	struct listings *ours = context;
	FILE *addresses = ours->addresses.stream;
	struct ktally_value comm, cpu;
	int64_t tid;

	if (!record)
		return;
	ours->samples++;
	comm = record_field(record, "comm");
	cpu = record_field(record, "cpu");
	tid = record_field(record, "tid").integer;
	if (comm.type == KTALLY_TEXT)
		fprintf(ours->owners.stream, "%s", comm.text);
	else
		fprintf(ours->owners.stream, ":%" PRId64, tid);
	fprintf(ours->owners.stream, " %" PRId64 "/%" PRId64 " %s:\n",
		record_field(record, "pid").integer, tid, record_field(record, "event").text);

	if (cpu.type == KTALLY_INTEGER)
		fprintf(addresses, "%" PRId64 " ", cpu.integer);
	fprintf(addresses, "%" PRId64 " period %" PRId64, record->time_ns,
		record_field(record, "period").integer);
	for (size_t i = 0; i < record->stack_depth; i++)
		if (!record->stack[i]->inlined)
			fprintf(addresses, " %" PRIx64, record->stack[i]->address);
	for (size_t i = 0; i < record->branch_count; i++) {
		const struct ktally_branch *branch = record->branches[i];

		fprintf(addresses, " %" PRIx64 ">%" PRIx64 "/%u%s%s", branch->from->address,
			branch->to->address, branch->cycles, branch->mispredicted ? "M" : "",
			branch->predicted ? "P" : "");
	}
	fputc('\n', addresses);
}

static FILE *start_perf(const char *arguments, const char *path)
{
	FILE *perf;

	setenv("RECORDING", path, 1);
	perf = popen(arguments, "r"); // NOLINT(cert-env33-c)
	cr_assert(perf);
	return perf;
}

static void finish_perf(FILE *perf)
{
	int status = pclose(perf);

	if (WEXITSTATUS(status) == 127)
		cr_skip_test("perf is not installed");
	cr_assert_eq(status, 0);
}

static void list_perf_owners(FILE *out, const char *path)
{
	FILE *perf = start_perf(
		"perf script -f -i \"$RECORDING\" -F comm,pid,tid,event 2>/dev/null", path);
	char line[1024], *rest;

	while (fgets(line, sizeof(line), perf)) {
		const char *gap = "";

		for (char *word = strtok_r(line, " \n", &rest); word;
		     word = strtok_r(NULL, " \n", &rest), gap = " ")
			fprintf(out, "%s%s", gap, word);
		fputc('\n', out);
	}
	finish_perf(perf);
}

/* "CPU TIME 0xOFFSET [SIZE]: PERF_RECORD_SAMPLE(IP, MISC): PID/TID: IP period: N ..." */
static uint64_t list_perf_head(FILE *out, const char *line)
{
	const char *period = strstr(line, " period: "), *ip = period;

	cr_assert(period);
	while (ip[-1] != ' ')
		ip--;
	fprintf(out, "%.*s period %llu", (int)(strstr(line, " 0x") - line), line,
		strtoull(period + strlen(" period: "), NULL, 10));
	return strtoull(ip, NULL, 16);
}

/* "FROM -> TO N cycles MP" */
static void list_perf_branch(FILE *out, uint64_t from, char *rest)
{
	uint64_t to = strtoull(rest + strlen(" -> "), &rest, 16);
	unsigned long cycles = strtoul(rest, &rest, 10);
	const char *flags = text_after(rest, " cycles ");

	cr_assert(flags);
	fprintf(out, " %" PRIx64 ">%" PRIx64 "/%lu%s%s", from, to, cycles,
		flags[0] == 'M' ? "M" : "", flags[1] == 'P' ? "P" : "");
}

static void list_perf_addresses(FILE *out, const char *path)
{
	FILE *perf = start_perf("perf report -f -D -i \"$RECORDING\" 2>/dev/null", path);
	bool in_sample = false, has_frames = false;
	char line[1024], *rest;
	uint64_t ip = 0, address;

	while (fgets(line, sizeof(line), perf)) {
		bool is_entry = text_after(line, "..... ");

		if (strstr(line, "]: PERF_RECORD_SAMPLE(")) {
			ip = list_perf_head(out, line);
			in_sample = true;
			has_frames = false;
		}
		if (!in_sample)
			continue;
		if (!has_frames && (line[0] == '\n' || strstr(line, "... branch stack"))) {
			fprintf(out, " %" PRIx64, ip);
			has_frames = true;
		}
		if (line[0] == '\n') {
			fputc('\n', out);
			in_sample = false;
		}
		if (!is_entry)
			continue;
		address = strtoull(strchr(line, ':') + 1, &rest, 16);
		if (text_after(rest, " -> ")) {
			list_perf_branch(out, address, rest);
		} else if (address < (uint64_t)PERF_CONTEXT_MAX) {
			fprintf(out, " %" PRIx64, address);
			has_frames = true;
		}
	}
	finish_perf(perf);
}

static void expect_same(const char *path, struct listing *ours, struct listing *perfs)
{
	size_t at = 0, line = 0;

	fclose(ours->stream);
	fclose(perfs->stream);
	for (; ours->text[at] && ours->text[at] == perfs->text[at]; at++)
		if (ours->text[at] == '\n')
			line = at + 1;
	cr_expect(ours->text[at] == perfs->text[at], "%s:\nours: %.*s\nperf: %.*s", path,
		  (int)strcspn(ours->text + line, "\n"), ours->text + line,
		  (int)strcspn(perfs->text + line, "\n"), perfs->text + line);
	free(ours->text);
	free(perfs->text);
}

static void compare_with_perf(const char *path)
{
	struct listings ours = {0}, perfs = {0};
	struct reading reading = {.options = {.sink = list_record, .sink_context = &ours}};
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	begin(&ours.owners);
	begin(&ours.addresses);
	begin(&perfs.owners);
	begin(&perfs.addresses);
	cr_assert_eq(reading_of_fd(&reading, fd), 0, "%s: %s", path, reading.error.message);
	close(fd);
	cr_expect(ours.samples > 0 && !reading_loss(&reading, "damaged"), "%s", path);
	cr_expect_eq(reading_value(&reading, NULL, "samples"), ours.samples, "%s", path);
	list_perf_owners(perfs.owners.stream, path);
	list_perf_addresses(perfs.addresses.stream, path);
	expect_same(path, &ours.owners, &perfs.owners);
	expect_same(path, &ours.addresses, &perfs.addresses);
	ktally_report_free(reading.report);
}

Test(perf_data_public, samples_chains_and_branches_agree_with_perf)
{
	glob_t files;

	find_files(&files);
	for (size_t i = 0; i < files.gl_pathc; i++)
		compare_with_perf(files.gl_pathv[i]);
	globfree(&files);
}

static void look_at_record(void *context, const struct ktally_record *record)
{
	for (size_t i = 0; record && i < record->stack_depth; i++)
		*(size_t *)context += strlen(record->stack[i]->binary ?: "");
}

static void damage_at_random(const uint8_t *whole, size_t size, uint64_t *seed)
{
	static const uint64_t words[] = {0, 1, 8, 0xffff, INT64_MAX, UINT64_MAX, UINT64_MAX - 7};
	size_t seen = 0;
	struct reading reading = {.options = {.by = "thread,cpu", .symbols = "none"}};
	uint8_t *copy = memcpy(malloc(size), whole, size);

	for (uint64_t n = random_next(seed) % 12 + 1; n; n--) {
		/* The header and the features are small, and have the most to get wrong. */
		size_t range = random_next(seed) % 2 ? size - 8 : 600;
		size_t at = random_next(seed) % range;

		at = random_next(seed) % 3 ? at : size - 8 - at;
		if (random_next(seed) % 2)
			copy[at] = (uint8_t)random_next(seed);
		else
			memcpy(copy + at / 8 * 8, &words[random_next(seed) % 7], 8);
	}
	reading.options.flags = random_next(seed) % 4 ? 0 : KTALLY_FILE_BRANCHES;
	reading.options.sink = random_next(seed) % 2 ? look_at_record : NULL;
	reading.options.sink_context = &seen;
	cr_expect_neq(reading_of_bytes(&reading, copy, size), -ENOMEM);
	ktally_report_free(reading.report);
	free(copy);
}

static void cut_at_random(const uint8_t *whole, size_t size, uint64_t *seed)
{
	struct reading reading = {.options.symbols = "none"};
	int64_t before = 0;

	/* Records fill whole words, so no odd size is that of a whole recording. */
	for (size_t cut = 1; cut < size; cut += random_next(seed) % (size / 30) * 2) {
		if (reading_of_bytes(&reading, whole, cut)) {
			cr_expect_eq(before, 0, "%s", reading.error.message);
			continue;
		}
		cr_expect(reading_loss(&reading, "damaged") && reading_notes(&reading, "at byte"),
			  "cut at %zu of %zu", cut, size);
		cr_expect_geq(reading_value(&reading, NULL, "samples"), before);
		before = reading_value(&reading, NULL, "samples");
	}
	ktally_report_free(reading.report);
}

Test(perf_data_public, cut_and_damaged_copies_are_survived)
{
	uint64_t seed = 6;
	glob_t files;

	find_files(&files);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		char *whole;
		size_t size;

		if (file_read(files.gl_pathv[i], SMALL_FILE_BYTES, &whole, &size))
			continue;
		cut_at_random((uint8_t *)whole, size, &seed);
		for (int turn = 0; turn < 120; turn++)
			damage_at_random((uint8_t *)whole, size, &seed);
		free(whole);
	}
	globfree(&files);
}
