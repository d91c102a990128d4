// SPDX-License-Identifier: BSD-2-Clause
/* A file with the layout of a BPF ring buffer stands in for one whose writer is preempted. */
#include <criterion/criterion.h>
#include <linux/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "meter/stream_end.h"

#define RING_BYTES 4096
#define FOR_EVER (1000 * SECOND_NS)

static struct stream_end end;
static uint64_t *read_up_to, *begun_up_to, lost;
static char *data;
static uint32_t *unfinished;
static int looks, finishing_look, delivered;

static uint32_t *head_at(uint64_t position)
{
	return (uint32_t *)(data + position % RING_BYTES);
}

static uint64_t room_for(uint32_t length)
{
	return BPF_RINGBUF_HDR_SZ + (length + 7ULL) / 8 * 8;
}

static void put(uint32_t length)
{
	*head_at(*begun_up_to) = length;
	*begun_up_to += room_for(length);
}

static void put_unfinished(uint32_t length)
{
	unfinished = head_at(*begun_up_to);
	put(length);
	*unfinished |= BPF_RINGBUF_BUSY_BIT;
}

static int consume(void *context)
{
	(void)context;
	if (++looks == finishing_look)
		*unfinished &= ~BPF_RINGBUF_BUSY_BIT;
	while (*read_up_to < *begun_up_to && !(*head_at(*read_up_to) & BPF_RINGBUF_BUSY_BIT)) {
		*read_up_to += room_for(*head_at(*read_up_to));
		if (end.given_up)
			end.given_up--;
		else
			delivered++;
	}
	return 0;
}

static void set_up(void)
{
	size_t page = (size_t)getpagesize(), size = 2 * page + RING_BYTES;
	int fd = memfd_create("ring", MFD_CLOEXEC);
	char *pages;

	cr_assert(fd >= 0 && !ftruncate(fd, (off_t)size));
	pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	cr_assert(pages != MAP_FAILED);
	read_up_to = (uint64_t *)pages;
	begun_up_to = (uint64_t *)(pages + page);
	data = pages + 2 * page;
	end = (struct stream_end){.ring_fd = fd, .ring_bytes = RING_BYTES, .consume = consume};
	/* The records that follow lie across the ring's end. */
	*read_up_to = *begun_up_to = 3 * RING_BYTES - 160;
	put(64);
	put_unfinished(61);
	put(100);
	put(8);
}

TestSuite(stream_end, .init = set_up, .timeout = 60);

Test(stream_end, a_late_writer_is_waited_for)
{
	end.patience_ns = FOR_EVER;
	finishing_look = 4;
	cr_assert_eq(stream_end_drain(&end, &lost), 0);
	cr_expect_eq(looks, 4);
	cr_expect_eq(delivered, 4);
	cr_expect_eq(lost, 0);
}

Test(stream_end, what_a_stuck_writer_hides_is_lost_once)
{
	end.patience_ns = MILLISECOND_NS;
	cr_assert_eq(stream_end_drain(&end, &lost), 0);
	cr_expect_eq(delivered, 1);
	cr_expect_eq(lost, 3);

	end.patience_ns = FOR_EVER;
	put(16);
	cr_assert_eq(stream_end_drain(&end, &lost), 0);
	cr_expect_eq(lost, 4);

	finishing_look = looks + 1;
	put(16);
	cr_assert_eq(stream_end_drain(&end, &lost), 0);
	cr_expect_eq(delivered, 2);
	cr_expect_eq(lost, 4);
}
