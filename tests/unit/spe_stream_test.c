// SPDX-License-Identifier: BSD-2-Clause
/* The test plays the kernel and the hardware, on pages of its own. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "profile/spe_stream.h"
#include "support/random.h"
#include "support/scratch.h"

#define TIME_ZERO 5000
#define NS_PER_TICK 40
#define NO_CONTEXT 0

static uint8_t aux[256];
static struct spe_stream stream;
static uint64_t written; /* by the hardware, which hands it over at a flush */
static uint64_t flush_flags;
static size_t seen;

static void make_ring(struct perf_ring *ring)
{
	ring->size = (size_t)getpagesize();
	ring->page = mmap(NULL, 2 * ring->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);
	cr_assert_neq(ring->page, MAP_FAILED);
}

static void set_up(void)
{
	stream = (struct spe_stream){.cpu = 3, .aux = aux, .aux_size = sizeof(aux)};
	make_ring(&stream.notices);
	make_ring(&stream.switches);
	stream.switches.page->cap_user_time_zero = 1;
	stream.switches.page->time_zero = TIME_ZERO;
	stream.switches.page->time_shift = 22;
	stream.switches.page->time_mult = NS_PER_TICK << 22;
}

static void tear_down(void)
{
	spe_stream_free(&stream);
	perf_ring_unmap(&stream.notices);
	perf_ring_unmap(&stream.switches);
}

TestSuite(spe_stream, .init = set_up, .fini = tear_down);

static void post(struct perf_ring *ring, uint32_t type, uint16_t misc, const uint64_t body[3])
{
	const uint64_t words[] = {type | (uint64_t)misc << 32 | 32ULL << 48, body[0], body[1],
				  body[2]};

	memcpy((char *)ring->page + ring->size + ring->page->data_head % ring->size, words,
	       sizeof(words));
	ring->page->data_head += sizeof(words);
}

static void post_switch(uint64_t tick, uint64_t from, uint64_t to)
{
	uint64_t time = TIME_ZERO + tick * NS_PER_TICK;

	post(&stream.switches, PERF_RECORD_SWITCH_CPU_WIDE, PERF_RECORD_MISC_SWITCH_OUT,
	     (uint64_t[]){to << 32, from << 32, time});
	post(&stream.switches, PERF_RECORD_SWITCH_CPU_WIDE, 0,
	     (uint64_t[]){from << 32, to << 32, time});
}

static void put(uint8_t header, uint64_t payload)
{
	aux[written++ % sizeof(aux)] = header;
	for (int i = 0; i < 1 << (header >> 4 & 3); i++, payload >>= 8)
		aux[written++ % sizeof(aux)] = (uint8_t)payload;
}

/* Its pc is the thread that it belongs to. */
static void put_record(uint32_t tid, uint64_t tick, uint32_t context)
{
	put(0xb0, tid);
	if (context)
		put(0x65, context);
	put(0x71, tick);
}

static void flush(struct spe_stream *flushed)
{
	struct perf_event_mmap_page *page = flushed->notices.page;

	post(&flushed->notices, PERF_RECORD_AUX, 0,
	     (uint64_t[]){page->aux_head, written - page->aux_head, flush_flags});
	page->aux_head = written;
	flush_flags = 0;
}

static int check(void *context, int cpu, uint32_t tid, const struct spe_record *record)
{
	cr_assert(cpu == 3 && tid == record->pc && !record->latency, "%u has a record of %u", tid,
		  (unsigned int)record->pc);
	seen++;
	return context ? 7 : 0;
}

static void expect_poll(size_t records, uint64_t lost)
{
	seen = stream.lost = 0;
	cr_assert_eq(spe_stream_poll(&stream, flush, check, NULL), 0);
	cr_assert(seen == records && stream.lost == lost, "%zu records, %d lost", seen,
		  (int)stream.lost);
	cr_assert_eq(stream.notices.page->aux_tail, written);
}

Test(spe_stream, context_names_the_thread)
{
	post_switch(1, 8, 9);
	put_record(42, 2, 42);
	expect_poll(1, 0);
	cr_expect(stream.has_context);
	put_record(42, 3, 42);
	cr_expect_eq(spe_stream_poll(&stream, flush, check, &stream), 7);
}

Test(spe_stream, in_a_pid_namespace_only_switches_name_the_thread)
{
	stream.ignores_context = true;
	post_switch(1, 8, 9);
	put_record(9, 2, 31337);
	expect_poll(1, 0);
	cr_expect_not(stream.has_context, "the switches are still needed");
}

Test(spe_stream, switches_name_the_thread_through_many_wraps)
{
	uint64_t state = 1, tick = 0;
	uint32_t tid = 100;

	for (int round = 0; round < 500; round++) {
		size_t records = 0;

		for (uint64_t steps = 1 + random_next(&state) % 13; steps; steps--) {
			uint32_t next = (uint32_t)(random_next(&state) % 1000);

			put_record(tid, ++tick, NO_CONTEXT);
			records++;
			if (round && next % 3)
				continue;
			post_switch(++tick, tid, next);
			tid = next;
		}
		expect_poll(records, 0);
		cr_assert_eq(stream.turn_count, 1, "old switches are forgotten");
	}
}

Test(spe_stream, a_thread_that_never_switches)
{
	put_record(5, 1, NO_CONTEXT);
	expect_poll(0, 1);
	put_record(5, 2, NO_CONTEXT);
	post(&stream.switches, PERF_RECORD_SAMPLE, 0, (uint64_t[]){5ULL << 32, TIME_ZERO + 100, 0});
	put_record(5, 3, NO_CONTEXT);
	expect_poll(2, 0);
	stream.switches.page->cap_user_time_zero = 0;
	put_record(5, 4, NO_CONTEXT);
	expect_poll(0, 1);
}

Test(spe_stream, a_half_written_page_gives_no_time)
{
	post_switch(10, 1, 2);
	stream.switches.page->lock = 1;
	stream.switches.page->time_zero += 1000;
	put_record(1, 5, NO_CONTEXT);
	expect_poll(0, 1);
}

Test(spe_stream, lost_switches_are_not_guessed)
{
	post_switch(10, 1, 2);
	post(&stream.switches, PERF_RECORD_LOST, 0, (uint64_t[]){0, 4, 0});
	post_switch(20, 3, 4);
	put_record(1, 5, NO_CONTEXT);
	put_record(99, 15, NO_CONTEXT);
	put_record(4, 25, NO_CONTEXT);
	expect_poll(2, 1);
	for (size_t i = 0; i < stream.switches.size / 64; i++)
		post_switch(30, 4, 4);
	put_record(99, 35, NO_CONTEXT);
	expect_poll(0, 1);
}

Test(spe_stream, a_narrow_timer_is_widened)
{
	const uint64_t wrap = 1ULL << 32;

	stream.switches.page->cap_user_time_short = 1;
	stream.switches.page->time_mask = wrap - 1;
	stream.switches.page->time_cycles = 3 * wrap - 5;
	post_switch(3 * wrap, 1, 2);
	put_record(1, wrap - 9, NO_CONTEXT);
	put_record(2, 9, NO_CONTEXT);
	expect_poll(2, 0);
}

Test(spe_stream, flags_count_as_losses_and_drop_a_cut_record)
{
	put_record(1, 1, 1);
	put(0x98, 77);
	put(0xb0, 99);
	written -= 3;
	flush_flags = PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL;
	flush(&stream);
	put_record(2, 2, 2);
	expect_poll(2, 1);
	flush_flags = PERF_AUX_FLAG_COLLISION;
	put_record(3, 3, 3);
	expect_poll(1, 1);
}

Test(spe_stream, midr)
{
	char *sysfs = scratch_create();

	cr_expect_eq(spe_machine_midr(sysfs), 0);
	scratch_write(sysfs, "devices/system/cpu/cpu0/regs/identification/midr_el1",
		      "0x00000000410fd0c1\n");
	cr_expect_eq(spe_machine_midr(sysfs), 0x410fd0c1);
	scratch_remove(sysfs);
}
