#include "trace/descriptions.h"

#include "trace/basic_blocks.h"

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

static const struct field start_fields[] = {
    FIELD(trace_start, unix_ns), FIELD(trace_start, clock), FIELD(trace_start, command_words), {0}};
static const struct field machine_fields[] = {
    FIELD(trace_machine, processor), FIELD(trace_machine, system), FIELD(trace_machine, host), {0}};
static const struct field clock_fields[] = {
    FIELD(trace_clock, ticks),    FIELD(trace_clock, monotonic_ns), FIELD(trace_clock, tick_fs),
    FIELD(trace_clock, inner_ps), FIELD(trace_clock, outer_ps),     {0}};
static const struct field module_fields[] = {
    FIELD(trace_module, id),       FIELD(trace_module, path),
    FIELD(trace_module, build_id), FIELD(trace_module, functions),
    FIELD(trace_module, traced),   FIELD(trace_module, entry_only),
    FIELD(trace_module, refused),  {0}};
static const struct field function_fields[] = {
    FIELD(trace_function, id),   FIELD(trace_function, module), FIELD(trace_function, address),
    FIELD(trace_function, size), FIELD(trace_function, flags),  FIELD(trace_function, name),
    FIELD(trace_function, file), FIELD(trace_function, line),   {0}};
static const struct field thread_fields[] = {FIELD(trace_thread, id),     FIELD(trace_thread, pid),
                                             FIELD(trace_thread, tid),    FIELD(trace_thread, name),
                                             FIELD(trace_thread, signal), {0}};
static const struct field note_fields[] = {FIELD(trace_note, text), {0}};
static const struct field untraced_fields[] = {
    FIELD(trace_note, untraced), FIELD(trace_note, cause), FIELD(trace_note, remedy), {0}};
static const struct field end_fields[] = {
    FIELD(trace_end, ticks), FIELD(trace_end, complete), FIELD(trace_end, exit_status), {0}};
static const struct field attachment_fields[] = {FIELD(trace_attachment, type),
                                                 FIELD(trace_attachment, function),
                                                 FIELD(trace_attachment, number),
                                                 FIELD(trace_attachment, size),
                                                 {0}};
static const struct field kind_fields[] = {
    FIELD(kind_change, function), FIELD(kind_change, kind), FIELD(kind_change, tick), {0}};

/* What each entry starts with. */
static const struct field *const entry_fields[] = {
    [ENTRY_START] = start_fields,   [ENTRY_CLOCK] = clock_fields,
    [ENTRY_MODULE] = module_fields, [ENTRY_FUNCTION] = function_fields,
    [ENTRY_THREAD] = thread_fields, [ENTRY_NOTE] = note_fields,
    [ENTRY_END] = end_fields,       [ENTRY_ATTACHMENT] = attachment_fields,
    [ENTRY_KIND] = kind_fields,
};

union entry {
    struct trace_start start;
    struct trace_clock clock;
    struct trace_module module;
    struct trace_function function;
    struct trace_thread thread;
    struct trace_note note;
    struct trace_end end;
    struct trace_attachment attachment;
    struct kind_change kind;
};

void description_write(buffer *out, enum entry_type type, const void *item)
{
    auto_vector buffer body = {0};
    fields_write(&body, entry_fields[type], item);
    if (type == ENTRY_START) {
        const struct trace_start *start = item;
        for (size_t i = 0; i < start->command_words; i++)
            buffer_string(&body, start->command[i]);
        fields_write(&body, machine_fields, &start->machine);
    } else if (type == ENTRY_NOTE) {
        const struct trace_note *note = item;
        if (note->untraced && *note->untraced)
            fields_write(&body, untraced_fields, note);
    } else if (type == ENTRY_ATTACHMENT) {
        const struct trace_attachment *attachment = item;
        buffer_bytes(&body, attachment->bytes, attachment->size);
    }
    buffer_varint(out, type);
    buffer_sized(out, body.items, body.count);
}

static uint64_t most_ids(const struct descriptions *all)
{
    return MIN(all->entries + MOST_LOST_ENTRIES, MOST_IDS);
}

void descriptions_pad(struct descriptions *all, uint64_t functions, uint64_t threads)
{
    for (uint32_t id = all->functions.count; id < MIN(functions, most_ids(all)); id++)
        vector_push(&all->functions, (struct trace_function){
                                         .id = id, .module = UINT32_MAX, .name = "", .file = ""});
    for (uint32_t id = all->threads.count; id < MIN(threads, most_ids(all)); id++)
        vector_push(&all->threads, (struct trace_thread){.id = id, .name = ""});
}

static void read_start(struct descriptions *all, struct trace_start start, struct cursor *in)
{
    all->unix_ns = start.unix_ns;
    all->clock_name = start.clock;
    all->command.count = 0;
    while (all->command.count < start.command_words && !in->failed)
        vector_push(&all->command, cursor_string(in));
    /* Version 1 ends here. */
    if (cursor_left(in))
        fields_read(in, machine_fields, &all->machine);
}

/* False if it is unsound. */
static bool read_entry(struct descriptions *all, enum entry_type type, struct cursor *in)
{
    union entry entry = {.note = {"", "", "", ""}};
    fields_read(in, entry_fields[type], &entry);
    if (type == ENTRY_NOTE && cursor_left(in))
        fields_read(in, untraced_fields, &entry.note);
    if (type == ENTRY_ATTACHMENT)
        entry.attachment.bytes = cursor_bytes(in, entry.attachment.size);
    if (in->failed)
        return false;
    switch (type) {
    case ENTRY_START:
        read_start(all, entry.start, in);
        break;
    case ENTRY_CLOCK:
        all->clock = entry.clock;
        break;
    case ENTRY_MODULE:
        if (entry.module.id >= most_ids(all))
            return false;
        for (uint32_t id = all->modules.count; id <= entry.module.id; id++)
            vector_push(&all->modules, (struct trace_module){.id = id, .path = "", .build_id = ""});
        all->modules.items[entry.module.id] = entry.module;
        break;
    case ENTRY_FUNCTION:
        if (MAX(entry.function.id, entry.function.module) >= most_ids(all))
            return false;
        descriptions_pad(all, entry.function.id + 1, 0);
        all->functions.items[entry.function.id] = entry.function;
        break;
    case ENTRY_THREAD:
        if (entry.thread.id >= most_ids(all))
            return false;
        descriptions_pad(all, 0, entry.thread.id + 1);
        all->threads.items[entry.thread.id] = entry.thread;
        break;
    case ENTRY_NOTE:
        vector_push(&all->notes, entry.note);
        break;
    case ENTRY_END:
        all->end = entry.end;
        all->has_end = true;
        break;
    case ENTRY_ATTACHMENT:
        vector_push(&all->attachments, entry.attachment);
        if (entry.attachment.type == ATTACHMENT_INLINED)
            inlined_places_read(&all->inlined, entry.attachment.function,
                                cursor_over(entry.attachment.bytes, entry.attachment.size));
        break;
    case ENTRY_KIND:
        vector_push(&all->kind_changes, entry.kind);
        break;
    }
    return !in->failed;
}

bool descriptions_read(struct descriptions *all, buffer *entries)
{
    struct cursor in = cursor_over(entries->items, entries->count);
    bool sound = true;
    bool has_text = false;
    while (cursor_left(&in)) {
        uint64_t type = cursor_varint(&in);
        struct cursor fields = cursor_sized(&in);
        if (in.failed || type >= COUNT_OF(entry_fields) || !entry_fields[type] ||
            (type == ENTRY_THREAD && all->skips_threads))
            continue;
        bool is_taken = read_entry(all, type, &fields);
        sound &= is_taken;
        has_text |= type != ENTRY_CLOCK;
        all->entries += is_taken;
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
    vector_free_all(&all->storage);
    vector_free(&all->command);
    vector_free(&all->modules);
    vector_free(&all->functions);
    vector_free(&all->threads);
    vector_free(&all->notes);
    vector_free(&all->attachments);
    keyed_free(&all->inlined);
    vector_free(&all->kind_changes);
}
