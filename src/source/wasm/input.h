/* A WebAssembly module from a file, named and filtered: what the commands that take one share. */
#pragma once

#include "base/buffer.h"
#include "source/modules/filter.h"
#include "wasm/rewrite.h"

/* What the options ask of a function, beside tracing it. */
struct wasm_details {
    const struct trigger *trigger; /* or NULL */
    struct shown_call *call;       /* the same */
    struct wasm_values values;
};

struct wasm_input {
    char *path; /* absolute */
    buffer bytes;
    struct wasm_module module;
    struct wasm_details *details; /* by function */
};

/* Whether the user means a module: the file starts like one, or its name ends in .wasm. */
bool wasm_input_is_meant(const char *name);

/* Selects the functions that `filter` wants, and fails if a part of it matches nothing. The input
 * is to be closed after an error too. */
must_check struct error *wasm_input_open(const char *name, struct filter *filter,
                                         struct wasm_input *input);
void wasm_input_close(struct wasm_input *input);

/* Its name, or else MODULE+0xOFFSET. The caller frees it. */
char *wasm_input_name(const struct wasm_input *input, const struct wasm_function *function);

/* How to get names that are missing. */
#define WASM_NAMES_ADVICE                                                                          \
    "build with -g, and keep the name section: `wasm-opt -g`, `emcc --profiling-funcs`"
