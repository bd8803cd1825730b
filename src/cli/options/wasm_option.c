#include "cli/options/wasm_option.h"

struct error *wasm_option_refuse(const struct wasm_option *option, const char *program)
{
    const char *given = option->engine                 ? "--engine"
                        : option->engine_options.count ? "--engine-option"
                        : option->folders.count        ? "--dir"
                        : option->variables.count      ? "--env"
                                                       : NULL;
    if (!given)
        return NULL;
    if (!program)
        return error_hint(
            error_new("%s is for starting a .wasm file, and -p attaches to a process", given),
            "leave it out: a running process keeps its own folders and variables");
    return error_hint(
        error_new("%s is for WebAssembly, and %s is not a .wasm file", given, program),
        "leave it out: a native program gets fluoro's own folders and variables");
}
