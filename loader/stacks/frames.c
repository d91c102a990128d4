// SPDX-License-Identifier: BSD-2-Clause
#include "stacks/frames.h"

#include <errno.h>
#include <stdlib.h>

#define FIRST_CAPACITY 64

static int make_room(struct frame_list *list, size_t count)
{
	size_t capacity = 2 * count + FIRST_CAPACITY;

	if (list->pointers && count <= list->capacity)
		return 0;
	frame_list_free(list);
	list->frames = calloc(capacity, sizeof(*list->frames));
	list->pointers = calloc(capacity, sizeof(const struct ktally_frame *));
	if (!list->frames || !list->pointers) {
		frame_list_free(list);
		return -ENOMEM;
	}
	for (size_t i = 0; i < capacity; i++)
		list->pointers[i] = &list->frames[i];
	list->capacity = capacity;
	return 0;
}

int frame_list_fill(struct frame_list *list, const struct step *steps, size_t count,
		    bool innermost_only)
{
	size_t total = 0;

	for (size_t i = 0; i < count; i++)
		total += innermost_only ? 1 : steps[i].site->count;
	if (make_room(list, total))
		return -ENOMEM;
	list->count = 0;
	for (size_t i = 0; i < count; i++)
		for (size_t j = 0; j < (innermost_only ? 1 : steps[i].site->count); j++) {
			struct ktally_frame *frame = &list->frames[list->count++];

			*frame = *steps[i].site->frames[j];
			frame->address = steps[i].address;
			frame->mapping = steps[i].mapping;
		}
	return 0;
}

void frame_list_free(struct frame_list *list)
{
	free(list->frames);
	free(list->pointers);
	*list = (struct frame_list){0};
}
