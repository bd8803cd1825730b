/* The rows of a function's listing: its instructions, their source lines, where indirect jumps led,
 * and the folds that stand for what is of no interest. */
#pragma once

#include "analysis/annotation.h"

/* In a function of more instructions, runs that never ran or have no samples are folded. */
#define LONG_FUNCTION 300

enum code_row_kind {
    ROW_INSN,   /* `item` is the instruction */
    ROW_SOURCE, /* the line of that instruction */
    ROW_TARGET, /* of an indirect jump: `item` is a block, or NO_BLOCK for all that are left out */
    ROW_FOLD,   /* `item` is the block after the last that is folded */
};

struct code_row {
    enum code_row_kind kind;
    uint32_t block;
    size_t item;
    uint64_t count; /* of a target or a fold; for an instruction, 1 if it is to name its line */
};

struct code_rows {
    const struct annotation *annotation;
    bool shows_all;
    VECTOR(struct code_row) rows;
    size_t *block_rows; /* by block: 1 + the row of its first instruction, or 0 if it is folded */
};

struct code_rows code_rows_of(const struct annotation *annotation, bool shows_all);
void code_rows_free(struct code_rows *code);
