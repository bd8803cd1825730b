#include "view/page.h"

#include <math.h>

#include "analysis/contents.h"
#include "base/text.h"
#include "view/reply.h"
#include "view/timeline.h"

/* No item takes less, with its commas. */
#define LEAST_ITEM_BYTES 8
/* Each takes a walk. */
#define MOST_SAVED_FUNCTIONS 50

/* embedded.S has them. */
extern const char web_html[], web_style[], web_scripts[];

struct error *secret_make(char secret[static SECRET_SIZE])
{
    uint8_t bytes[SECRET_SIZE / 2];
    if (getentropy(bytes, sizeof bytes) != 0)
        return error_from_errno("cannot get random bytes");
    auto_free char *hex = text_hex(bytes, sizeof bytes);
    memcpy(secret, hex, SECRET_SIZE);
    return NULL;
}

/* The modules become one, so their imports go. Their names at the top level all differ. */
static void write_scripts(buffer *out)
{
    for (const char *line = web_scripts; *line;) {
        bool is_import = text_starts_with(line, "import ");
        const char *end = strchrnul(line, is_import ? ';' : '\n');
        end += *end != 0;
        if (!is_import)
            buffer_bytes(out, line, end - line);
        line = end;
    }
}

/* In JSON a `<` can only be within a string, where it could end the element. */
static void write_data(const buffer *data, buffer *out)
{
    vector_each (byte, data) {
        if (*byte == '<')
            buffer_text(out, "\\u003c");
        else
            vector_push(out, *byte);
    }
}

struct error *page_write(const buffer *data, buffer *out)
{
    char nonce[SECRET_SIZE];
    struct error *error = secret_make(nonce);
    if (error)
        return error;
    const char *rest = web_html;
    for (const char *hole; (hole = strstr(rest, "{{")); rest = strstr(hole, "}}") + strlen("}}")) {
        buffer_bytes(out, rest, hole - rest);
        if (text_starts_with(hole, "{{nonce}}"))
            buffer_text(out, nonce);
        else if (text_starts_with(hole, "{{style}}"))
            buffer_text(out, web_style);
        else if (text_starts_with(hole, "{{scripts}}"))
            write_scripts(out);
        else if (data)
            write_data(data, out);
    }
    buffer_text(out, rest);
    return NULL;
}

static size_t size_in_page(const buffer *data)
{
    size_t size = data->count;
    vector_each (byte, data)
        size += *byte == '<' ? strlen("\\u003c") - 1 : 0;
    return size;
}

static uint64_t tick_of(const struct trace *trace, uint64_t ns)
{
    uint64_t tick = trace_tick_at(trace, ns);
    return MIN(tick, trace->ticks);
}

static uint16_t *choose_lanes(const struct viewer *viewer, uint64_t tid)
{
    const struct stitch *stitch = &viewer->overview.stitch;
    uint16_t *depths = allocate(stitch->lanes.count, sizeof *depths);
    for (size_t i = 0; i < stitch->lanes.count; i++)
        if (!tid ||
            viewer->trace->described.threads.items[stitch->lanes.items[i].thread].tid == tid)
            depths[i] = ROW_CALLS_END + 1;
    return depths;
}

/* Finds the finest level that fits, by halving. False if none does. */
static bool write_finest(struct viewer *viewer, const struct selection *selection, size_t room,
                         buffer *finest, unsigned *level)
{
    auto_free uint16_t *depths = choose_lanes(viewer, selection->tid);
    struct timeline_query query = {
        .window = {tick_of(viewer->trace, selection->from_ns),
                   tick_of(viewer->trace, selection->to_ns)},
        .depths = depths,
        .lane_count = viewer->overview.stitch.lanes.count,
        .most_blocks = SIZE_MAX,
        .most_items = room / LEAST_ITEM_BYTES,
    };
    unsigned low = LEVEL_EVERYTHING;
    for (*level = LEVEL_COARSEST + 1; low < *level;) {
        query.window.level = (low + *level) / 2;
        buffer tried = {0};
        if (timeline_answer(&viewer->overview, &query, &tried) && size_in_page(&tried) <= room) {
            vector_free(finest);
            *finest = tried;
            *level = query.window.level;
        } else {
            vector_free(&tried);
            low = query.window.level + 1;
        }
    }
    return *level <= LEVEL_COARSEST;
}

/* Returns how many functions are left out. */
static size_t write_all_code(const struct viewer *viewer, const struct selection *selection,
                             size_t room, buffer *out)
{
    auto_free bool *has_code = functions_with_code(viewer->trace);
    size_t left_out = 0, tried = 0;
    reply_open(out, "\"code\":{");
    for (uint32_t function = 0; function < viewer->trace->names.count; function++) {
        if (!has_code[function])
            continue;
        auto_vector buffer code = {0};
        auto_error struct error *error = NULL;
        if (tried++ < MOST_SAVED_FUNCTIONS)
            error = viewer_write_code(viewer, function, selection, NULL, &code);
        if (error || !code.count || size_in_page(&code) > room) {
            left_out++;
            continue;
        }
        room -= size_in_page(&code);
        auto_free char *key = string_format("\"%u\":", function);
        reply_open(out, key);
        buffer_bytes(out, code.items, code.count);
    }
    buffer_text(out, "}");
    return left_out;
}

static struct error *write_answers(struct viewer *viewer, const struct selection *selection,
                                   struct progress *progress, buffer *out)
{
    reply_open(out, "{\"facts\":");
    viewer_write_facts(viewer, out);
    reply_open(out, "\"lanes\":");
    viewer_write_lanes(viewer, out);
    reply_member(out, "from", (int64_t)tick_of(viewer->trace, selection->from_ns));
    reply_member(out, "to", (int64_t)tick_of(viewer->trace, selection->to_ns));
    reply_member(out, "tid", (int64_t)selection->tid);
    reply_member(out, "raw", selection->raw);
    struct error *error = NULL;
    for (const struct panel *panel = viewer_panels; panel->name && !error; panel++) {
        reply_text(out, panel->name);
        buffer_text(out, ":");
        error = viewer_write_panel(viewer, panel, selection, progress, out);
    }
    return error;
}

struct error *page_save(struct viewer *viewer, const struct selection *selection, size_t most_bytes,
                        struct progress *progress, struct saved_page *page)
{
    *page = (struct saved_page){0};
    auto_vector buffer data = {0};
    struct error *error = write_answers(viewer, selection, progress, &data);
    if (error)
        return error;
    page->without_code = write_all_code(viewer, selection, most_bytes / 4, &data);
    reply_open(&data, "\"timeline\":");
    if ((error = page_write(&data, &page->html)))
        return error;

    size_t needed = page->html.count + strlen("}");
    auto_vector buffer timeline = {0};
    unsigned level;
    if (needed > most_bytes ||
        !write_finest(viewer, selection, most_bytes - needed, &timeline, &level))
        return error_hint(
            error_new("the page does not fit in %.1f MB: its tables alone take %.1f MB",
                      (double)most_bytes / 1e6, (double)needed / 1e6),
            "raise --size, or choose a part with --from, --to or --thread");
    if (level != LEVEL_EVERYTHING)
        page->merged_ns = (uint64_t)MIN(ceil(ldexp(trace_tick_ns(viewer->trace), (int)level - 1)),
                                        (double)INT64_MAX);
    buffer_bytes(&data, timeline.items, timeline.count);
    buffer_text(&data, "}");
    page->html.count = 0;
    return page_write(&data, &page->html);
}
