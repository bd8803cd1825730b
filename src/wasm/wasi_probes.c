/* Probes for an engine that takes no imports but WASI's: the guest reads WASI's clock, and writes
 * the words of wasm/stream.h to a file.
 *
 * WASI passes everything through the guest's memory, and most engines refuse a second memory. So
 * the words are gathered in globals, the slots. For each call to WASI, the start of the memory is
 * borrowed and then given back as it was. No code of the guest runs meanwhile. */
#include "wasm/rewriter.h"
#include "wasm/stream.h"

#define WASI "wasi_snapshot_preview1"

enum {
    /* Words go to their slots in groups: picking one of many is slow.
     */
    GROUP = 16,
    /* A write takes wasmer as long as a thousand events, so the slots fill a page of memory. */
    GROUPS = 511,
    /* The first two hold the arguments of a call to WASI. */
    FIRST_WORD_SLOT = 2,
    SLOTS = FIRST_WORD_SLOT + GROUPS * GROUP,
    /* What is unwritten at a trap is lost. So the words are written once they are this share of
     * those before them, and a short run loses little. */
    HELD_SHARE = 128,
    /* Stops growing a little below the slots, so that a flush comes at an event, and is timed. */
    MOST_HELD = SLOTS - 2 * SLOTS / HELD_SHARE,
    BORROWED_BYTES = SLOTS * WORD_BYTES,
    /* In the borrowed memory. */
    IOVEC_START_AT = 0,
    IOVEC_SIZE_AT = 4,
    RESULT_AT = 8,
    WORDS_AT = FIRST_WORD_SLOT * WORD_BYTES,

    WASI_CLOCK_MONOTONIC = 1,
    WASI_RIGHT_TO_WRITE = 1 << 6,
    FIRST_PREOPENED = 3,
    NO_DESCRIPTOR = -1,

    /* Two events a call, so the time that these take, in ns, is a call's cost in ps. */
    CALIBRATION_EVENTS = 2000,
};

struct runtime {
    struct rewriter *rewriter;
    buffer code; /* of the function that is being written */
    /* Imports. */
    uint32_t clock_time_get, fd_write, fd_prestat_get, fd_close, path_open;
    /* Globals. */
    uint32_t descriptor, used, depth, last_ns, staged, slots;
    uint32_t written; /* words, until MOST_HELD is their share */
    /* Functions. */
    uint32_t swap, spill, flush, put, send, lap, event;
};

static uint32_t define(struct runtime *runtime, const char *name, const char *signature,
                       const char *locals)
{
    auto_free char *full_name = string_format("fluoro.%s", name);
    return rewriter_add_function(runtime->rewriter, full_name,
                                 rewriter_add_type(runtime->rewriter, signature), locals,
                                 &runtime->code);
}

static void emit_increase(buffer *code, uint32_t global, int32_t amount)
{
    EMIT(code, OP_GLOBAL_GET, global, OP_I32_CONST, amount, OP_I32_ADD, OP_GLOBAL_SET, global);
}

/* Exchanges the slots and the start of the memory. */
static uint32_t define_swap(struct runtime *runtime)
{
    buffer *code = &runtime->code;
    for (uint32_t i = 0; i < SLOTS; i++) {
        EMIT(code, OP_I32_CONST, 0, OP_I64_LOAD, i * WORD_BYTES);
        EMIT(code, OP_I32_CONST, 0, OP_GLOBAL_GET, runtime->slots + i);
        EMIT(code, OP_I64_STORE, i * WORD_BYTES, OP_GLOBAL_SET, runtime->slots + i);
    }
    return define(runtime, "swap", ">", "");
}

/* Globals have no address, so branches pick them, by the number in a local. A tree of comparisons
 * is predicted better than a jump table. */
static void emit_choice(struct runtime *runtime, uint32_t local, uint32_t first, uint32_t count,
                        void (*emit_case)(struct runtime *runtime, uint32_t number))
{
    if (count == 1) {
        emit_case(runtime, first);
        return;
    }
    uint32_t half = count / 2;
    EMIT(&runtime->code, OP_LOCAL_GET, local, OP_I32_CONST, first + half, OP_I32_LT_U);
    EMIT(&runtime->code, OP_IF, TYPE_NONE);
    emit_choice(runtime, local, first, half, emit_case);
    EMIT(&runtime->code, OP_ELSE);
    emit_choice(runtime, local, first + half, count - half, emit_case);
    EMIT(&runtime->code, OP_END);
}

static void emit_spill(struct runtime *runtime, uint32_t group)
{
    uint32_t slot = runtime->slots + FIRST_WORD_SLOT + group * GROUP;
    for (uint32_t i = 0; i < GROUP; i++)
        EMIT(&runtime->code, OP_GLOBAL_GET, runtime->staged + i, OP_GLOBAL_SET, slot + i);
}

/* Copies the staged words to the group of the last word. */
static uint32_t define_spill(struct runtime *runtime)
{
    EMIT(&runtime->code, OP_GLOBAL_GET, runtime->used, OP_I32_CONST, 1, OP_I32_SUB);
    EMIT(&runtime->code, OP_I32_CONST, GROUP, OP_I32_DIV_U, OP_LOCAL_SET, 0);
    emit_choice(runtime, 0, 0, GROUPS, emit_spill);
    return define(runtime, "spill", ">", "i");
}

/* Writes the words in the slots. After a failure it writes no more, so that there is no gap. */
static uint32_t define_flush(struct runtime *runtime)
{
    enum {
        START,
        LEFT,
        WRITTEN
    };
    buffer *code = &runtime->code;
    EMIT(code, OP_CALL, runtime->spill, OP_CALL, runtime->swap);
    EMIT(code, OP_I32_CONST, WORDS_AT, OP_LOCAL_SET, START);
    EMIT(code, OP_GLOBAL_GET, runtime->used, OP_I32_CONST, WORD_BYTES, OP_I32_MUL);
    EMIT(code, OP_LOCAL_TEE, LEFT, OP_IF, TYPE_NONE, OP_LOOP, TYPE_NONE);
    EMIT(code, OP_I32_CONST, 0, OP_LOCAL_GET, START, OP_I32_STORE, IOVEC_START_AT);
    EMIT(code, OP_I32_CONST, 0, OP_LOCAL_GET, LEFT, OP_I32_STORE, IOVEC_SIZE_AT);
    EMIT(code, OP_GLOBAL_GET, runtime->descriptor, OP_I32_CONST, IOVEC_START_AT, OP_I32_CONST, 1);
    EMIT(code, OP_I32_CONST, RESULT_AT, OP_CALL, runtime->fd_write);
    /* if (error || !written) give up */
    EMIT(code, OP_I32_CONST, 0, OP_I32_LOAD, RESULT_AT, OP_LOCAL_TEE, WRITTEN, OP_I32_EQZ);
    EMIT(code, OP_I32_ADD, OP_IF, TYPE_NONE);
    EMIT(code, OP_I32_CONST, NO_DESCRIPTOR, OP_GLOBAL_SET, runtime->descriptor, OP_BR, 2, OP_END);
    /* start += written; while (left -= written) */
    EMIT(code, OP_LOCAL_GET, START, OP_LOCAL_GET, WRITTEN, OP_I32_ADD, OP_LOCAL_SET, START);
    EMIT(code, OP_LOCAL_GET, LEFT, OP_LOCAL_GET, WRITTEN, OP_I32_SUB, OP_LOCAL_TEE, LEFT);
    EMIT(code, OP_BR_IF, 0, OP_END, OP_END);
    EMIT(code, OP_GLOBAL_GET, runtime->written, OP_I32_CONST, MOST_HELD * HELD_SHARE, OP_I32_LT_U);
    EMIT(code, OP_IF, TYPE_NONE, OP_GLOBAL_GET, runtime->written, OP_GLOBAL_GET, runtime->used);
    EMIT(code, OP_I32_ADD, OP_GLOBAL_SET, runtime->written, OP_END);
    EMIT(code, OP_CALL, runtime->swap, OP_I32_CONST, 0, OP_GLOBAL_SET, runtime->used);
    return define(runtime, "flush", ">", "iii");
}

static void emit_staging(struct runtime *runtime, uint32_t place)
{
    EMIT(&runtime->code, OP_LOCAL_GET, 0, OP_GLOBAL_SET, runtime->staged + place);
    if (place == GROUP - 1)
        EMIT(&runtime->code, OP_CALL, runtime->spill);
}

/* (word): stages it. */
static uint32_t define_put(struct runtime *runtime)
{
    buffer *code = &runtime->code;
    EMIT(code, OP_GLOBAL_GET, runtime->used, OP_I32_CONST, GROUPS * GROUP, OP_I32_EQ);
    EMIT(code, OP_IF, TYPE_NONE, OP_CALL, runtime->flush, OP_END);
    EMIT(code, OP_GLOBAL_GET, runtime->used, OP_I32_CONST, GROUP, OP_I32_REM_U, OP_LOCAL_SET, 1);
    emit_increase(code, runtime->used, 1);
    emit_choice(runtime, 1, 0, GROUP, emit_staging);
    return define(runtime, "put", "I>", "i");
}

/* (code, value) */
static uint32_t define_send(struct runtime *runtime)
{
    enum {
        CODE,
        VALUE
    };
    buffer *code = &runtime->code;
    EMIT(code, OP_LOCAL_GET, VALUE, OP_I64_CONST, UINT32_MAX, OP_I64_GT_U, OP_IF, TYPE_NONE);
    EMIT(code, OP_LOCAL_GET, VALUE, OP_I64_CONST, 32, OP_I64_SHR_U, OP_I64_CONST, 32, OP_I64_SHL);
    EMIT(code, OP_I64_CONST, WORD_HIGH, OP_I64_OR, OP_CALL, runtime->put, OP_END);
    EMIT(code, OP_LOCAL_GET, VALUE, OP_I64_CONST, 32, OP_I64_SHL);
    EMIT(code, OP_LOCAL_GET, CODE, OP_I64_EXTEND_U, OP_I64_OR, OP_CALL, runtime->put);
    return define(runtime, "send", "iI>", "");
}

/* () -> the ns since it was last called. */
static uint32_t define_lap(struct runtime *runtime)
{
    enum {
        SAVED,
        BEFORE
    };
    buffer *code = &runtime->code;
    EMIT(code, OP_I32_CONST, 0, OP_I64_LOAD, RESULT_AT, OP_LOCAL_SET, SAVED);
    /* If there is no clock, time stands still. */
    EMIT(code, OP_I32_CONST, 0, OP_GLOBAL_GET, runtime->last_ns, OP_LOCAL_TEE, BEFORE);
    EMIT(code, OP_I64_STORE, RESULT_AT);
    EMIT(code, OP_I32_CONST, WASI_CLOCK_MONOTONIC, OP_I64_CONST, 1, OP_I32_CONST, RESULT_AT);
    EMIT(code, OP_CALL, runtime->clock_time_get, OP_DROP);
    EMIT(code, OP_I32_CONST, 0, OP_I64_LOAD, RESULT_AT, OP_GLOBAL_SET, runtime->last_ns);
    EMIT(code, OP_I32_CONST, 0, OP_LOCAL_GET, SAVED, OP_I64_STORE, RESULT_AT);
    EMIT(code, OP_GLOBAL_GET, runtime->last_ns, OP_LOCAL_GET, BEFORE, OP_I64_SUB);
    return define(runtime, "lap", ">I", "II");
}

/* (code): sends it with the time. The time that a flush takes is marked as the tracer's. */
static uint32_t define_event(struct runtime *runtime)
{
    buffer *code = &runtime->code;
    EMIT(code, OP_LOCAL_GET, 0, OP_CALL, runtime->lap, OP_CALL, runtime->send);
    EMIT(code, OP_GLOBAL_GET, runtime->used, OP_I32_CONST, HELD_SHARE, OP_I32_MUL);
    EMIT(code, OP_GLOBAL_GET, runtime->written, OP_I32_GT_U, OP_IF, TYPE_NONE, OP_CALL,
         runtime->flush);
    EMIT(code, OP_I32_CONST, WORD_PAUSE, OP_CALL, runtime->lap, OP_CALL, runtime->send, OP_END);
    return define(runtime, "event", "i>", "");
}

static void define_timed_probes(struct runtime *runtime)
{
    struct probe_functions *probes = &runtime->rewriter->probes;
    buffer *code = &runtime->code;
    EMIT(code, OP_GLOBAL_GET, runtime->depth);
    probes->depth = define(runtime, "depth", ">i", "");

    EMIT(code, OP_LOCAL_GET, 0, OP_I32_CONST, WORD_CALL, OP_I32_ADD, OP_CALL, runtime->event);
    emit_increase(code, runtime->depth, 1);
    EMIT(code, OP_GLOBAL_GET, runtime->depth);
    probes->enter = define(runtime, "enter", "ii>i", "");

    /* while (depth > frame) { event(WORD_UNWOUND); depth--; } */
    EMIT(code, OP_LOOP, TYPE_NONE, OP_GLOBAL_GET, runtime->depth, OP_LOCAL_GET, 0, OP_I32_GT_U);
    EMIT(code, OP_IF, TYPE_NONE, OP_I32_CONST, WORD_UNWOUND, OP_CALL, runtime->event);
    emit_increase(code, runtime->depth, -1);
    EMIT(code, OP_BR, 1, OP_END, OP_END);
    probes->unwind = define(runtime, "unwind", "i>", "");

    /* No host catches here, so the frame is the innermost. */
    EMIT(code, OP_I32_CONST, WORD_RETURN, OP_CALL, runtime->event);
    emit_increase(code, runtime->depth, -1);
    probes->leave = define(runtime, "leave", "i>", "");

    EMIT(code, OP_LOCAL_GET, 0, OP_LOCAL_GET, 1, OP_I64_EXTEND_U, OP_CALL, runtime->send);
    probes->word = define(runtime, "word", "ii>", "");
    probes_add_value(runtime->rewriter);
}

/* Gives the function that sends all counts. */
static uint32_t define_counts(struct runtime *runtime)
{
    EMIT(&runtime->code, OP_LOCAL_GET, 0, OP_I32_CONST, WORD_CALL, OP_I32_ADD);
    EMIT(&runtime->code, OP_LOCAL_GET, 1, OP_CALL, runtime->send);
    runtime->rewriter->probes.count = define(runtime, "count", "iI>", "");
    return probes_add_counters(runtime->rewriter);
}

static void define_finish(struct runtime *runtime)
{
    buffer *code = &runtime->code;
    EMIT(code, OP_CALL, define_counts(runtime), OP_I32_CONST, WORD_FINISHED);
    if (runtime->rewriter->options->counts_only)
        EMIT(code, OP_I64_CONST, 0);
    else
        EMIT(code, OP_CALL, runtime->lap);
    EMIT(code, OP_CALL, runtime->send, OP_CALL, runtime->flush);
    runtime->rewriter->probes.finish = define(runtime, "finish", ">", "");
}

/* Opens the file from whichever preopened folder has it. */
static uint32_t define_open(struct runtime *runtime)
{
    enum {
        FOLDER
    };
    const char *path = runtime->rewriter->options->stream_path;
    size_t size = strlen(path);
    buffer *code = &runtime->code;
    EMIT(code, OP_CALL, runtime->swap);
    for (size_t at = 0; at < size; at += WORD_BYTES) {
        int64_t letters = 0;
        memcpy(&letters, path + at, MIN(size - at, WORD_BYTES));
        EMIT(code, OP_I32_CONST, 0, OP_I64_CONST, letters, OP_I64_STORE, WORDS_AT + at);
    }
    EMIT(code, OP_I32_CONST, NO_DESCRIPTOR, OP_GLOBAL_SET, runtime->descriptor);
    EMIT(code, OP_I32_CONST, FIRST_PREOPENED - 1, OP_LOCAL_SET, FOLDER);
    EMIT(code, OP_BLOCK, TYPE_NONE, OP_LOOP, TYPE_NONE);
    /* if (fd_prestat_get(++folder)) break */
    EMIT(code, OP_LOCAL_GET, FOLDER, OP_I32_CONST, 1, OP_I32_ADD, OP_LOCAL_TEE, FOLDER);
    EMIT(code, OP_I32_CONST, RESULT_AT, OP_CALL, runtime->fd_prestat_get, OP_BR_IF, 1);
    /* if (path_open(folder, 0, path, size, 0, right to write, 0, 0, result)) continue */
    EMIT(code, OP_LOCAL_GET, FOLDER, OP_I32_CONST, 0, OP_I32_CONST, WORDS_AT, OP_I32_CONST, size);
    EMIT(code, OP_I32_CONST, 0, OP_I64_CONST, WASI_RIGHT_TO_WRITE, OP_I64_CONST, 0);
    EMIT(code, OP_I32_CONST, 0, OP_I32_CONST, RESULT_AT, OP_CALL, runtime->path_open, OP_BR_IF, 0);
    EMIT(code, OP_I32_CONST, 0, OP_I32_LOAD, RESULT_AT, OP_GLOBAL_SET, runtime->descriptor);
    /* A bare name is in a folder of its own, the last, which the guest need not see. */
    if (!strchr(path, '/'))
        EMIT(code, OP_LOCAL_GET, FOLDER, OP_CALL, runtime->fd_close, OP_DROP);
    EMIT(code, OP_END, OP_END, OP_CALL, runtime->swap);
    return define(runtime, "open", ">", "i");
}

/* Says that the guest has started, and what a call costs: the time of many events, unsent. */
static uint32_t define_greeting(struct runtime *runtime)
{
    enum {
        EVENTS,
        BEGAN
    };
    buffer *code = &runtime->code;
    EMIT(code, OP_CALL, runtime->lap, OP_DROP, OP_GLOBAL_GET, runtime->last_ns);
    EMIT(code, OP_LOCAL_SET, BEGAN);
    if (!runtime->rewriter->options->counts_only) {
        EMIT(code, OP_I32_CONST, MOST_HELD * HELD_SHARE, OP_GLOBAL_SET, runtime->written);
        EMIT(code, OP_LOOP, TYPE_NONE, OP_I32_CONST, WORD_PAUSE, OP_CALL, runtime->event);
        EMIT(code, OP_LOCAL_GET, EVENTS, OP_I32_CONST, 1, OP_I32_ADD, OP_LOCAL_TEE, EVENTS);
        EMIT(code, OP_I32_CONST, CALIBRATION_EVENTS, OP_I32_LT_U, OP_BR_IF, 0, OP_END);
        EMIT(code, OP_I32_CONST, 0, OP_GLOBAL_SET, runtime->written);
        EMIT(code, OP_I32_CONST, 0, OP_GLOBAL_SET, runtime->used);
    }
    EMIT(code, OP_I32_CONST, WORD_STARTED, OP_GLOBAL_GET, runtime->last_ns, OP_LOCAL_GET, BEGAN);
    EMIT(code, OP_I64_SUB, OP_CALL, runtime->send, OP_CALL, runtime->flush);
    EMIT(code, OP_CALL, runtime->lap, OP_DROP);
    return define(runtime, "greet", ">", "iI");
}

/* After args_get(argv, bytes). */
static void emit_renaming(buffer *code, const char *name)
{
    EMIT(code, OP_LOCAL_GET, 1, OP_I32_LOAD_BYTE, 0, OP_I32_CONST, '/', OP_I32_EQ);
    EMIT(code, OP_IF, TYPE_NONE);
    for (size_t i = 0; i <= strlen(name); i++)
        EMIT(code, OP_LOCAL_GET, 1, OP_I32_CONST, name[i], OP_I32_STORE_BYTE, i);
    EMIT(code, OP_END);
}

static void emit_before_call(const struct runtime *runtime, struct wasm_span name, buffer *code)
{
    if (wasm_span_is(name, "proc_exit"))
        EMIT(code, OP_CALL, runtime->rewriter->probes.finish);
    /* The guest may wait long in these, and be killed there. */
    if (wasm_span_is(name, "poll_oneoff"))
        EMIT(code, OP_CALL, runtime->flush);
    if (wasm_span_is(name, "fd_read"))
        EMIT(code, OP_LOCAL_GET, 0, OP_I32_EQZ, OP_IF, TYPE_NONE, OP_CALL, runtime->flush, OP_END);
    /* To the guest, our descriptor is none. */
    uint32_t descriptors = wasm_span_is(name, "fd_renumber") ? 2 : wasm_span_starts(name, "fd_");
    for (uint32_t i = 0; i < descriptors; i++) {
        EMIT(code, OP_LOCAL_GET, i, OP_GLOBAL_GET, runtime->descriptor, OP_I32_EQ);
        EMIT(code, OP_IF, TYPE_NONE, OP_I32_CONST, NO_DESCRIPTOR, OP_LOCAL_SET, i, OP_END);
    }
}

static void add_stand_in(const struct runtime *runtime, uint32_t import)
{
    struct rewriter *rewriter = runtime->rewriter;
    const struct wasm_function *function = &rewriter->module->functions.items[import];
    auto_vector buffer before = {0};
    auto_vector buffer after = {0};
    if (wasm_span_starts(function->import_module, "wasi")) {
        emit_before_call(runtime, function->import_name, &before);
        if (rewriter->options->program_name && wasm_span_is(function->import_name, "args_get"))
            emit_renaming(&after, rewriter->options->program_name);
    }
    probes_add_stand_in(rewriter, import, &before, &after);
}

static uint32_t define_command(struct runtime *runtime, uint32_t original)
{
    const struct rewriter *rewriter = runtime->rewriter;
    uint32_t open = define_open(runtime), greet = define_greeting(runtime);
    buffer *code = &runtime->code;
    EMIT(code, OP_CALL, open, OP_CALL, greet);
    if (rewriter->module->has_start)
        EMIT(code, OP_CALL, rewriter_target(rewriter, rewriter->module->start));
    EMIT(code, OP_CALL, rewriter_target(rewriter, original), OP_CALL, rewriter->probes.finish);
    return rewriter_add_function(runtime->rewriter, "fluoro.command",
                                 rewriter->module->functions.items[original].type, "", code);
}

static const char *obstacle_in(const struct wasm_module *module)
{
    const struct wasm_export *memory = wasm_find_export(module, "memory", KIND_MEMORY);
    if (!wasm_find_export(module, "_start", KIND_FUNCTION))
        return "it exports no _start";
    if (!memory || memory->index != 0 || !module->memories.count)
        return "it doesn't export its first memory";
    if (module->memories.items[0].is_64_bit)
        return "its memory has 64-bit addresses";
    if (module->memories.items[0].least_bytes < BORROWED_BYTES)
        return "its memory starts empty";
    vector_each (import, &module->imports)
        if (wasm_span_starts(import->name, "thread") && wasm_span_starts(import->module, "wasi") &&
            module->memories.items[0].is_shared)
            return "its threads share its memory";
    return NULL;
}

struct error *probes_add_for_wasi(struct rewriter *rewriter)
{
    const struct wasm_module *module = rewriter->module;
    const char *obstacle = obstacle_in(module);
    if (obstacle)
        return error_hint(error_new("it can't be traced through WASI alone: %s", obstacle),
                          "use --engine node, or `fluoro wasm` with a host of your own");
    struct runtime runtime = {.rewriter = rewriter};
    runtime.clock_time_get = rewriter_add_import(rewriter, WASI, "clock_time_get", "iIi>i");
    runtime.fd_write = rewriter_add_import(rewriter, WASI, "fd_write", "iiii>i");
    runtime.fd_prestat_get = rewriter_add_import(rewriter, WASI, "fd_prestat_get", "ii>i");
    runtime.fd_close = rewriter_add_import(rewriter, WASI, "fd_close", "i>i");
    runtime.path_open = rewriter_add_import(rewriter, WASI, "path_open", "iiiiiIIii>i");
    runtime.descriptor = rewriter_add_global(rewriter, TYPE_I32);
    runtime.used = rewriter_add_global(rewriter, TYPE_I32);
    runtime.written = rewriter_add_global(rewriter, TYPE_I32);
    runtime.depth = rewriter_add_global(rewriter, TYPE_I32);
    runtime.last_ns = rewriter_add_global(rewriter, TYPE_I64);
    runtime.staged = rewriter_add_global(rewriter, TYPE_I64);
    runtime.slots = runtime.staged + GROUP;
    for (uint32_t i = 1; i < GROUP + SLOTS; i++)
        rewriter_add_global(rewriter, TYPE_I64);

    runtime.swap = define_swap(&runtime);
    runtime.spill = define_spill(&runtime);
    runtime.flush = define_flush(&runtime);
    runtime.put = define_put(&runtime);
    runtime.send = define_send(&runtime);
    runtime.lap = define_lap(&runtime);
    runtime.event = define_event(&runtime);
    if (!rewriter->options->counts_only)
        define_timed_probes(&runtime);
    define_finish(&runtime);
    for (uint32_t i = 0; i < module->imported_functions; i++)
        add_stand_in(&runtime, i);
    rewriter->command =
        define_command(&runtime, wasm_find_export(module, "_start", KIND_FUNCTION)->index);
    vector_free(&runtime.code);
    return NULL;
}
