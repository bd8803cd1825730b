#include "view/viewer.h"

#include "analysis/contents.h"
#include "analysis/kept.h"
#include "view/reply.h"

/* About one for every other pixel. */
#define ACTIVITY_BARS 800

const struct panel viewer_panels[] = {
    {"functions", panel_functions},
    {"tree", panel_tree},
    {"histograms", panel_histograms},
    {0},
};

static void write_functions(const struct viewer *viewer, buffer *out)
{
    const struct trace *trace = viewer->trace;
    auto_free bool *has_code = functions_with_code(viewer->trace);
    reply_open(out, "\"functions\":[");
    vector_each (function, &trace->described.functions) {
        uint32_t id = function - trace->described.functions.items;
        reply_open(out, "[");
        reply_text(out, trace_function_name(trace, id));
        reply_text(out, trace_module_name(trace, id));
        reply_text(out, function->file);
        reply_numbers(out, function->line, function->flags, has_code[id]);
        buffer_text(out, "]");
    }
    buffer_text(out, "]");
}

/* From the index alone: each block's calls are spread evenly over its time. */
static void write_activity(const struct trace *trace, buffer *out)
{
    double rises[ACTIVITY_BARS + 1] = {0}, calls = 0;
    double scale = ACTIVITY_BARS / ((double)trace->ticks + 1);
    vector_each (block, &trace->index.blocks) {
        size_t last = MIN((size_t)((double)block->summary.last_tick * scale), ACTIVITY_BARS - 1);
        size_t first = (size_t)MIN((double)block->summary.first_tick * scale, (double)last);
        double each = (double)block->summary.calls / (double)(last - first + 1);
        rises[first] += each;
        rises[last + 1] -= each;
    }
    reply_open(out, "\"activity\":[");
    for (size_t i = 0; i < ACTIVITY_BARS; i++) {
        calls += rises[i];
        reply_number(out, (int64_t)MIN(calls + 0.999, 0x1p62));
    }
    buffer_text(out, "]");
}

void viewer_write_facts(const struct viewer *viewer, buffer *out)
{
    const struct trace *trace = viewer->trace;
    const char *slash = strrchr(trace->path, '/');
    reply_open(out, "{");
    reply_text_member(out, "file", slash ? slash + 1 : trace->path);
    reply_text_member(out, "command", viewer->command);
    reply_member(out, "steps", (int64_t)trace->ticks);
    reply_open(out, "\"stepNs\":");
    reply_real(out, trace_tick_ns(trace));
    reply_member(out, "calls", (int64_t)trace->calls);
    reply_member(out, "untimedCalls", (int64_t)trace_untimed_calls(trace));
    reply_member(out, "lostEvents", (int64_t)trace->lost_events);
    reply_member(out, "isComplete", trace_is_complete(trace));
    reply_member(out, "hasSwitches", trace_has_switches(trace));
    reply_open(out, "\"notes\":[");
    vector_each (note, &trace->described.notes)
        reply_text(out, note->text);
    buffer_text(out, "],\"threads\":[");
    vector_each (thread, &trace->described.threads) {
        reply_open(out, "[");
        reply_text(out, thread->name);
        reply_numbers(out, thread->pid, thread->tid);
        buffer_text(out, "]");
    }
    buffer_text(out, "]");
    write_functions(viewer, out);
    write_activity(trace, out);
    buffer_text(out, "}");
}

void viewer_write_lanes(struct viewer *viewer, buffer *out)
{
    struct overview *overview = &viewer->overview;
    pthread_mutex_lock(&overview->lock);
    reply_open(out, "{");
    reply_member(out, "isWhole", overview->is_whole);
    reply_member(out, "hasGaps", overview->stitch.has_gaps);
    reply_member(out, "reached", (int64_t)overview->stitch.reached);
    reply_open(out, "\"lanes\":[");
    vector_each (lane, &overview->stitch.lanes) {
        reply_open(out, "[");
        reply_numbers(out, lane->kind, lane->thread, lane->stack, lane->depth, lane->marks);
        reply_text(out, lane->name);
        buffer_text(out, "]");
    }
    buffer_text(out, "]}");
    pthread_mutex_unlock(&overview->lock);
}

struct error *viewer_write_panel(const struct viewer *viewer, const struct panel *panel,
                                 const struct selection *selection, struct progress *progress,
                                 buffer *out)
{
    auto_free char *subject = string_format("%s%s", selection->raw ? "raw " : "", panel->name);
    bool is_whole = selection_is_whole(selection);
    auto_vector buffer json = {0};
    struct excerpt excerpt;
    excerpt_open(&excerpt, &viewer->overview, selection);
    bool was_kept = is_whole && kept_load(viewer->trace, subject, &json);
    struct error *error =
        was_kept ? NULL : panel->write(&excerpt.trace, selection, progress, &json);
    buffer_bytes(out, json.items, json.count);
    if (is_whole && !was_kept && !error && !progress_is_cancelled(progress))
        kept_store(&excerpt.trace, subject, &json);
    return error;
}

struct error *viewer_write_code(const struct viewer *viewer, uint32_t function,
                                const struct selection *selection, struct progress *progress,
                                buffer *out)
{
    auto_free bool *has_code = functions_with_code(viewer->trace);
    if (function >= viewer->trace->names.count || !has_code[function])
        return error_new("the trace holds no code of this function");
    /* From the start, since a frame's blocks go on from its earlier ones. A walk notes damage. */
    struct trace copy = *viewer->trace;
    return viewer->write_code(&copy, selection, function, progress, out);
}
