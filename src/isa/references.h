/* Guesses quickly at what code refers to, by the looks of its bytes. Some guesses are wrong.
 *
 * It serves hints, and filters on indirect functions, so a port may at first find none. */
#pragma once

#include "base/cursor.h"

struct guessed_reference {
    uint64_t target;
    bool is_call; /* or else an address that is taken */
};

/* Gives the next and moves on, or false at the end. `end_address` is that of the code's end. */
bool references_next(struct cursor *code, uint64_t end_address, bool has_fixed_addresses,
                     struct guessed_reference *reference);
