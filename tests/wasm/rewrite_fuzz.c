/* Reads, names and rewrites a module, for each kind of host. */
#include "wasm/naming.h"
#include "wasm/rewrite.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void rewrite(struct wasm_module *module, enum wasm_host host, bool counts_only)
{
    struct wasm_rewrite_options options = {host, counts_only, "events", "name",
                                           .is_paced = host == HOST_RUNNER && !counts_only};
    struct wasm_rewritten result;
    auto_error struct error *err = wasm_rewrite(module, &options, &result);
    if (!err) {
        /* What was written reads back as far as its marker. */
        struct wasm_module again;
        auto_error struct error *refusal = wasm_module_read(
            "", (struct wasm_span){result.bytes.items, result.bytes.count}, &again);
        if (!refusal || !strstr(refusal->message, "instrumented already"))
            abort();
        wasm_module_free(&again);
    }
    wasm_rewritten_free(&result);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct wasm_module module;
    auto_error struct error *err = wasm_module_read("", (struct wasm_span){data, size}, &module);
    if (!err) {
        wasm_name_functions(&module);
        for (size_t i = size % 3; i < module.functions.count; i += 3)
            module.functions.items[i].is_selected = false;
        rewrite(&module, HOST_EMBEDDER, false);
        for (size_t i = module.imported_functions; i < module.functions.count; i += 2)
            wasm_find_blocks(&module, i);
        rewrite(&module, HOST_RUNNER, true);
        rewrite(&module, HOST_WASI, size % 2);
    }
    wasm_module_free(&module);
    return 0;
}
