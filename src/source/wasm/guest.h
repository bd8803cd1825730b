/* A WASI command as a source: instruments it, runs it in an engine, and reads what it sends. */
#pragma once

#include "source/modules/naming.h"
#include "source/source.h"
#include "source/wasm/input.h"
#include "wasm/engine.h"
#include "wasm/engine_process.h"
#include "wasm/stream.h"

/* Starts zeroed. */
struct wasm_option {
    const char *engine;
    word_list engine_options, folders, variables;
};

/* Start with the first paragraph. */
struct wasm_guest {
    char *const *command;
    struct wasm_option *option;
    struct filter *filter;
    struct notes *notes;
    double budget;        /* as in struct wasm_rewrite_options */
    bool is_watched;      /* the trace is, as it grows */
    bool keeps_only_last; /* it is a flight recording */

    struct source source;
    struct wasm_input input;
    struct wasm_engine engine;
    struct wasm_rewritten rewritten;
    struct engine_process process;
    struct trace_writer *writer;
    struct wasm_stream stream;
    buffer unread;
    uint64_t started_ns; /* when the guest said that it had started, or 0 */
    uint64_t flushed_ns;
    bool is_launched, has_ended;

    /* Once it has stopped. */
    bool is_whole;
    struct call_totals events;
    struct module_totals functions;
};

/* Finds the engine, and instruments the module for it. `input` must be open. */
must_check struct error *wasm_guest_prepare(struct wasm_guest *guest);

/* Starts the engine, and adds the source. Let that yield until `has_ended`. */
must_check struct error *wasm_guest_launch(struct wasm_guest *guest, source_list *sources);

void wasm_guest_free(struct wasm_guest *guest);
