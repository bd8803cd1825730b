/* Rewrites the sections that name functions, other than the code. */
#include "wasm/rewriter.h"

/* Starts a table that has an initial value. A zero follows. */
#define TABLE_WITH_VALUE 0x40

/* Of a segment of elements or data. */
enum segment_flag {
    IS_INACTIVE = 1,
    NAMES_TARGET = 2, /* if it is active */
    HOLDS_EXPRESSIONS = 4,
    KINDS_OF_ELEMENTS = 8,
    KINDS_OF_DATA = 3,
};

/* Copies what it reads, but for the indices that it is told to replace. */
struct copier {
    const struct rewriter *rewriter;
    struct wasm_reader reader;
    const uint8_t *copied;
    buffer *out;
};

static struct copier copier_over(const struct rewriter *rewriter, struct wasm_span contents,
                                 struct wasm_fault *fault, buffer *out)
{
    return (struct copier){rewriter, wasm_reader_over(contents, fault), contents.bytes, out};
}

static void copy_up_to(struct copier *copier, const uint8_t *end)
{
    buffer_bytes(copier->out, copier->copied, end - copier->copied);
    copier->copied = end;
}

/* What was read since `start` becomes this number. */
static void replace(struct copier *copier, const uint8_t *start, uint64_t number)
{
    copy_up_to(copier, start);
    buffer_varint(copier->out, number);
    copier->copied = copier->reader.in.at;
}

static void replace_reference(struct copier *copier, const uint8_t *start, uint32_t function)
{
    copier->rewriter->is_referenced[function] = true;
    replace(copier, start, rewriter_target(copier->rewriter, function));
}

static void copy_function_index(struct copier *copier)
{
    const uint8_t *start = copier->reader.in.at;
    uint32_t function =
        wasm_read_index(&copier->reader, copier->rewriter->module->functions.count, "function");
    if (wasm_is_sound(&copier->reader))
        replace_reference(copier, start, function);
}

static void copy_expression(struct copier *copier)
{
    const struct wasm_module *module = copier->rewriter->module;
    struct wasm_scope scope = {.functions = module->functions.count,
                               .globals = module->global_count};
    auto_vector wasm_label_list unused = {0};
    for (;;) {
        const uint8_t *start = copier->reader.in.at;
        struct wasm_instruction instruction =
            wasm_read_instruction(&copier->reader, &scope, &unused);
        if (!wasm_is_sound(&copier->reader) || instruction.opcode == OP_END)
            return;
        if (instruction.opcode == OP_REF_FUNC)
            replace_reference(copier, start + 1, instruction.function);
    }
}

static void copy_table(struct copier *copier)
{
    bool has_value = wasm_peek(&copier->reader) == TABLE_WITH_VALUE;
    if (has_value)
        wasm_read_bytes(&copier->reader, 2);
    wasm_skip_table_type(&copier->reader);
    if (has_value)
        copy_expression(copier);
}

static void copy_global(struct copier *copier)
{
    wasm_skip_global_type(&copier->reader);
    copy_expression(copier);
}

static void copy_export(struct copier *copier)
{
    struct wasm_span name = wasm_read_sized(&copier->reader);
    bool is_function = wasm_read_byte(&copier->reader) == KIND_FUNCTION;
    const uint8_t *start = copier->reader.in.at;
    uint32_t index = wasm_read_u32(&copier->reader);
    if (!is_function)
        return;
    const struct rewriter *rewriter = copier->rewriter;
    bool is_command = rewriter->options->host == HOST_WASI && wasm_span_is(name, "_start");
    replace(copier, start, is_command ? rewriter->command : rewriter_target(rewriter, index));
}

static uint32_t copy_segment_start(struct copier *copier, uint32_t kinds)
{
    uint32_t flags = wasm_read_index(&copier->reader, kinds, "kind of segment");
    if (flags & IS_INACTIVE)
        return flags;
    if (flags & NAMES_TARGET)
        wasm_read_u32(&copier->reader);
    copy_expression(copier);
    return flags;
}

static void copy_elements(struct copier *copier)
{
    struct wasm_reader *reader = &copier->reader;
    uint32_t flags = copy_segment_start(copier, KINDS_OF_ELEMENTS);
    bool is_typed = flags & (IS_INACTIVE | NAMES_TARGET);
    if (is_typed && (flags & HOLDS_EXPRESSIONS))
        wasm_skip_reference_type(reader);
    else if (is_typed)
        wasm_read_index(reader, 1, "kind of element");
    for (uint32_t left = wasm_read_count(reader); left; left--)
        (flags & HOLDS_EXPRESSIONS ? copy_expression : copy_function_index)(copier);
}

static void copy_data(struct copier *copier)
{
    copy_segment_start(copier, KINDS_OF_DATA);
    wasm_read_sized(&copier->reader);
}

static void copy_items(struct copier *copier, uint8_t id, uint32_t added)
{
    static void (*const item_copiers[SECTION_IDS])(struct copier *) = {
        [SECTION_TABLE] = copy_table,   [SECTION_GLOBAL] = copy_global,
        [SECTION_EXPORT] = copy_export, [SECTION_ELEMENT] = copy_elements,
        [SECTION_DATA] = copy_data,
    };
    const uint8_t *start = copier->reader.in.at;
    uint32_t count = wasm_read_u32(&copier->reader);
    replace(copier, start, (uint64_t)count + added);
    if (!item_copiers[id]) {
        wasm_read_bytes(&copier->reader, cursor_left(&copier->reader.in));
        return;
    }
    for (; count && wasm_is_sound(&copier->reader); count--)
        item_copiers[id](copier);
}

void rewrite_section(struct rewriter *rewriter, uint8_t id, struct wasm_span contents, buffer *out)
{
    const struct additions *added = &rewriter->added[id];
    if (contents.bytes) {
        struct copier copier = copier_over(rewriter, contents, &rewriter->fault, out);
        if (id == SECTION_START)
            copy_function_index(&copier);
        else
            copy_items(&copier, id, added->count);
        wasm_read_end(&copier.reader);
        copy_up_to(&copier, copier.reader.in.at);
    } else {
        buffer_varint(out, added->count);
    }
    buffer_bytes(out, added->bytes.items, added->bytes.count);
}

/* The names of one function's locals or labels. */
static void copy_inner_names(struct copier *copier, uint32_t shift)
{
    for (uint32_t left = wasm_read_count(&copier->reader); left; left--) {
        const uint8_t *start = copier->reader.in.at;
        replace(copier, start, (uint64_t)wasm_read_u32(&copier->reader) + shift);
        wasm_read_sized(&copier->reader);
    }
}

static void copy_names_by_function(struct copier *copier, enum wasm_name_part part)
{
    const struct rewriter *rewriter = copier->rewriter;
    struct wasm_reader *reader = &copier->reader;
    const struct additions none = {0};
    const struct additions *added = part == NAMES_OF_FUNCTIONS ? &rewriter->added_names : &none;
    const uint8_t *start = reader->in.at;
    uint32_t left = wasm_read_count(reader);
    replace(copier, start, left + added->count);
    for (; left && wasm_is_sound(reader); left--) {
        start = reader->in.at;
        uint32_t function = wasm_read_index(reader, rewriter->module->functions.count, "function");
        replace(copier, start, rewriter_moved(rewriter, function));
        if (part == NAMES_OF_FUNCTIONS)
            wasm_read_sized(reader);
        else
            copy_inner_names(copier, part == NAMES_OF_LABELS && rewriter->is_wrapped[function]);
    }
    wasm_read_end(reader);
    copy_up_to(copier, reader->in.at);
    buffer_bytes(copier->out, added->bytes.items, added->bytes.count);
}

bool rewrite_names(const struct rewriter *rewriter, struct wasm_span contents, buffer *out)
{
    struct wasm_fault fault = {0};
    struct wasm_reader reader = wasm_reader_over(contents, &fault);
    while (cursor_left(&reader.in) && !fault.at) {
        uint8_t part = wasm_read_byte(&reader);
        struct wasm_span names = wasm_read_sized(&reader);
        auto_vector buffer changed = {0};
        if (part >= NAMES_OF_FUNCTIONS && part <= NAMES_OF_LABELS) {
            struct copier copier = copier_over(rewriter, names, &fault, &changed);
            copy_names_by_function(&copier, part);
            names = (struct wasm_span){changed.items, changed.count};
        }
        vector_push(out, part);
        buffer_sized(out, names.bytes, names.size);
    }
    return !fault.at;
}
