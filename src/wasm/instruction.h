/* Reads and writes instructions: WebAssembly 3.0, threads, the older exception handling and wide
 * arithmetic. Operands are not checked against types; that is the engine's job. */
#pragma once

#include "base/buffer.h"
#include "wasm/format.h"
#include "wasm/reader.h"

/* What an instruction may name. These are the spaces that the rewriter adds to, so an index beyond
 * them would come to mean something. */
struct wasm_scope {
    size_t functions, globals, locals, labels;
    bool has_data_count; /* the section, without which code may name no data segment */
};

struct wasm_instruction {
    uint8_t opcode;    /* or the prefix */
    bool may_branch;   /* it names a label, outside a clause for exceptions */
    uint32_t function; /* of `call`, `return_call` and `ref.func` */
};

/* The labels that the clauses of a `try_table` branch to, counted from outside it. */
typedef VECTOR(uint32_t) wasm_label_list;

/* `catch_labels` is filled by a `try_table`, and otherwise left alone. */
struct wasm_instruction wasm_read_instruction(struct wasm_reader *reader,
                                              const struct wasm_scope *scope,
                                              wasm_label_list *catch_labels);

/* Only for speed: passes over the commonest instructions, none of which is a block, branch or call.
 */
void wasm_skip_common_instructions(struct wasm_reader *reader, const struct wasm_scope *scope);

/* Appends instructions, each given as its opcode and then its immediate if it has one. That of a
 * load or store is its offset in memory 0, and that of a block is the code of its type. */
#define EMIT(code, ...)                                                                            \
    wasm_emit(code, (const int64_t[]){__VA_ARGS__}, COUNT_OF(((const int64_t[]){__VA_ARGS__})))

void wasm_emit(buffer *code, const int64_t *words, size_t count);

/* Signed LEB128. */
void wasm_emit_signed(buffer *code, int64_t value);
void wasm_emit_name(buffer *out, const char *name);
