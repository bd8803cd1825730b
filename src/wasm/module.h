/* A WebAssembly module, read as far as its sections, types, imports, exports and functions. The
 * instructions are read by the rewriter. */
#pragma once

#include "base/vector.h"
#include "wasm/format.h"
#include "wasm/reader.h"

/* The custom section that describes, and so marks, an instrumented module. */
#define WASM_OWN_SECTION "fluoro"
/* What engines accept, by the JavaScript interface's limits. */
#define WASM_MOST_BYTES (1U << 30)
#define WASM_MOST_FUNCTIONS 1000000
#define WASM_MOST_GLOBALS 1000000
#define WASM_MOST_IMPORTS 1000000
#define WASM_MOST_PARAMETERS 1000

struct wasm_section {
    uint8_t id;
    struct wasm_span whole;    /* from its id on */
    struct wasm_span name;     /* of a custom section */
    struct wasm_span contents; /* after the name */
};

struct wasm_type {
    bool is_function;
    uint32_t parameter_count, result_count;
    struct wasm_span parameters, results;
};

struct wasm_function {
    uint32_t type;
    struct wasm_span body; /* its locals and instructions; empty for an import */
    uint64_t offset;       /* in the file: of the body, or of the import */
    struct wasm_span import_module, import_name;
    char *name, *file; /* see wasm/naming.h; either may be NULL */
    uint32_t line;
    bool is_selected; /* for tracing; all are, at first */
    bool is_always_timed;
    const struct wasm_values *values; /* that its probes send, or NULL; see wasm/rewrite.h */
};

/* Instructions that run in a row, from an offset in the file. */
struct wasm_block {
    uint64_t offset;
    uint32_t size, function;
};

struct wasm_import {
    struct wasm_span module, name;
};

struct wasm_export {
    struct wasm_span name;
    uint8_t kind;
    uint32_t index;
};

struct wasm_memory {
    bool is_64_bit, is_shared;
    uint64_t least_bytes;
    uint32_t page_bits;
};

struct wasm_module {
    const char *path;
    struct wasm_span file;
    char *build_id; /* hexadecimal, or "" */
    VECTOR(struct wasm_section) sections;
    VECTOR(struct wasm_type) types;
    VECTOR(struct wasm_function) functions; /* the imported ones first */
    VECTOR(struct wasm_import) imports;     /* of all kinds */
    VECTOR(struct wasm_export) exports;
    VECTOR(struct wasm_memory) memories;
    VECTOR(struct wasm_block) blocks; /* those to be counted, in order */
    uint32_t imported_functions, global_count;
    bool shares_table; /* imports or exports one */
    bool has_start;
    uint32_t start;
};

/* `path` and `file` must outlive the module, which is to be freed after an error too. */
must_check struct error *wasm_module_read(const char *path, struct wasm_span file,
                                          struct wasm_module *module);
void wasm_module_free(struct wasm_module *module);

/* Each gives NULL if there is none. */
const struct wasm_section *wasm_find_section(const struct wasm_module *module, uint8_t id);
const struct wasm_section *wasm_find_custom(const struct wasm_module *module, const char *name);
const struct wasm_export *wasm_find_export(const struct wasm_module *module, const char *name,
                                           enum wasm_kind kind);

static inline bool wasm_has_plain_memory(const struct wasm_module *module)
{
    return module->memories.count && !module->memories.items[0].is_64_bit;
}

/* The first byte of one of a type's parameters or results. */
enum wasm_type_code wasm_type_at(struct wasm_span types, uint32_t index);

/* The place of a section in the order that the format requires, from 1; 0 for a custom one. */
unsigned wasm_section_rank(uint8_t id);

void wasm_skip_table_type(struct wasm_reader *reader);
void wasm_skip_global_type(struct wasm_reader *reader);
