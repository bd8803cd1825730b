/* What this folder's emitters share. */
#pragma once

#include "isa/emit.h"

#define EMIT(code, ...)                                                                            \
    vector_append(&(code)->bytes, ((const uint8_t[]){__VA_ARGS__}),                                \
                  sizeof((const uint8_t[]){__VA_ARGS__}))

enum {
    REX_W = 0x48,
    REX_WR = 0x4c,
};

size_t emit_branch(struct code *code, unsigned condition, uint64_t target);

/* lea rsp, [rsp + distance] */
void emit_move_stack(struct code *code, int32_t distance);
