/* Adds probes to a module. Pure: bytes in, bytes out. docs/wasm.md says what the probes do. */
#pragma once

#include "agent/recipe.h"
#include "base/buffer.h"
#include "wasm/module.h"

/* Who takes the events. */
enum wasm_host {
    /* Imports from "fluoro". The host may catch a trap or an exception, and call the guest again.
     */
    HOST_EMBEDDER,
    /* The same imports, for a host that runs a command once. */
    HOST_RUNNER,
    /* No import but WASI's: the guest writes the words of wasm/stream.h to a file. */
    HOST_WASI,
};

struct wasm_rewrite_options {
    enum wasm_host host;
    bool counts_only;
    const char *stream_path; /* for HOST_WASI: that file, from one of the preopened folders */
    /* For HOST_WASI, or NULL: the guest's first argument, in place of an absolute path that is no
     * shorter. */
    const char *program_name;
    bool is_paced; /* for HOST_RUNNER: it may have a function only counted from some call on */
    bool starts_counted; /* if it is paced: from the first */
    double budget;       /* the same: the share of the time that timing and samples may add, or 0 */
};

/* What a function's probes send at its entry and its return, in the form of agent/recipe.h. A place
 * is the index of a parameter or a result that is a number; pointers are into a 32-bit memory 0. */
struct wasm_values {
    bool are_sent[MOMENT_COUNT];
    VECTOR(struct fetch) fetches[MOMENT_COUNT];
};

typedef VECTOR(uint64_t) wasm_offset_list;

struct wasm_rewritten {
    buffer bytes;
    uint32_t traced, refused;
    /* Where in those the body of each of the module's own functions starts; then their end. */
    wasm_offset_list bodies;
    VECTOR(char *) notes; /* for the user */
};

/* Adds the blocks of one of the module's own functions to those that are counted. Functions are
 * given in order. What is malformed is left for the rewriter to refuse. */
void wasm_find_blocks(struct wasm_module *module, uint32_t function);

/* Traces the selected functions, and deselects those that probes would take past an engine's
 * limits. The result is to be freed after an error too. */
must_check struct error *wasm_rewrite(struct wasm_module *module,
                                      const struct wasm_rewrite_options *options,
                                      struct wasm_rewritten *result);
void wasm_rewritten_free(struct wasm_rewritten *result);
