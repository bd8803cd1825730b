/* Bounds-checked access to an ELF file's tables, for this folder only. The header has been checked
 * by image_parse. Entries are copied out, since a damaged file may misalign them. */
#pragma once

#include <elf.h>

#include "binary/landmarks.h"

/* Copies the next entry of a table, or says that there is none. */
static inline bool table_next(struct cursor *table, void *entry, size_t size)
{
    if (!table->at || cursor_left(table) < size)
        return false;
    memcpy(entry, table->at, size);
    table->at += size;
    return true;
}

/* Nothing, unless the file holds all of it. */
struct cursor elf_file_range(const struct image *image, uint64_t offset, uint64_t size);

struct cursor elf_program_headers(const struct image *image);
struct cursor elf_section_headers(const struct image *image);
bool elf_program_header(const struct image *image, uint32_t type, Elf64_Phdr *header);
bool elf_section_at(const struct image *image, size_t index, Elf64_Shdr *section);
bool elf_section_named(const struct image *image, const char *name, Elf64_Shdr *section);
const char *elf_section_name(const struct image *image, const Elf64_Shdr *section);

/* The value of a dynamic tag, or 0. */
uint64_t elf_dynamic(const struct image *image, int64_t tag);

/* The table that two dynamic tags give the address and size of. */
struct cursor elf_dynamic_table(const struct image *image, int64_t address_tag, int64_t size_tag);

/* Adds the entries of .eh_frame, and their landing pads. */
void unwind_read(const struct image *image, struct landmarks *landmarks);

/* Adds the code that a known runtime needs unchanged. The unwind entries must be sorted. */
void runtimes_find_foreign(const struct image *image, struct landmarks *landmarks);

/* By its tables, since a build may leave Go's note out. */
bool runtimes_include_go(const struct image *image);
