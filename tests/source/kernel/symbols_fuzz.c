/* Any text gives functions that are in order, don't overlap, and can be found again. */
#include "source/kernel/symbols.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = allocate(size + 1, 1);
    memcpy(text, data, size);
    struct kernel_symbols symbols;
    kernel_symbols_parse(text, size & 1, &symbols);
    uint64_t end = 0;
    vector_each (function, &symbols.functions) {
        bool is_sound = function->address >= end && *function->name && function->size &&
                        function->size <= KERNEL_FUNCTION_MOST_BYTES;
        end = function->address + function->size;
        if (!is_sound || kernel_symbols_find(&symbols, function->address) != function ||
            kernel_symbols_find(&symbols, end - 1) != function)
            abort();
    }
    kernel_symbols_free(&symbols);
    return 0;
}
