/* Names and source positions from DWARF whose sections are in no file that libdw can read, such as
 * those of a WebAssembly module. Damage only means fewer of them. */
#pragma once

#include <stdbool.h>

#include "base/vector.h"

struct bare_section {
    const void *name; /* without a NUL */
    size_t name_size;
    const void *bytes;
    size_t size;
};

struct bare_dwarf;

/* Copies the sections. */
struct bare_dwarf *bare_dwarf_open(const struct bare_section *sections, size_t count);
void bare_dwarf_close(struct bare_dwarf *dwarf);

typedef void bare_function_visitor(void *context, uint64_t address, const char *symbol);

/* Shows each function that has code and a name. */
void bare_dwarf_each_function(struct bare_dwarf *dwarf, bare_function_visitor *visit,
                              void *context);

/* As names_source. */
bool bare_dwarf_source(struct bare_dwarf *dwarf, uint64_t address, const char **file,
                       uint32_t *line);
