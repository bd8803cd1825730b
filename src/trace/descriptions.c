#include "trace/descriptions.h"

#include "trace/basic_blocks.h"

enum entry_type {
    ENTRY_START = 1,
    ENTRY_CLOCK = 2,
    ENTRY_MODULE = 3,
    ENTRY_FUNCTION = 4,
    ENTRY_THREAD = 5,
    ENTRY_NOTE = 6,
    ENTRY_END = 7,
    ENTRY_ATTACHMENT = 8,
    ENTRY_KIND = 9,
};

/* Ids have no gaps, so one far beyond the number of entries is false, and must not size a table.
 * This allows for the loss of some tens of full records. */
enum {
    MOST_LOST_ENTRIES = 1 << 17
};

/* Entries compress well, so their number is no bound by itself. Eight times the most in real use.
 */
enum {
    MOST_IDS = 1 << 23
};

static void put_text(buffer *out, const char *text)
{
    if (text)
        buffer_bytes(out, text, strnlen(text, DESCRIPTION_MOST_TEXT_BYTES));
    vector_push(out, 0);
}

static void put_entry(buffer *out, enum entry_type type, const buffer *fields)
{
    buffer_varint(out, type);
    buffer_varint(out, fields->count);
    buffer_bytes(out, fields->items, fields->count);
}

void describe_start(buffer *out, const struct trace_start *start)
{
    auto_vector buffer fields = {0};
    buffer_varint(&fields, start->unix_ns);
    put_text(&fields, start->clock);
    buffer_varint(&fields, start->command_words);
    for (size_t i = 0; i < start->command_words; i++)
        put_text(&fields, start->command[i]);
    put_text(&fields, start->machine.processor);
    put_text(&fields, start->machine.system);
    put_text(&fields, start->machine.host);
    put_entry(out, ENTRY_START, &fields);
}

static void read_start(struct descriptions *all, struct cursor *in)
{
    all->unix_ns = cursor_varint(in);
    all->clock_name = cursor_string(in);
    all->command.count = 0;
    for (uint64_t words = cursor_varint(in); words && !in->failed; words--)
        vector_push(&all->command, cursor_string(in));
    /* Version 1 ends here. */
    if (!cursor_left(in))
        return;
    all->machine.processor = cursor_string(in);
    all->machine.system = cursor_string(in);
    all->machine.host = cursor_string(in);
}

void describe_clock(buffer *out, const struct trace_clock *clock)
{
    auto_vector buffer fields = {0};
    buffer_varint(&fields, clock->ticks);
    buffer_varint(&fields, clock->monotonic_ns);
    buffer_varint(&fields, clock->tick_fs);
    buffer_varint(&fields, clock->inner_ps);
    buffer_varint(&fields, clock->outer_ps);
    put_entry(out, ENTRY_CLOCK, &fields);
}

static void read_clock(struct descriptions *all, struct cursor *in)
{
    all->clock.ticks = cursor_varint(in);
    all->clock.monotonic_ns = cursor_varint(in);
    all->clock.tick_fs = cursor_varint(in);
    all->clock.inner_ps = cursor_varint(in);
    all->clock.outer_ps = cursor_varint(in);
}

static uint64_t most_ids(const struct descriptions *all)
{
    return MIN(all->entries + MOST_LOST_ENTRIES, MOST_IDS);
}

/* Gives 0 for an id that cannot be true, and fails the cursor. */
static uint32_t read_id(const struct descriptions *all, struct cursor *in)
{
    uint64_t id = cursor_varint(in);
    if (id < most_ids(all))
        return id;
    cursor_fail(in);
    return 0;
}

static void pad_modules(struct descriptions *all, uint64_t count)
{
    for (uint32_t id = all->modules.count; id < count; id++)
        vector_push(&all->modules, (struct trace_module){.id = id, .path = "", .build_id = ""});
}

void descriptions_pad(struct descriptions *all, uint64_t functions, uint64_t threads)
{
    for (uint32_t id = all->functions.count; id < MIN(functions, most_ids(all)); id++)
        vector_push(&all->functions, (struct trace_function){
                                         .id = id, .module = UINT32_MAX, .name = "", .file = ""});
    for (uint32_t id = all->threads.count; id < MIN(threads, most_ids(all)); id++)
        vector_push(&all->threads, (struct trace_thread){.id = id, .name = ""});
}

void describe_module(buffer *out, const struct trace_module *module)
{
    auto_vector buffer fields = {0};
    buffer_varint(&fields, module->id);
    put_text(&fields, module->path);
    put_text(&fields, module->build_id);
    buffer_varint(&fields, module->functions);
    buffer_varint(&fields, module->traced);
    buffer_varint(&fields, module->entry_only);
    buffer_varint(&fields, module->refused);
    put_entry(out, ENTRY_MODULE, &fields);
}

static void read_module(struct descriptions *all, struct cursor *in)
{
    struct trace_module module = {.id = read_id(all, in)};
    module.path = cursor_string(in);
    module.build_id = cursor_string(in);
    module.functions = cursor_varint(in);
    module.traced = cursor_varint(in);
    module.entry_only = cursor_varint(in);
    module.refused = cursor_varint(in);
    if (in->failed)
        return;
    pad_modules(all, module.id + 1);
    all->modules.items[module.id] = module;
}

void describe_function(buffer *out, const struct trace_function *function)
{
    auto_vector buffer fields = {0};
    buffer_varint(&fields, function->id);
    buffer_varint(&fields, function->module);
    buffer_varint(&fields, function->address);
    buffer_varint(&fields, function->size);
    buffer_varint(&fields, function->flags);
    put_text(&fields, function->name);
    put_text(&fields, function->file);
    buffer_varint(&fields, function->line);
    put_entry(out, ENTRY_FUNCTION, &fields);
}

static void read_function(struct descriptions *all, struct cursor *in)
{
    struct trace_function function = {.id = read_id(all, in)};
    function.module = read_id(all, in);
    function.address = cursor_varint(in);
    function.size = cursor_varint(in);
    function.flags = cursor_varint(in);
    function.name = cursor_string(in);
    function.file = cursor_string(in);
    function.line = cursor_varint(in);
    if (in->failed)
        return;
    descriptions_pad(all, function.id + 1, 0);
    all->functions.items[function.id] = function;
}

void describe_thread(buffer *out, const struct trace_thread *thread)
{
    auto_vector buffer fields = {0};
    buffer_varint(&fields, thread->id);
    buffer_varint(&fields, thread->pid);
    buffer_varint(&fields, thread->tid);
    put_text(&fields, thread->name);
    buffer_varint(&fields, thread->signal);
    put_entry(out, ENTRY_THREAD, &fields);
}

static void read_thread(struct descriptions *all, struct cursor *in)
{
    struct trace_thread thread = {.id = read_id(all, in)};
    thread.pid = cursor_varint(in);
    thread.tid = cursor_varint(in);
    thread.name = cursor_string(in);
    thread.signal = cursor_varint(in);
    if (in->failed)
        return;
    descriptions_pad(all, 0, thread.id + 1);
    all->threads.items[thread.id] = thread;
}

void describe_note(buffer *out, const struct trace_note *note)
{
    auto_vector buffer fields = {0};
    put_text(&fields, note->text);
    if (note->untraced && *note->untraced) {
        put_text(&fields, note->untraced);
        put_text(&fields, note->cause);
        put_text(&fields, note->remedy);
    }
    put_entry(out, ENTRY_NOTE, &fields);
}

static void read_note(struct descriptions *all, struct cursor *in)
{
    struct trace_note note = {cursor_string(in), "", "", ""};
    if (cursor_left(in)) {
        note.untraced = cursor_string(in);
        note.cause = cursor_string(in);
        note.remedy = cursor_string(in);
    }
    if (!in->failed)
        vector_push(&all->notes, note);
}

void describe_attachment(buffer *out, const struct trace_attachment *attachment)
{
    auto_vector buffer fields = {0};
    buffer_varint(&fields, attachment->type);
    buffer_varint(&fields, attachment->function);
    buffer_varint(&fields, attachment->number);
    buffer_varint(&fields, attachment->size);
    buffer_bytes(&fields, attachment->bytes, attachment->size);
    put_entry(out, ENTRY_ATTACHMENT, &fields);
}

static void read_attachment(struct descriptions *all, struct cursor *in)
{
    struct trace_attachment attachment = {.type = cursor_varint(in)};
    attachment.function = cursor_varint(in);
    attachment.number = cursor_varint(in);
    attachment.size = cursor_varint(in);
    attachment.bytes = cursor_bytes(in, attachment.size);
    if (!in->failed)
        vector_push(&all->attachments, attachment);
    if (!in->failed && attachment.type == ATTACHMENT_INLINED)
        inlined_places_read(&all->inlined, attachment.function,
                            cursor_over(attachment.bytes, attachment.size));
}

void describe_kind(buffer *out, const struct kind_change *change)
{
    auto_vector buffer fields = {0};
    buffer_varint(&fields, change->function);
    buffer_varint(&fields, change->kind);
    buffer_varint(&fields, change->tick);
    put_entry(out, ENTRY_KIND, &fields);
}

static void read_kind(struct descriptions *all, struct cursor *in)
{
    struct kind_change change = {.function = cursor_varint(in)};
    change.kind = cursor_varint(in);
    change.tick = cursor_varint(in);
    if (!in->failed)
        vector_push(&all->kind_changes, change);
}

void describe_end(buffer *out, const struct trace_end *end)
{
    auto_vector buffer fields = {0};
    buffer_varint(&fields, end->ticks);
    buffer_varint(&fields, end->complete);
    buffer_varint(&fields, (uint32_t)end->exit_status);
    put_entry(out, ENTRY_END, &fields);
}

static void read_end(struct descriptions *all, struct cursor *in)
{
    all->end.ticks = cursor_varint(in);
    all->end.complete = cursor_varint(in);
    all->end.exit_status = (int32_t)cursor_varint(in);
    all->has_end = !in->failed;
}

static void (*const readers[])(struct descriptions *, struct cursor *) = {
    [ENTRY_START] = read_start,   [ENTRY_CLOCK] = read_clock,
    [ENTRY_MODULE] = read_module, [ENTRY_FUNCTION] = read_function,
    [ENTRY_THREAD] = read_thread, [ENTRY_NOTE] = read_note,
    [ENTRY_END] = read_end,       [ENTRY_ATTACHMENT] = read_attachment,
    [ENTRY_KIND] = read_kind,
};

bool descriptions_read(struct descriptions *all, buffer *entries)
{
    struct cursor in = cursor_over(entries->items, entries->count);
    bool sound = true;
    bool has_text = false;
    while (cursor_left(&in)) {
        uint64_t type = cursor_varint(&in);
        struct cursor fields = cursor_slice(&in, cursor_varint(&in));
        if (in.failed || type >= COUNT_OF(readers) || !readers[type] ||
            (type == ENTRY_THREAD && all->skips_threads))
            continue;
        readers[type](all, &fields);
        sound &= !fields.failed;
        has_text |= type != ENTRY_CLOCK;
        all->entries += !fields.failed;
    }
    /* A long run has any number of records that only hold the clock. */
    if (has_text) {
        vector_push(&all->storage, entries->items);
        *entries = (buffer){0};
    }
    return sound && !in.failed;
}

void descriptions_free(struct descriptions *all)
{
    vector_each (memory, &all->storage)
        free(*memory);
    vector_free(&all->storage);
    vector_free(&all->command);
    vector_free(&all->modules);
    vector_free(&all->functions);
    vector_free(&all->threads);
    vector_free(&all->notes);
    vector_free(&all->attachments);
    inlined_places_free(&all->inlined);
    vector_free(&all->kind_changes);
}
