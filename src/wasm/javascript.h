/* The JavaScript in js/, which is embedded so that fluoro is one file. */
#pragma once

#include "base/error.h"

/* The module that users import, and the one that `fluoro record` runs. */
#define WASM_LIBRARY_FILE "fluoro.mjs"
#define WASM_RUNNER_FILE "run.mjs"

/* Each writes that module and those that it imports into a folder that exists. */
must_check struct error *wasm_write_library(const char *folder);
must_check struct error *wasm_write_runner(const char *folder);

/* Puts a file in its place whole. */
must_check struct error *wasm_write_file(const char *path, const void *bytes, size_t size);
