/* The options of `record` that are for a .wasm file. */
#pragma once

#include "cli/options/command.h"
#include "record/lifecycle/wasm.h"

/* For settings of this type that have a member `struct wasm_option wasm`. */
// clang-format off
#define WASM_OPTIONS(type)                                                                         \
    {"engine", 0, OPTION_TEXT, offsetof(type, wasm.engine), "ENGINE",                              \
     .help = "run a .wasm file in node, wasmtime or wasmer (default: the first that is there)"},   \
    {"engine-option", 0, OPTION_LIST, offsetof(type, wasm.engine_options), "WORD",                 \
     .help = "pass this to the engine, as in --engine-option=--enable-all"},                       \
    {"dir", 0, OPTION_LIST, offsetof(type, wasm.folders), "HOST[::GUEST]",                         \
     .help = "let a .wasm file use this folder"},                                                  \
    {"env", 0, OPTION_LIST, offsetof(type, wasm.variables), "NAME[=VALUE]",                        \
     .help = "give a .wasm file this variable"}
// clang-format on

/* An error if any is given. For a native `program`, or NULL for a process that is running. */
must_check struct error *wasm_option_refuse(const struct wasm_option *option, const char *program);
