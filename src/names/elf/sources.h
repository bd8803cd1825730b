/* Where functions are defined, from DWARF. A unit is read when an address first falls into it. */
#pragma once

#include "names/elf/file.h"
#include "names/names.h"

struct prototype;
struct sources;

/* NULL if `file`, which must outlive the result, has no usable DWARF. `shared` is what dwz has
 * moved out of it, or no file. libdw writes to the headers of compressed sections, so a file with
 * any must not be on borrowed bytes. */
struct sources *sources_open(const struct elf_file *file, const struct elf_file *shared);
/* Accepts NULL. */
void sources_close(struct sources *sources);

/* `file` is valid until the next call. */
bool sources_find(struct sources *sources, uint64_t address, const char **file, uint32_t *line);
/* As names_inlined. */
void sources_inlined(struct sources *sources, uint64_t address, inlined_list *ranges);
/* As prototype_read. */
bool sources_prototype(struct sources *sources, uint64_t address, struct prototype *prototype);
