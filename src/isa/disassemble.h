/* An instruction as people read it.
 *
 * A port supplies the syntax that its processor's own manuals use. */
#pragma once

#include "isa/decode.h"

struct insn_text {
    char mnemonic[32]; /* with its prefixes */
    char operands[160];
};

/* Addresses that it refers to are given in full, in hexadecimal. False if it does not decode. */
bool insn_disassemble(const uint8_t *bytes, size_t available, uint64_t address,
                      struct insn_text *text);
