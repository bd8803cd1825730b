/* Merges the function symbols of several tables, and orders the aliases at each address. */
#pragma once

#include "base/vector.h"
#include "names/elf/file.h"
#include "names/names.h"

/* Zeroed memory is an empty set. Names point into the files, which must outlive it. */
struct symbols {
    VECTOR(struct name) sorted;
    VECTOR(char *) copies; /* names that were cut short at their @VERSION, or given a suffix */
};

/* Reads .symtab and .dynsym of each file. */
void symbols_read(struct symbols *symbols, const struct elf_file *const *files, size_t count);
void symbols_free(struct symbols *symbols);
