/* The engines that can run a WASI command, and their command lines. */
#pragma once

#include "wasm/rewrite.h"

/* The file that a HOST_WASI guest writes to, in a folder of the same name. */
#define WASM_STREAM_NAME ".fluoro-events"

typedef VECTOR(char *) owned_words;

/* What the user asked for. */
struct wasm_launch {
    const char *const *engine_options; /* each list ends with NULL */
    const char *const *folders;        /* HOST or HOST::GUEST */
    const char *const *variables;      /* NAME=VALUE, or NAME for our own value */
    char *const *command;              /* the module, then its arguments */
};

struct wasm_engine {
    char *path;
    const struct engine_kind *kind;
    enum wasm_host host;
    const char *stream_path; /* as the guest opens it, for HOST_WASI */
    bool shows_path; /* the guest's first argument is the module's path, and so has to be mended */
};

/* `name` may be a path, or NULL for the first that is installed. The caller frees `path`. */
must_check struct error *wasm_engine_find(const char *name, struct wasm_engine *engine);

/* An error if it is plain that the engine can't run the module. */
must_check struct error *wasm_engine_check(const struct wasm_engine *engine,
                                           const struct wasm_module *module);

/* Our files for one run. */
struct wasm_files {
    const char *folder; /* holds the runner, or the stream's folder */
    const char *module; /* instrumented */
    int stream_fd;      /* for HOST_RUNNER: the engine's end of the pipe */
};

/* Appends the words to run, and NULL. */
must_check struct error *wasm_engine_command(const struct wasm_engine *engine,
                                             const struct wasm_launch *launch,
                                             const struct wasm_files *files, owned_words *words);
