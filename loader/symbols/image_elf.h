/* SPDX-License-Identifier: BSD-2-Clause */
/* Hands an image to libelf, which reads the file anew, when its owner may have changed it. */
#pragma once

#include <libelf.h>

#include "symbols/image.h"

/* NULL unless libelf now holds the very headers and section names that the image has. */
Elf *image_elf(const struct image *image);
/* The same with all of the file read first. Asked for that later, libelf leaks what it has read. */
Elf *image_elf_whole(const struct image *image);
/* Empties a section in libelf's copy of the headers, unless it holds the sections' names. */
void image_elf_hide(Elf *elf, const struct image *image, size_t index);
/*
 * Has libelf load a section for good, and returns the bytes that it will take once inflated.
 * UINT64_MAX if that is more than `most`, or than any honest compression gives.
 */
uint64_t image_elf_load(Elf *elf, const struct image *image, size_t index, uint64_t most);

/* Phrases for a user, on why there is no Elf, and why a load gave UINT64_MAX. */
#define IMAGE_ELF_REFUSED "the file has changed, cannot be read, or has unusual section headers"
#define IMAGE_ELF_TOO_LARGE "its debug information is damaged or too large"
