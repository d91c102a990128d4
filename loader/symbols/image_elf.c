// SPDX-License-Identifier: BSD-2-Clause
#include "symbols/image_elf.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"

/* zlib gives DWARF about 4 to 1, and zeros 1,000 to 1. */
#define MOST_INFLATION 64
#define ANY_INFLATION_BYTES ((uint64_t)4 << 20)

/* Where libdw finds other sections by name than we do, it reads what we have not checked. */
static bool has_same_names(Elf *elf, const struct image *image)
{
	size_t index = image->header.e_shstrndx;
	const Elf64_Shdr *table = &image->sections[index];
	const Elf_Data *names;

	/* It skips the first section, inflates names, and takes them from a string table alone. */
	if (!index || image_section_name(image, &image->sections[0])[0] ||
	    (table->sh_flags & SHF_COMPRESSED) || table->sh_type != SHT_STRTAB)
		return false;
	/* This one cannot be hidden, so it must not pass for one that libdw reads. */
	if (strstr(image_section_name(image, table), "debug") ||
	    strstr(image_section_name(image, table), "eh_frame"))
		return false;
	names = elf_rawdata(elf_getscn(elf, index), NULL);
	return names && names->d_buf && names->d_size &&
	       names->d_size == image->section_names.size &&
	       !memcmp(names->d_buf, image->section_names.data, names->d_size) &&
	       !image->section_names.data[names->d_size - 1];
}

static bool has_same_headers(Elf *elf, const struct image *image)
{
	const Elf64_Ehdr *header = elf64_getehdr(elf);
	size_t count;

	if (!header || memcmp(header, &image->header, sizeof(*header)) != 0 ||
	    elf_getshdrnum(elf, &count) || count != image->section_count)
		return false;
	for (size_t i = 0; i < count; i++) {
		const Elf64_Shdr *section = elf64_getshdr(elf_getscn(elf, i));

		if (!section || memcmp(section, &image->sections[i], sizeof(*section)) != 0)
			return false;
	}
	return !count || has_same_names(elf, image);
}

static Elf *open_checked(const struct image *image, bool whole)
{
	Elf64_Ehdr now;
	Elf *elf;

	/* With e_shnum 0, libelf takes a count of any size from the file, and allocates for it. */
	if (pread(image->fd, &now, sizeof(now), 0) != sizeof(now) ||
	    memcmp(&now, &image->header, sizeof(now)) != 0 || (now.e_shoff && !now.e_shnum) ||
	    elf_version(EV_CURRENT) == EV_NONE)
		return NULL;
	/* Not mapped: a file that shrinks meanwhile would end this process with SIGBUS. */
	elf = elf_begin(image->fd, ELF_C_READ, NULL);
	if (elf && (!whole || elf_rawfile(elf, NULL)) && has_same_headers(elf, image))
		return elf;
	elf_end(elf);
	return NULL;
}

Elf *image_elf(const struct image *image)
{
	return open_checked(image, false);
}

Elf *image_elf_whole(const struct image *image)
{
	return image->size > IMAGE_MAX_TABLE ? NULL : open_checked(image, true);
}

void image_elf_hide(Elf *elf, const struct image *image, size_t index)
{
	/* The headers were all loaded for the check, so this cannot fail. */
	if (index != image->header.e_shstrndx)
		elf64_getshdr(elf_getscn(elf, index))->sh_type = SHT_NOBITS;
}

uint64_t image_elf_load(Elf *elf, const struct image *image, size_t index, uint64_t most)
{
	const Elf64_Shdr *section = &image->sections[index];
	bool old_style = text_after(image_section_name(image, section), ".z");
	bool new_style = section->sh_flags & SHF_COMPRESSED;
	const Elf_Data *data;
	struct bytes start;
	uint64_t size;

	if (section->sh_size > most || (old_style && new_style))
		return UINT64_MAX;
	if (!old_style && !new_style)
		return section->sh_size;
	data = elf_rawdata(elf_getscn(elf, index), NULL);
	if (!data)
		return UINT64_MAX;
	start = (struct bytes){data->d_buf, data->d_size};
	size = old_style ? __builtin_bswap64(bytes_number(start, 4, 8)) : bytes_number(start, 8, 8);
	if (size > most || size > ANY_INFLATION_BYTES + MOST_INFLATION * section->sh_size)
		return UINT64_MAX;
	return size;
}
