// SPDX-License-Identifier: BSD-2-Clause
#include "support/perf_stream.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define RECORD_ATTR 64
#define RECORD_FINISHED_ROUND 68
#define FILE_HEADER_SIZE 104
#define ATTR_SIZE sizeof(struct perf_event_attr)
#define ATTR_RECORD_SIZE (sizeof(struct perf_event_header) + ATTR_SIZE + sizeof(uint64_t))

void bytes_add(struct bytes *bytes, const void *data, size_t size)
{
	size_t capacity = 64;

	if (!size)
		return;
	while (capacity < bytes->size + size)
		capacity *= 2;
	if (!bytes->data || bytes->size <= capacity / 2)
		bytes->data = realloc(bytes->data, capacity);
	if (!bytes->data)
		abort();
	memcpy(bytes->data + bytes->size, data, size);
	bytes->size += size;
}

void stream_begin(struct bytes *stream)
{
	*stream = (struct bytes){0};
	bytes_add(stream, "PERFILE2", 8);
	bytes_add(stream, WORDS(16));
}

void stream_record(struct bytes *stream, uint32_t type, uint16_t misc, const void *body,
		   size_t size)
{
	struct perf_event_header header = {type, misc, (uint16_t)(sizeof(header) + size)};

	bytes_add(stream, &header, sizeof(header));
	bytes_add(stream, body, size);
}

void stream_event(struct bytes *stream, struct perf_event_attr attr, uint64_t id)
{
	struct {
		struct perf_event_attr attr;
		uint64_t id;
	} body = {attr, id};

	body.attr.size = sizeof(attr);
	body.attr.sample_id_all = 1;
	body.attr.sample_type |= USUAL_FIELDS;
	stream_record(stream, RECORD_ATTR, 0, &body, sizeof(body));
}

void stream_comm(struct bytes *stream, uint64_t time, uint32_t pid, uint32_t tid, const char *comm)
{
	uint64_t name = 0;

	memcpy(&name, comm, strnlen(comm, sizeof(name) - 1));
	stream_record(stream, PERF_RECORD_COMM, 0,
		      WORDS(PAIR(pid, tid), name, PAIR(pid, tid), time, 0, 1));
}

void stream_map(struct bytes *stream, uint64_t time, uint32_t pid, uint64_t start, const char *path)
{
	uint64_t name[2] = {0};

	memcpy(name, path, strnlen(path, sizeof(name) - 1));
	stream_record(stream, PERF_RECORD_MMAP, PERF_RECORD_MISC_USER,
		      WORDS(PAIR(pid, pid), start, 0x1000, 0, name[0], name[1], PAIR(pid, pid),
			    time, 0, 1));
}

void stream_sample(struct bytes *stream, uint64_t time, uint32_t pid, uint64_t ip)
{
	stream_record(stream, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
		      WORDS(1, ip, PAIR(pid, pid), time, 0));
}

void stream_round(struct bytes *stream)
{
	stream_record(stream, RECORD_FINISHED_ROUND, 0, NULL, 0);
}

struct bytes stream_to_file(struct bytes stream)
{
	const uint8_t *attrs = stream.data + 16, *end = stream.data + stream.size, *data = attrs;
	uint64_t count = 0, entry = ATTR_SIZE + 16, ids;
	struct bytes file = {0};

	for (; data < end && data[0] == RECORD_ATTR; data += ATTR_RECORD_SIZE)
		count++;
	ids = FILE_HEADER_SIZE + count * entry;
	bytes_add(&file, "PERFILE2", 8);
	bytes_add(&file, WORDS(FILE_HEADER_SIZE, entry, FILE_HEADER_SIZE, count * entry,
			       ids + 8 * count, (uint64_t)(end - data), 0, 0, 0, 0, 0, 0));
	for (size_t i = 0; i < count; i++) {
		bytes_add(&file, attrs + i * ATTR_RECORD_SIZE + 8, ATTR_SIZE);
		bytes_add(&file, WORDS(ids + 8 * i, 8));
	}
	for (size_t i = 0; i < count; i++)
		bytes_add(&file, attrs + i * ATTR_RECORD_SIZE + 8 + ATTR_SIZE, 8);
	bytes_add(&file, data, (size_t)(end - data));
	free(stream.data);
	return file;
}

int reading_of_fd(struct reading *reading, int fd)
{
	struct ktally_report *second = NULL;
	struct ktally_file *file = NULL;
	int err;

	ktally_report_free(reading->report);
	reading->report = NULL;
	reading->error = (struct ktally_error){0};
	reading->options.size = sizeof(reading->options);
	err = ktally_file_open(fd, &reading->options, &file, &reading->error);
	if (!err)
		err = ktally_file_read(file, &reading->report, &reading->error);
	if (!err)
		cr_assert(reading->report && !ktally_file_read(file, &second, NULL) && !second);
	else
		cr_assert(reading->error.code == -err && reading->error.message[0]);
	ktally_file_close(file);
	return err;
}

int reading_of_bytes(struct reading *reading, const uint8_t *data, size_t size)
{
	int fd = memfd_create("perf.data", MFD_CLOEXEC), err;

	cr_assert(fd >= 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
	err = reading_of_fd(reading, fd);
	close(fd);
	return err;
}

uint64_t reading_loss(const struct reading *reading, const char *cause)
{
	const struct ktally_loss *loss;

	for (size_t i = 0; (loss = ktally_report_loss(reading->report, i)); i++)
		if (!strcmp(loss->cause, cause))
			return loss->count;
	return 0;
}

bool reading_notes(const struct reading *reading, const char *part)
{
	const char *note;

	for (size_t i = 0; (note = ktally_report_note(reading->report, i)); i++)
		if (strstr(note, part))
			return true;
	return false;
}

int64_t reading_value(const struct reading *reading, const struct ktally_row *row,
		      const char *column)
{
	const struct ktally_column *found;
	size_t i = 0;

	while ((found = ktally_report_column(reading->report, i)) &&
	       strcmp(found->name, column) != 0)
		i++;
	cr_assert(found, "there is no column %s", column);
	return (row ?: ktally_report_total(reading->report))->values[i].integer;
}

struct ktally_value record_field(const struct ktally_record *record, const char *name)
{
	for (size_t i = 0; i < record->key_count; i++)
		if (!strcmp(record->keys[i].column->name, name))
			return record->keys[i].value;
	for (size_t i = 0; i < record->value_count; i++)
		if (!strcmp(record->values[i].column->name, name))
			return record->values[i].value;
	return (struct ktally_value){.type = KTALLY_NULL};
}
