/* The probes of `--args`. They are all WebAssembly, so they are the same in every engine. */
#include "wasm/rewriter.h"
#include "wasm/stream.h"

/* The locals of `probes.value`. */
enum {
    WORD,
    MOST,   /* bytes to read where that points */
    LENGTH, /* which may lower that */
    ENDS_AT_NUL,
    COUNT
};

bool probes_need_values(const struct rewriter *rewriter)
{
    vector_each (function, &rewriter->module->functions)
        if (function->values)
            return true;
    return false;
}

/* Takes WORD_DATA and an i64 from the stack, and sends the lowest bytes of that. */
static void emit_data(const struct rewriter *rewriter, buffer *code, unsigned bytes)
{
    EMIT(code, OP_I64_CONST, 8, OP_I64_SHL, OP_I64_CONST, bytes, OP_I64_OR, OP_I32_WRAP);
    EMIT(code, OP_CALL, rewriter->probes.word);
}

/* Counts what there is to read, with no load outside the memory, and then sends it. */
static void emit_pointee(const struct rewriter *rewriter, buffer *code)
{
    EMIT(code, OP_BLOCK, TYPE_NONE, OP_LOOP, TYPE_NONE);
    EMIT(code, OP_LOCAL_GET, COUNT, OP_LOCAL_GET, MOST, OP_I64_GE_U, OP_BR_IF, 1);
    EMIT(code, OP_LOCAL_GET, COUNT, OP_LOCAL_GET, LENGTH, OP_I64_GE_U, OP_BR_IF, 1);
    EMIT(code, OP_LOCAL_GET, WORD, OP_LOCAL_GET, COUNT, OP_I64_ADD, OP_MEMORY_SIZE, 0);
    EMIT(code, OP_I64_EXTEND_U, OP_I64_CONST, rewriter->module->memories.items[0].page_bits);
    EMIT(code, OP_I64_SHL, OP_I64_GE_U, OP_BR_IF, 1);
    /* while (word[count++] || !ends_at_nul) */
    EMIT(code, OP_LOCAL_GET, WORD, OP_LOCAL_GET, COUNT, OP_I64_ADD, OP_I32_WRAP);
    EMIT(code, OP_LOCAL_GET, COUNT, OP_I64_CONST, 1, OP_I64_ADD, OP_LOCAL_SET, COUNT);
    EMIT(code, OP_I32_LOAD_BYTE, 0, OP_LOCAL_GET, ENDS_AT_NUL, OP_I32_EQZ, OP_I32_ADD);
    EMIT(code, OP_BR_IF, 0, OP_END, OP_END);
    /* !count && length ? UNFETCHED_BAD : count */
    EMIT(code, OP_I32_CONST, WORD_DATA, OP_I64_CONST, UNFETCHED_BAD, OP_LOCAL_GET, COUNT);
    EMIT(code, OP_LOCAL_GET, COUNT, OP_I64_EQZ, OP_LOCAL_GET, LENGTH, OP_I64_CONST, 0, OP_I64_GT_U);
    EMIT(code, OP_I32_AND, OP_SELECT);
    emit_data(rewriter, code, sizeof(int16_t));
    /* for (most = 0; count > most; most++) send word[most] */
    EMIT(code, OP_I64_CONST, 0, OP_LOCAL_SET, MOST, OP_LOOP, TYPE_NONE);
    EMIT(code, OP_LOCAL_GET, COUNT, OP_LOCAL_GET, MOST, OP_I64_GT_U, OP_IF, TYPE_NONE);
    EMIT(code, OP_I32_CONST, WORD_DATA, OP_LOCAL_GET, WORD, OP_LOCAL_GET, MOST, OP_I64_ADD);
    EMIT(code, OP_I32_WRAP, OP_I64_LOAD_BYTE, 0);
    emit_data(rewriter, code, 1);
    EMIT(code, OP_LOCAL_GET, MOST, OP_I64_CONST, 1, OP_I64_ADD, OP_LOCAL_SET, MOST);
    EMIT(code, OP_BR, 1, OP_END, OP_END);
}

/* It gives the word back, so a result needs no local. */
void probes_add_value(struct rewriter *rewriter)
{
    auto_vector buffer code = {0};
    /* A byte of 0, since the word is in reach; then its eight. */
    for (int bit = -8; bit < 64; bit += 8 * DATA_MOST_BYTES) {
        EMIT(&code, OP_I32_CONST, WORD_DATA, OP_LOCAL_GET, WORD);
        EMIT(&code, OP_I64_CONST, abs(bit), bit < 0 ? OP_I64_SHL : OP_I64_SHR_U);
        emit_data(rewriter, &code, DATA_MOST_BYTES);
    }
    if (wasm_has_plain_memory(rewriter->module)) {
        EMIT(&code, OP_LOCAL_GET, MOST, OP_I32_WRAP, OP_IF, TYPE_NONE);
        emit_pointee(rewriter, &code);
        EMIT(&code, OP_END);
    }
    EMIT(&code, OP_LOCAL_GET, WORD);
    rewriter->probes.value = rewriter_add_function(
        rewriter, "fluoro.value", rewriter_add_type(rewriter, "IIIi>I"), "I", &code);
}

/* From a number to an i64 with its bits. */
static void emit_widening(buffer *code, enum wasm_type_code type)
{
    if (type == TYPE_F32 || type == TYPE_F64)
        EMIT(code, type == TYPE_F32 ? OP_F32_TO_BITS : OP_F64_TO_BITS);
    if (type == TYPE_F32 || type == TYPE_I32)
        EMIT(code, OP_I64_EXTEND_U);
}

static void emit_narrowing(buffer *code, enum wasm_type_code type)
{
    if (type == TYPE_F32 || type == TYPE_I32)
        EMIT(code, OP_I32_WRAP);
    if (type == TYPE_F32 || type == TYPE_F64)
        EMIT(code, type == TYPE_F32 ? OP_F32_FROM_BITS : OP_F64_FROM_BITS);
}

void probe_values(const struct rewriter *rewriter, buffer *code, uint32_t index, enum moment moment)
{
    const struct wasm_function *function = &rewriter->module->functions.items[index];
    const struct wasm_type *type = &rewriter->module->types.items[function->type];
    if (!function->is_selected || !function->values || !function->values->are_sent[moment])
        return;
    bool is_entry = moment == MOMENT_ENTRY;
    vector_each (fetch, &function->values->fetches[moment]) {
        enum wasm_type_code own =
            wasm_type_at(is_entry ? type->parameters : type->results, fetch->place);
        if (is_entry)
            EMIT(code, OP_LOCAL_GET, fetch->place);
        emit_widening(code, own);
        EMIT(code, OP_I64_CONST, fetch->most, OP_I64_CONST, -1);
        if (fetch->length_place != PLACE_NONE) {
            EMIT(code, OP_I64_CONST, 64 - 8 * fetch->length_size, OP_I64_SHR_U);
            EMIT(code, OP_LOCAL_GET, fetch->length_place);
            emit_widening(code, wasm_type_at(type->parameters, fetch->length_place));
            EMIT(code, OP_I64_AND);
        }
        EMIT(code, OP_I32_CONST, fetch->ends_at_nul, OP_CALL, rewriter->probes.value);
        emit_narrowing(code, own);
        if (is_entry)
            EMIT(code, OP_DROP);
    }
    EMIT(code, OP_I32_CONST, WORD_VALUES, OP_I32_CONST, index * MOMENT_COUNT + moment);
    EMIT(code, OP_CALL, rewriter->probes.word);
}
