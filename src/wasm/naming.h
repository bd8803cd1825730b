/* Names a module's functions: from its name section, else its DWARF, else its exports and imports.
 * Names are demangled. Whatever is damaged only means fewer of them. */
#pragma once

#include "wasm/module.h"

/* Sets `name`, `file` and `line` of each function, where they are known. */
void wasm_name_functions(struct wasm_module *module);

/* The part that DWARF gives. It keeps the names that are set. */
void wasm_read_dwarf(struct wasm_module *module);

/* NULL if it has none. Its addresses count from that offset in the file. */
struct bare_dwarf *wasm_open_dwarf(const struct wasm_module *module);
uint64_t wasm_code_offset(const struct wasm_module *module);
