/* Rewrites the functions' bodies.
 *
 * A timed body is wrapped in one block, which takes the place of the function's own label. So every
 * branch out of the function lands before the exit probe, and none has to change. `return` and tail
 * calls get a probe of their own.
 *
 * An exception is seen where it lands: each handler, also in a function that isn't traced, says
 * which frame is running again. A `try_table` has no handlers but branches, so the probe goes to
 * their targets. It does nothing when it is reached without an exception. */
#include "wasm/rewriter.h"

/* The limits of the JavaScript interface, which other engines follow too. */
#define MOST_LOCALS 50000
#define MOST_BODY_BYTES 7654321

struct label {
    uint8_t opcode;
    bool is_landing;
    size_t start; /* of its instructions, in the new code */
};

/* Its vectors serve one function after another. */
struct body {
    struct rewriter *rewriter;
    struct wasm_reader reader;
    const uint8_t *copied; /* the original is in `code` up to here */
    bool has_data_count, is_timed, has_landings;
    uint32_t index; /* of the function */
    uint32_t frame; /* the added local */
    buffer code, whole;
    VECTOR(struct label) labels;
    VECTOR(size_t) loop_landings; /* places in `code` that turned out to need a probe */
    wasm_label_list catch_labels;
};

/* Copies the original up to `end`, so that something can be added there. */
static buffer *code_at(struct body *body, const uint8_t *end)
{
    vector_append(&body->code, body->copied, end - body->copied);
    body->copied = end;
    return &body->code;
}

static void emit_landing(struct body *body, buffer *code)
{
    if (body->rewriter->options->counts_only)
        return;
    EMIT(code, OP_LOCAL_GET, body->frame, OP_CALL, body->rewriter->probes.unwind);
    probe_set_activity(body->rewriter, code, body->is_timed ? ACTIVITY_RUNNING : ACTIVITY_CALLING);
    body->has_landings = true;
}

static void mark_landings(struct body *body)
{
    vector_each (depth, &body->catch_labels) {
        struct label *label = vector_last(&body->labels) - *depth;
        if (label->opcode == OP_LOOP && !label->is_landing)
            vector_push(&body->loop_landings, label->start);
        label->is_landing = true;
    }
}

static void open_label(struct body *body, uint8_t opcode)
{
    size_t start = body->code.count + (body->reader.in.at - body->copied);
    vector_push(&body->labels, (struct label){.opcode = opcode, .start = start});
}

static void close_label(struct body *body, const uint8_t *start)
{
    struct label label = vector_pop(&body->labels);
    if (!body->labels.count) {
        code_at(body, start);
        body->has_landings |= label.is_landing && !body->rewriter->options->counts_only;
    } else if (label.is_landing && label.opcode != OP_LOOP) {
        emit_landing(body, code_at(body, body->reader.in.at));
    }
}

static void require_inside(struct body *body, const uint8_t *start, uint8_t opener)
{
    if (vector_last(&body->labels)->opcode != opener)
        wasm_fail(&body->reader, start, "opcode 0x%02x stands in the wrong kind of block", *start);
}

static void retarget(struct body *body, const uint8_t *start, struct wasm_instruction instruction)
{
    EMIT(code_at(body, start), instruction.opcode,
         rewriter_target(body->rewriter, instruction.function));
    body->copied = body->reader.in.at;
}

static void rewrite_instruction(struct body *body, const uint8_t *start,
                                struct wasm_instruction instruction)
{
    const struct rewriter *rewriter = body->rewriter;
    const uint8_t *end = body->reader.in.at;
    switch (instruction.opcode) {
    case OP_TRY_TABLE:
        mark_landings(body);
        __attribute__((fallthrough));
    case OP_BLOCK:
    case OP_LOOP:
    case OP_IF:
    case OP_TRY:
        open_label(body, instruction.opcode);
        break;
    case OP_ELSE:
        require_inside(body, start, OP_IF);
        break;
    case OP_CATCH:
    case OP_CATCH_ALL:
        require_inside(body, start, OP_TRY);
        emit_landing(body, code_at(body, end));
        break;
    case OP_DELEGATE:
        require_inside(body, start, OP_TRY);
        __attribute__((fallthrough));
    case OP_END:
        close_label(body, start);
        break;
    case OP_CALL:
    case OP_CALL_INDIRECT:
    case OP_CALL_REF:
        if (body->is_timed)
            probe_set_activity(rewriter, code_at(body, start),
                               instruction.opcode == OP_CALL ? ACTIVITY_CALLING
                                                             : ACTIVITY_CALLING_INDIRECTLY);
        if (instruction.opcode == OP_CALL)
            retarget(body, start, instruction);
        if (body->is_timed)
            probe_set_activity(rewriter, code_at(body, end), ACTIVITY_RUNNING);
        break;
    case OP_RETURN:
    case OP_RETURN_CALL:
    case OP_RETURN_CALL_INDIRECT:
    case OP_RETURN_CALL_REF:
        probe_values(rewriter, code_at(body, start), body->index,
                     instruction.opcode == OP_RETURN ? MOMENT_RETURN : MOMENT_TAIL_CALL);
        if (body->is_timed)
            probe_exit(rewriter, code_at(body, start), body->frame);
        if (instruction.opcode == OP_RETURN_CALL)
            retarget(body, start, instruction);
        break;
    case OP_REF_FUNC:
        rewriter->is_referenced[instruction.function] = true;
        retarget(body, start, instruction);
        break;
    case OP_UNREACHABLE:
        if (rewriter->options->host == HOST_WASI)
            EMIT(code_at(body, start), OP_CALL, rewriter->probes.finish);
        break;
    default:
        break;
    }
}

/* Leaves them in `code`, without the last `end`. */
static void rewrite_instructions(struct body *body)
{
    const struct wasm_module *module = body->rewriter->module;
    struct wasm_scope scope = {module->functions.count, module->global_count, body->frame, 0,
                               body->has_data_count};
    body->code.count = body->labels.count = body->loop_landings.count = 0;
    body->has_landings = false;
    body->copied = body->reader.in.at;
    open_label(body, OP_BLOCK);
    size_t block = vector_lower_bound(&module->blocks, function, body->index);
    size_t end = module->functions.items[body->index].is_selected
                     ? vector_lower_bound(&module->blocks, function, body->index + 1)
                     : block;
    while ((scope.labels = body->labels.count)) {
        if (block == end)
            wasm_skip_common_instructions(&body->reader, &scope);
        const uint8_t *start = body->reader.in.at;
        if (block < end && start == module->file.bytes + module->blocks.items[block].offset)
            probe_count(body->rewriter, code_at(body, start), module->functions.count + block++);
        struct wasm_instruction instruction =
            wasm_read_instruction(&body->reader, &scope, &body->catch_labels);
        if (!wasm_is_sound(&body->reader))
            return;
        rewrite_instruction(body, start, instruction);
    }
    wasm_read_end(&body->reader);
}

/* Gives their declarations, and sets `frame` to the first free index. */
static struct wasm_span read_locals(struct body *body, uint32_t parameters, uint32_t *groups)
{
    struct wasm_reader *reader = &body->reader;
    uint64_t locals = parameters;
    *groups = wasm_read_count(reader);
    const uint8_t *start = reader->in.at;
    for (uint32_t i = 0; i < *groups; i++) {
        locals += wasm_read_u32(reader);
        wasm_skip_value_type(reader);
    }
    if (locals > UINT32_MAX)
        wasm_fail(reader, start, "a function has too many locals");
    body->frame = locals;
    return wasm_since(reader, start);
}

/* A mark that control can arrive at, such as `end` or `loop`, lies between blocks and is in none.
 */
void wasm_find_blocks(struct wasm_module *module, uint32_t function)
{
    struct wasm_fault fault = {0};
    struct body body = {.reader = wasm_reader_over(module->functions.items[function].body, &fault)};
    const struct wasm_scope any = {UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX, true};
    uint32_t groups;
    read_locals(&body, 0, &groups);
    for (bool is_open = false; wasm_is_sound(&body.reader) && cursor_left(&body.reader.in);) {
        uint64_t offset = body.reader.in.at - module->file.bytes;
        struct wasm_instruction next =
            wasm_read_instruction(&body.reader, &any, &body.catch_labels);
        uint8_t op = next.opcode;
        if (op == OP_NOP || op == OP_BLOCK || op == OP_TRY || op == OP_TRY_TABLE)
            continue;
        if (op != OP_LOOP && op != OP_ELSE && op != OP_END && op != OP_CATCH &&
            op != OP_CATCH_ALL && op != OP_DELEGATE) {
            if (!is_open)
                vector_push(&module->blocks, (struct wasm_block){offset, 0, function});
            struct wasm_block *block = vector_last(&module->blocks);
            block->size = body.reader.in.at - module->file.bytes - block->offset;
        }
        /* All that changes the flow comes before `drop`, but for some branches. */
        is_open = op >= OP_DROP && !next.may_branch;
    }
    vector_free(&body.catch_labels);
}

static void emit_wrapper(struct rewriter *rewriter, buffer *code, uint32_t type_index)
{
    const struct wasm_type *type = &rewriter->module->types.items[type_index];
    vector_push(code, OP_BLOCK);
    if (type->result_count == 0) {
        vector_push(code, TYPE_NONE);
    } else if (type->result_count == 1) {
        buffer_bytes(code, type->results.bytes, type->results.size);
    } else {
        uint32_t *known = &rewriter->result_types[type_index];
        if (!*known)
            *known = 1 + rewriter_add_result_type(rewriter, type);
        wasm_emit_signed(code, *known - 1);
    }
}

static int by_value(const void *left, const void *right)
{
    return COMPARE(*(const size_t *)left, *(const size_t *)right);
}

static void emit_code_with_loop_landings(struct body *body)
{
    size_t done = 0;
    vector_sort(&body->loop_landings, by_value);
    vector_each (place, &body->loop_landings) {
        buffer_bytes(&body->whole, body->code.items + done, *place - done);
        emit_landing(body, &body->whole);
        done = *place;
    }
    buffer_bytes(&body->whole, body->code.items + done, body->code.count - done);
}

/* Leaves the new body in `whole`. */
static void rewrite_body(struct body *body, uint32_t index)
{
    struct rewriter *rewriter = body->rewriter;
    const struct wasm_function *function = &rewriter->module->functions.items[index];
    bool has_clock = !rewriter->options->counts_only;
    body->reader = wasm_reader_over(function->body, &rewriter->fault);
    body->index = index;
    body->is_timed = function->is_selected && has_clock;
    uint32_t groups, parameters = rewriter->module->types.items[function->type].parameter_count;
    struct wasm_span locals = read_locals(body, parameters, &groups);
    rewrite_instructions(body);
    if (rewriter->fault.at)
        return;

    bool is_wrapped =
        body->is_timed || body->has_landings || (body->loop_landings.count && has_clock);
    buffer *whole = &body->whole;
    whole->count = 0;
    buffer_varint(whole, groups + is_wrapped);
    buffer_bytes(whole, locals.bytes, locals.size);
    if (is_wrapped) {
        buffer_varint(whole, 1);
        vector_push(whole, TYPE_I32);
    }
    if (body->is_timed && rewriter->options->is_paced)
        probe_paced_entry(rewriter, whole, index, body->frame,
                          body->has_landings || body->loop_landings.count);
    else if (function->is_selected)
        probe_entry(rewriter, whole, index, body->frame);
    else if (is_wrapped)
        EMIT(whole, OP_CALL, rewriter->probes.depth, OP_LOCAL_SET, body->frame);
    probe_values(rewriter, whole, index, MOMENT_ENTRY);
    if (is_wrapped)
        emit_wrapper(rewriter, whole, function->type);
    emit_code_with_loop_landings(body);
    if (is_wrapped)
        EMIT(whole, OP_END);
    if (body->has_landings)
        emit_landing(body, whole);
    probe_values(rewriter, whole, index, MOMENT_RETURN);
    if (body->is_timed)
        probe_exit(rewriter, whole, body->frame);
    EMIT(whole, OP_END);
    rewriter->is_wrapped[index] = is_wrapped;
}

uint32_t rewrite_bodies(struct rewriter *rewriter, buffer *out, wasm_offset_list *starts)
{
    struct wasm_module *module = rewriter->module;
    struct body body = {.rewriter = rewriter,
                        .has_data_count = wasm_find_section(module, SECTION_DATA_COUNT)};
    uint32_t refused = 0;
    for (uint32_t i = module->imported_functions;
         i < module->functions.count && !rewriter->fault.at; i++) {
        struct wasm_function *function = &module->functions.items[i];
        rewrite_body(&body, i);
        if (function->is_selected &&
            ((body.is_timed && body.frame >= MOST_LOCALS) || body.whole.count > MOST_BODY_BYTES)) {
            function->is_selected = false;
            refused++;
            rewrite_body(&body, i);
        }
        buffer_sized(out, body.whole.items, body.whole.count);
        vector_push(starts, out->count - body.whole.count);
    }
    vector_push(starts, out->count);
    vector_free(&body.code);
    vector_free(&body.whole);
    vector_free(&body.labels);
    vector_free(&body.loop_landings);
    vector_free(&body.catch_labels);
    return refused;
}
