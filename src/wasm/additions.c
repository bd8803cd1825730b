/* Adds types, imports, globals and functions to a module. */
#include "wasm/rewriter.h"

static enum wasm_type_code type_of_letter(char letter)
{
    return letter == 'I' ? TYPE_I64 : TYPE_I32;
}

static void emit_types(buffer *out, const char *letters)
{
    size_t count = strcspn(letters, ">");
    buffer_varint(out, count);
    for (size_t i = 0; i < count; i++)
        vector_push(out, type_of_letter(letters[i]));
}

uint32_t rewriter_add_type(struct rewriter *rewriter, const char *signature)
{
    struct additions *types = &rewriter->added[SECTION_TYPE];
    vector_push(&types->bytes, TYPE_FUNCTION);
    emit_types(&types->bytes, signature);
    emit_types(&types->bytes, strchr(signature, '>') + 1);
    return rewriter->module->types.count + types->count++;
}

uint32_t rewriter_add_result_type(struct rewriter *rewriter, const struct wasm_type *type)
{
    struct additions *types = &rewriter->added[SECTION_TYPE];
    vector_push(&types->bytes, TYPE_FUNCTION);
    emit_types(&types->bytes, "");
    buffer_varint(&types->bytes, type->result_count);
    buffer_bytes(&types->bytes, type->results.bytes, type->results.size);
    return rewriter->module->types.count + types->count++;
}

uint32_t rewriter_add_import(struct rewriter *rewriter, const char *module, const char *name,
                             const char *signature)
{
    struct additions *imports = &rewriter->added[SECTION_IMPORT];
    wasm_emit_name(&imports->bytes, module);
    wasm_emit_name(&imports->bytes, name);
    vector_push(&imports->bytes, KIND_FUNCTION);
    buffer_varint(&imports->bytes, rewriter_add_type(rewriter, signature));
    return rewriter->module->imported_functions + imports->count++;
}

uint32_t rewriter_add_global(struct rewriter *rewriter, enum wasm_type_code type)
{
    struct additions *globals = &rewriter->added[SECTION_GLOBAL];
    vector_push(&globals->bytes, type);
    vector_push(&globals->bytes, true); /* it is mutable */
    EMIT(&globals->bytes, type == TYPE_I64 ? OP_I64_CONST : OP_I32_CONST, 0, OP_END);
    return rewriter->module->global_count + globals->count++;
}

uint32_t rewriter_add_function(struct rewriter *rewriter, const char *name, uint32_t type,
                               const char *locals, buffer *code)
{
    auto_vector buffer body = {0};
    buffer_varint(&body, strlen(locals));
    for (const char *letter = locals; *letter; letter++) {
        buffer_varint(&body, 1);
        vector_push(&body, type_of_letter(*letter));
    }
    buffer_bytes(&body, code->items, code->count);
    EMIT(&body, OP_END);
    code->count = 0;

    struct additions *added = rewriter->added;
    uint32_t index = rewriter->module->functions.count + added[SECTION_IMPORT].count +
                     added[SECTION_FUNCTION].count++;
    buffer_varint(&added[SECTION_FUNCTION].bytes, type);
    buffer_sized(&added[SECTION_CODE].bytes, body.items, body.count);
    added[SECTION_CODE].count++;
    buffer_varint(&rewriter->added_names.bytes, index);
    wasm_emit_name(&rewriter->added_names.bytes, name);
    rewriter->added_names.count++;
    return index;
}

uint32_t rewriter_moved(const struct rewriter *rewriter, uint32_t function)
{
    bool is_import = function < rewriter->module->imported_functions;
    return is_import ? function : function + rewriter->added[SECTION_IMPORT].count;
}

uint32_t rewriter_target(const struct rewriter *rewriter, uint32_t function)
{
    bool is_import = function < rewriter->module->imported_functions;
    return is_import ? rewriter->stand_ins[function] : rewriter_moved(rewriter, function);
}
