/* The kernel's functions, from the text that target/kernel_files.h gives, which a port may write in
 * any form. Pure. */
#pragma once

#include <stdbool.h>

#include "base/vector.h"

/* The text gives no sizes, so a function reaches to the next symbol, but no further than this. */
#define KERNEL_FUNCTION_MOST_BYTES (128 << 10)

struct kernel_symbol {
    uint64_t address;
    uint32_t size;
    bool is_global;
    const char *name;
    const char *module; /* "" for the kernel itself */
};

struct kernel_symbols {
    char *text;
    VECTOR(struct kernel_symbol) functions; /* by address; none if the addresses are hidden */
    /* Whether code that comes and goes without a module, such as BPF programs, was left out. */
    bool lacks_generated;
};

/* Takes the text over. Lines that make no sense are skipped. In text that `is_old`, generated code
 * may since have been replaced. */
void kernel_symbols_parse(char *text, bool is_old, struct kernel_symbols *symbols);
void kernel_symbols_free(struct kernel_symbols *symbols);

/* The function that holds the address, or NULL. */
const struct kernel_symbol *kernel_symbols_find(const struct kernel_symbols *symbols,
                                                uint64_t address);
