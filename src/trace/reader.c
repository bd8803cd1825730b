#include "trace/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#define FS_PER_NS 1e6
#define HOW_TO_RECORD "record one with `fluoro record -- PROGRAM`"
/* Longer than a few lost disk blocks and the record that they end in. */
#define HEADER_SEARCH_BYTES (1U << 20)

static struct error *open_file(const char *path, struct trace_file *file)
{
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (file->fd < 0 || fstat(file->fd, &status) != 0) {
        struct error *error = error_from_errno("cannot open %s", path);
        if (error->number == EACCES)
            return error_hint(error, "a trace is private to the user who recorded it: read it as "
                                     "that user, or have them share it with chmod");
        return error_hint(error, "name an existing trace, or " HOW_TO_RECORD);
    }
    if (S_ISDIR(status.st_mode))
        return error_hint(error_new("%s is a directory, not a trace", path),
                          "a trace is one file, by default trace.fluoro");
    if (!S_ISREG(status.st_mode))
        return error_hint(error_new("%s is not a regular file", path),
                          "a trace cannot be read from a pipe or a device: save it to a file");
    if (status.st_size == 0)
        return error_hint(error_new("%s is empty, not a trace", path), HOW_TO_RECORD);
    file->size = status.st_size;
    return NULL;
}

static struct error *read_file_header(struct trace *trace)
{
    uint8_t bytes[TRACE_HEADER_SIZE] = {0};
    size_t size = MIN(sizeof bytes, trace->file.size);
    if (!trace_file_read(&trace->file, 0, bytes, size))
        return error_from_errno("cannot read %s", trace->path);
    bool has_magic = memcmp(bytes, TRACE_MAGIC, MIN(size, TRACE_MAGIC_SIZE)) == 0;
    if (has_magic && size < sizeof bytes)
        return error_hint(error_new("%s is cut off within its header", trace->path),
                          "it holds no calls: copy or record it again");

    struct cursor in = cursor_over(bytes + TRACE_MAGIC_SIZE, sizeof bytes - TRACE_MAGIC_SIZE);
    uint32_t version = cursor_unsigned(&in, sizeof version);
    uint32_t complement = cursor_unsigned(&in, sizeof complement);
    /* A version that has changed alone was damaged, not raised. */
    bool was_known = ~complement >= 1 && ~complement <= TRACE_FORMAT_VERSION;
    if (has_magic && version > TRACE_FORMAT_VERSION && !was_known)
        return error_hint(error_new("%s is from a newer fluoro: its format is version %" PRIu32
                                    ", and this fluoro reads up to %d",
                                    trace->path, version, TRACE_FORMAT_VERSION),
                          "read it with the fluoro that recorded it, or a later one");

    /* Damage that took the header spares a later record. It is looked for only so far, since the
     * file may be anything, of any size. */
    struct trace_file head = {trace->file.fd, MIN(trace->file.size, HEADER_SEARCH_BYTES)};
    if (!has_magic && record_find(&head, TRACE_HEADER_SIZE) == head.size)
        return error_hint(error_new("%s is not a fluoro trace", trace->path), HOW_TO_RECORD);
    trace->damaged = !has_magic || version != ~complement || !was_known;
    trace->format_version = trace->damaged ? TRACE_FORMAT_VERSION : version;
    return NULL;
}

static void read_descriptions(struct trace *trace, size_t first)
{
    ZSTD_DCtx *unpacker = ZSTD_createDCtx();
    auto_vector buffer payload = {0};
    auto_vector buffer entries = {0};
    for (size_t i = first; i < trace->index.descriptions.count; i++) {
        if (!record_read(&trace->file, trace->index.descriptions.items[i], RECORD_DESCRIPTIONS,
                         &payload)) {
            trace->damaged = true;
            continue;
        }
        struct cursor in = cursor_over(payload.items, payload.count);
        size_t most = MIN(payload.count * COLUMN_BOUNDED_RATIO, RECORD_MOST_BYTES);
        if (!column_read(unpacker, &in, most, &entries) ||
            !descriptions_read(&trace->described, &entries))
            trace->damaged = true;
    }
    ZSTD_freeDCtx(unpacker);
}

/* Of the records from `offset` on. Also gives every function and thread that they may use a place
 * in its table. */
static uint64_t sum_up(struct trace *trace, const indexed_list *list, uint64_t offset)
{
    uint64_t calls = 0;
    for (size_t i = vector_lower_bound(list, offset, offset); i < list->count; i++) {
        const struct block_summary *summary = &list->items[i].summary;
        calls += summary->calls;
        trace->lost_events += summary->lost_events;
        trace->ticks = MAX(trace->ticks, summary->last_tick);
        descriptions_pad(&trace->described, summary->functions, summary->threads);
    }
    return calls;
}

static void add_unknowns(struct descriptions *described)
{
    vector_push(&described->functions, (struct trace_function){.id = described->functions.count,
                                                               .module = UINT32_MAX,
                                                               .name = "[unknown]",
                                                               .file = ""});
    vector_push(&described->threads,
                (struct trace_thread){.id = described->threads.count, .name = ""});
}

static char *make_up_name(const struct trace *trace, const struct trace_function *function)
{
    if (function->module == UINT32_MAX)
        return string_format("[function %" PRIu32 "]", function->id);
    const char *module = trace_module_name(trace, function->id);
    return string_format("%.*s+0x%" PRIx64, NAME_MAX, *module ? module : "[unknown]",
                         function->address);
}

static void name_functions(struct trace *trace)
{
    vector_resize(&trace->names, trace->described.functions.count);
    vector_each (function, &trace->described.functions) {
        const char **name = &trace->names.items[function->id];
        if (*function->name)
            *name = function->name;
        else if (!*name)
            *name = vector_push(&trace->described.storage, make_up_name(trace, function));
    }
}

/* Takes in the records of the index from `offset` on. */
static void take_records(struct trace *trace, size_t first_descriptions, uint64_t offset)
{
    read_descriptions(trace, first_descriptions);
    trace->ticks = MAX(trace->ticks, trace->described.has_end ? trace->described.end.ticks : 0);
    trace->calls += sum_up(trace, &trace->index.blocks, offset);
    trace->samples += sum_up(trace, &trace->index.samples, offset);
    trace->counted_calls += sum_up(trace, &trace->index.counts, offset);
    add_unknowns(&trace->described);
    name_functions(trace);
}

/* Up to its header. The caller closes it, also after an error. */
static struct error *open_trace(const char *path, struct trace **out)
{
    struct trace *trace = *out = allocate(1, sizeof *trace);
    trace->path = string_copy(path);
    trace->described = NO_DESCRIPTIONS;
    return open_file(path, &trace->file) ?: read_file_header(trace);
}

struct error *trace_open(const char *path, struct progress *progress, struct trace **out)
{
    auto_trace struct trace *trace = NULL;
    struct error *error = open_trace(path, &trace);
    if (error)
        return error;

    if (!index_load(&trace->file, &trace->index)) {
        bool damaged = index_rebuild(&trace->file, &trace->index, progress) > 0;
        trace->damaged |= damaged;
        trace->cut = !damaged;
    }
    take_records(trace, 0, 0);
    *out = take(trace);
    return NULL;
}

struct error *trace_open_growing(int fd, struct trace **out)
{
    auto_free char *path = string_format("/proc/self/fd/%d", fd);
    auto_trace struct trace *trace = NULL;
    struct error *error = open_trace(path, &trace);
    if (error)
        return error;
    trace->followed = TRACE_HEADER_SIZE;
    take_records(trace, 0, 0);
    *out = take(trace);
    return NULL;
}

void trace_catch_up(struct trace *trace)
{
    struct stat status;
    if (fstat(trace->file.fd, &status) != 0 || (uint64_t)status.st_size <= trace->followed)
        return;
    trace->file.size = status.st_size;
    size_t descriptions = trace->index.descriptions.count;
    uint64_t offset = trace->followed;
    index_extend(&trace->file, &trace->index, &trace->followed);
    /* The unknowns make way, to come last again. */
    trace->described.functions.count--;
    trace->described.threads.count--;
    trace->names.count--;
    take_records(trace, descriptions, offset);
}

void trace_forget_before(struct trace *trace, uint64_t offset)
{
    struct trace_index *index = &trace->index;
    indexed_list *lists[] = {&index->blocks, &index->samples, &index->counts};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        vector_drop_first(lists[i], vector_lower_bound(lists[i], offset, offset));
    index->descriptions.count = 0;
}

void trace_close(struct trace *trace)
{
    if (!trace)
        return;
    close_indirect(&trace->file.fd);
    descriptions_free(&trace->described);
    index_free(&trace->index);
    vector_free(&trace->names);
    free(trace->path);
    free(trace);
}

void trace_check_records(struct trace *trace, struct progress *progress)
{
    struct trace_index scanned = {0};
    trace->damaged |= index_rebuild(&trace->file, &scanned, progress) > 0;
    index_free(&scanned);
}

bool trace_is_complete(const struct trace *trace)
{
    return !trace->cut && !trace->damaged && trace->described.has_end &&
           trace->described.end.complete;
}

double trace_tick_ns(const struct trace *trace)
{
    /* With every clock lost, times at least keep their proportions. */
    uint64_t tick_fs = trace->described.clock.tick_fs;
    return tick_fs ? (double)tick_fs / FS_PER_NS : 1;
}

const char *trace_module_path(const struct trace *trace, uint32_t function)
{
    uint32_t module = trace->described.functions.items[function].module;
    return module < trace->described.modules.count ? trace->described.modules.items[module].path
                                                   : "";
}

const char *trace_module_name(const struct trace *trace, uint32_t function)
{
    const char *path = trace_module_path(trace, function);
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
