/* What the parts of the rewriter share.
 *
 * Everything is added at the end of its index space, so only one kind of index moves: the added
 * imports push up those of the module's own functions. */
#pragma once

#include "wasm/instruction.h"
#include "wasm/rewrite.h"

/* Items to follow those of a section. */
struct additions {
    buffer bytes;
    uint32_t count;
};

/* What the innermost traced frame is doing. Nothing in a module can see a trap, but the next entry
 * can tell that no call of the guest's explains it: then the host has caught something, and is
 * calling again. js/probes.mjs does the telling. */
enum activity {
    ACTIVITY_CALLING,
    ACTIVITY_RUNNING,
    ACTIVITY_CALLING_INDIRECTLY, /* which may trap before any callee is entered */
};

/* The functions that probes call, imported or added. A frame is known by its depth, from 1.
 * Where they are paced, `enter` may refuse. It then counts the call, and gives the complement of
 * the innermost frame, which `unwind` takes too. The function counts its later calls by itself. */
struct probe_functions {
    uint32_t enter;  /* (function, activity) -> frame */
    uint32_t leave;  /* (frame): it returns; any deeper ones were unwound */
    uint32_t unwind; /* (frame): it runs again after an exception */
    uint32_t depth;  /* () -> the innermost frame */
    uint32_t count;  /* (index in `counters`, i64 calls or runs) */
    uint32_t word;   /* (code, value) of wasm/stream.h, if any function has values */
    uint32_t value;  /* see values.c */
    uint32_t finish; /* (), with HOST_WASI only: the guest is about to end */
};

struct rewriter {
    struct wasm_module *module;
    const struct wasm_rewrite_options *options;
    struct wasm_fault fault;
    struct additions added[SECTION_IDS];
    struct additions added_names;
    struct probe_functions probes;
    uint32_t activity;  /* for HOST_EMBEDDER: the global that holds an `enum activity` */
    uint32_t *counters; /* by function, then by block: its global. That of a paced function is 0, or
                           else 1 + its calls. */
    uint32_t *stand_ins;    /* by imported function: what is called in its place */
    uint32_t *result_types; /* by type: 1 + the added type that has only its results, or 0 */
    bool *is_wrapped;       /* by function: its body is now inside a block, so its labels moved */
    bool *is_referenced;    /* by function: a table or a reference may hold it */
    uint32_t command;       /* for HOST_WASI: what is now exported as _start */
};

/* additions.c. Each gives the new index. A signature is written as "iI>i", for i32, i64 -> i32.
 * All imports must be added before any function. */
uint32_t rewriter_add_type(struct rewriter *rewriter, const char *signature);
uint32_t rewriter_add_result_type(struct rewriter *rewriter, const struct wasm_type *type);
uint32_t rewriter_add_import(struct rewriter *rewriter, const char *module, const char *name,
                             const char *signature);
uint32_t rewriter_add_global(struct rewriter *rewriter, enum wasm_type_code type);
/* `code` has no final `end`, and is emptied. `locals` is written like half a signature. */
uint32_t rewriter_add_function(struct rewriter *rewriter, const char *name, uint32_t type,
                               const char *locals, buffer *code);

/* Where a function now is, and what stands for it in calls, tables and exports. */
uint32_t rewriter_moved(const struct rewriter *rewriter, uint32_t function);
uint32_t rewriter_target(const struct rewriter *rewriter, uint32_t function);

/* probes.c. The probes of a selected function, whose frame is kept in local `frame`. */
void probe_entry(const struct rewriter *rewriter, buffer *code, uint32_t function, uint32_t frame);
/* The same for one that may have stopped being timed. */
void probe_paced_entry(const struct rewriter *rewriter, buffer *code, uint32_t function,
                       uint32_t frame, bool has_landings);
void probe_exit(const struct rewriter *rewriter, buffer *code, uint32_t frame);
void probe_set_activity(const struct rewriter *rewriter, buffer *code, enum activity activity);

void probe_count(const struct rewriter *rewriter, buffer *code, uint32_t counter);
/* Adds a counter for each function and block that needs one, and gives a function that hands them
 * all to `probes.count` and zeroes them. */
uint32_t probes_add_counters(struct rewriter *rewriter);
/* Gives the import a stand-in that traces it as a leaf, and runs that code around the call. */
void probes_add_stand_in(struct rewriter *rewriter, uint32_t import, const buffer *before,
                         const buffer *after);

/* values.c. The second adds `probes.value`, which needs `probes.word`. */
bool probes_need_values(const struct rewriter *rewriter);
void probes_add_value(struct rewriter *rewriter);
/* After the entry's probe, or before the exit's. Nothing, if the function sends none then. */
void probe_values(const struct rewriter *rewriter, buffer *code, uint32_t index,
                  enum moment moment);

/* Each adds all that the probes need from that kind of host. */
void probes_add_for_imports(struct rewriter *rewriter);
must_check struct error *probes_add_for_wasi(struct rewriter *rewriter);

/* body.c. Appends the bodies of the module's own functions; gives how many had to be deselected. */
uint32_t rewrite_bodies(struct rewriter *rewriter, buffer *out, wasm_offset_list *starts);

/* sections.c. Appends the contents of a section other than the code. `contents` has no bytes if the
 * module lacks it. */
void rewrite_section(struct rewriter *rewriter, uint8_t id, struct wasm_span contents, buffer *out);
/* False if the name section is malformed. */
bool rewrite_names(const struct rewriter *rewriter, struct wasm_span contents, buffer *out);
