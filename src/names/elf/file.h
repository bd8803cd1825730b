/* An ELF file that libelf reads. Zeroed memory is "no file", which every query accepts. */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct elf_file {
    Elf *elf;
    char *path;  /* where it was found, or NULL */
    void *owned; /* its bytes, if they are freed with it */
};

/* Points into a file's bytes. The size is 0 where there is none. */
struct build_id {
    const uint8_t *bytes;
    size_t size;
};

/* Each gives "no file" for what is not ELF. `path` may be NULL where there are bytes. `root` is as
 * for file_open_in. */
struct elf_file elf_file_open(int root, const char *path);
struct elf_file elf_file_borrow(const char *path, const void *bytes, size_t size);
/* Takes over `bytes`, which came from malloc. */
struct elf_file elf_file_adopt(const char *path, void *bytes, size_t size);
void elf_file_close(struct elf_file *file);

/* The section of that name, if it has contents in the file. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name);
Elf_Scn *elf_file_section_of_type(const struct elf_file *file, GElf_Word type);
bool elf_file_has_dwarf(const struct elf_file *file);
bool elf_file_has_compressed_sections(const struct elf_file *file);
bool elf_file_has_zstd_sections(const struct elf_file *file);
/* libdw writes to a file as it unpacks its sections, and knows zstd only from version 0.189, if it
 * was built so. This is a copy that it can read, with those sections unpacked. */
struct elf_file elf_file_copy_for_libdw(const struct elf_file *file);
struct build_id elf_file_build_id(const struct elf_file *file);
