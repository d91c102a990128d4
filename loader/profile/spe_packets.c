// SPDX-License-Identifier: BSD-2-Clause
#include "profile/spe_packets.h"

#include <string.h>

#define ADDRESS_BITS (UINT64_MAX >> 8)

enum packet_kind {
	PACKET_BAD,
	PACKET_PADDING,
	PACKET_END,
	PACKET_TIMESTAMP,
	PACKET_EVENTS,
	PACKET_SOURCE,
	PACKET_CONTEXT,
	PACKET_OPERATION,
	PACKET_ADDRESS,
	PACKET_COUNTER,
};

struct packet {
	enum packet_kind kind;
	unsigned int index;
	size_t header_size;
	size_t payload_size;
};

static enum packet_kind kind_of(uint8_t header)
{
	if (header <= 1)
		return header ? PACKET_END : PACKET_PADDING;
	if (header == 0x71)
		return PACKET_TIMESTAMP;
	if ((header & 0xce) == 0x42)
		return header & 1 ? PACKET_SOURCE : PACKET_EVENTS;
	if ((header & 0xfc) == 0x64)
		return PACKET_CONTEXT;
	if ((header & 0xfc) == 0x48)
		return PACKET_OPERATION;
	if ((header & 0xf8) == 0xb0)
		return PACKET_ADDRESS;
	return (header & 0xf8) == 0x98 ? PACKET_COUNTER : PACKET_BAD;
}

static struct packet short_packet(uint8_t header)
{
	enum packet_kind kind = kind_of(header);

	return (struct packet){.kind = kind,
			       .index = header & 7U,
			       .header_size = 1,
			       .payload_size = kind > PACKET_END ? 1U << (header >> 4 & 3) : 0};
}

/* Two header bytes: a wider index, or from early versions, padding up to a boundary. */
static struct packet extended_packet(const uint8_t *header, uint64_t position)
{
	struct packet packet = short_packet(header[1]);
	size_t boundary = 2U << (header[0] & 3);

	if (packet.kind == PACKET_PADDING) {
		packet.header_size = boundary - position % boundary;
		return packet;
	}
	if (packet.kind != PACKET_ADDRESS && packet.kind != PACKET_COUNTER)
		return (struct packet){.kind = PACKET_BAD, .header_size = 1};
	packet.index |= (header[0] & 3U) << 3;
	packet.header_size = 2;
	return packet;
}

static unsigned int exception_level(uint64_t payload)
{
	return payload >> 61 & 3;
}

/* The top byte holds other things. It is all ones in the normal world's kernel, at EL1 or EL2. */
static uint64_t code_address(uint64_t payload)
{
	unsigned int level = exception_level(payload);

	return payload >> 63 && (level == 1 || level == 2) ? payload | ~ADDRESS_BITS
							   : payload & ADDRESS_BITS;
}

/* These two return the field that they filled, or 0 for an index that means nothing to us. */
static unsigned int set_address(struct spe_record *record, unsigned int index, uint64_t payload)
{
	switch (index) {
	case 0:
		record->pc = code_address(payload);
		record->kernel = exception_level(payload) != 0;
		return SPE_PC;
	case 1:
		record->target = code_address(payload);
		return SPE_TARGET;
	case 2:
		record->virtual_address = (payload >> 52 & 0xf) == 0xf ? payload | ~ADDRESS_BITS
								       : payload & ADDRESS_BITS;
		return SPE_VIRTUAL;
	case 3:
		record->physical_address = payload & ADDRESS_BITS;
		return SPE_PHYSICAL;
	default:
		return 0;
	}
}

static unsigned int set_counter(struct spe_record *record, unsigned int index, uint32_t cycles)
{
	switch (index) {
	case 0:
		record->latency = cycles;
		return SPE_LATENCY;
	case 1:
		record->issue_latency = cycles;
		return SPE_ISSUE_LATENCY;
	case 2:
		record->translation_latency = cycles;
		return SPE_TRANSLATION_LATENCY;
	default:
		return 0;
	}
}

static unsigned int set_field(struct spe_record *record, struct packet packet, uint64_t payload)
{
	switch (packet.kind) {
	case PACKET_TIMESTAMP:
		record->timestamp = payload;
		return SPE_TIMESTAMP;
	case PACKET_EVENTS:
		record->events = payload;
		return SPE_EVENTS;
	case PACKET_SOURCE:
		record->source = payload;
		return SPE_SOURCE;
	case PACKET_CONTEXT:
		record->context = (uint32_t)payload;
		return SPE_CONTEXT;
	case PACKET_OPERATION:
		record->operation_class = packet.index & 3;
		record->operation = (uint8_t)payload;
		return SPE_OPERATION;
	case PACKET_ADDRESS:
		return set_address(record, packet.index, payload);
	case PACKET_COUNTER:
		return set_counter(record, packet.index, (uint32_t)payload);
	default:
		return 0;
	}
}

/* Returns the size of the packet at `bytes`, or 0 if it is cut off. Sets `*last` at a record's end.
 */
static size_t take_packet(struct spe_decoder *decoder, const uint8_t *bytes, size_t available,
			  bool *last)
{
	bool extended = (bytes[0] & 0xfc) == 0x20;
	struct packet packet;
	uint64_t payload = 0;
	size_t size;

	if (extended && available < 2)
		return 0;
	packet = extended ? extended_packet(bytes, decoder->position) : short_packet(bytes[0]);
	size = packet.header_size + packet.payload_size;
	if (size > available)
		return 0;
	for (size_t i = size; i > packet.header_size; i--)
		payload = payload << 8 | bytes[i - 1];
	decoder->record.present |= set_field(&decoder->record, packet, payload);
	decoder->bad_bytes += packet.kind == PACKET_BAD;
	decoder->position += size;
	*last = packet.kind == PACKET_END || packet.kind == PACKET_TIMESTAMP;
	return size;
}

/* Near a buffer's end, bytes go one by one through `partial`. */
static void take_byte(struct spe_decoder *decoder, uint8_t byte, bool *last)
{
	size_t used;

	decoder->partial[decoder->partial_size++] = byte;
	do {
		used = take_packet(decoder, decoder->partial, decoder->partial_size, last);
		decoder->partial_size -= used;
		memmove(decoder->partial, decoder->partial + used, decoder->partial_size);
	} while (used && decoder->partial_size);
}

int spe_decode(struct spe_decoder *decoder, const uint8_t *bytes, size_t size,
	       int (*visit)(void *context, const struct spe_record *record), void *context)
{
	int err = 0;

	for (size_t at = 0; at < size && !err;) {
		bool last = false;

		if (!decoder->partial_size && size - at >= sizeof(decoder->partial))
			at += take_packet(decoder, bytes + at, size - at, &last);
		else
			take_byte(decoder, bytes[at++], &last);
		if (!last || !decoder->record.present)
			continue;
		err = visit(context, &decoder->record);
		memset(&decoder->record, 0, sizeof(decoder->record));
	}
	return err;
}
