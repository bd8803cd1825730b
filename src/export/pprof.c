/* A sample for each path of calls. Numbers are from pprof's profile.proto. Repeated fields may
 * alternate, so each string and function is written when it is first needed. */
#include <zlib.h>

#include "analysis/contents.h"
#include "analysis/cost.h"
#include "export/paths.h"
#include "export/protobuf.h"
#include "export/sink.h"

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_DEFAULT_TYPE = 14,

    FIELD_ID = 1,
    TYPE_NAME = 1,
    TYPE_UNIT = 2,
    SAMPLE_LOCATIONS = 1,
    SAMPLE_VALUES = 2,
    MAPPING_FILE = 5,
    MAPPING_BUILD_ID = 6,
    MAPPING_HAS_FUNCTIONS = 7,
    LOCATION_MAPPING = 2,
    LOCATION_LINE = 4,
    LINE_FUNCTION = 1,
    LINE_NUMBER = 2,
    FUNCTION_NAME = 2,
    FUNCTION_FILE = 4,
    FUNCTION_FIRST_LINE = 5,

    /* zlib's largest window, with its request for a gzip header. */
    GZIP_WINDOW_BITS = MAX_WBITS + 16,
    GZIP_MEMORY_LEVEL = 8,
};

enum value {
    VALUE_CALLS,
    VALUE_WALL,
    VALUE_BLOCKED,
    VALUE_PREEMPTED,
    VALUE_CPU,
    VALUE_COUNT,
};

struct pprof {
    const struct trace *trace;
    struct sink sink;
    z_stream packer;
    buffer plain;
    uint64_t strings;
    size_t value_count;
    bool *has_location; /* by function */
};

static void pack(struct pprof *pprof, int flush)
{
    z_stream *packer = &pprof->packer;
    buffer *out = &pprof->sink.pending;
    packer->next_in = pprof->plain.items;
    packer->avail_in = pprof->plain.count;
    do {
        vector_reserve(out, out->count + SINK_WRITE_BYTES);
        packer->next_out = out->items + out->count;
        packer->avail_out = SINK_WRITE_BYTES;
        deflate(packer, flush);
        out->count += SINK_WRITE_BYTES - packer->avail_out;
        sink_drain(&pprof->sink);
    } while (!packer->avail_out);
    pprof->plain.count = 0;
}

/* Not within another message. */
static uint64_t add_string(struct pprof *pprof, const char *text)
{
    if (!*text && pprof->strings)
        return 0;
    proto_text(&pprof->plain, PROFILE_STRING, text);
    return pprof->strings++;
}

static uint64_t add_type(struct pprof *pprof, unsigned field, enum value value)
{
    static const char *const names[VALUE_COUNT] = {"calls", "wall", "blocked", "preempted", "cpu"};
    uint64_t name = add_string(pprof, names[value]);
    uint64_t unit = add_string(pprof, value == VALUE_CALLS ? "count" : "nanoseconds");
    struct proto_message type = proto_begin(&pprof->plain, field);
    proto_number(&pprof->plain, TYPE_NAME, name);
    proto_number(&pprof->plain, TYPE_UNIT, unit);
    proto_end(&type);
    return name;
}

static void write_heading(struct pprof *pprof, const struct selection *selection)
{
    const struct trace *trace = pprof->trace;
    buffer *out = &pprof->plain;
    add_string(pprof, "");
    for (enum value value = 0; value < pprof->value_count; value++)
        add_type(pprof, PROFILE_SAMPLE_TYPE, value);
    uint64_t usual = add_type(pprof, PROFILE_PERIOD_TYPE, MIN(pprof->value_count - 1, VALUE_WALL));
    proto_number(out, PROFILE_PERIOD, 1);
    proto_number(out, PROFILE_DEFAULT_TYPE, usual);
    struct cost cost = cost_of_trace(trace, true);
    uint64_t end_ns = MIN(cost_ticks_ns(&cost, trace->ticks), selection->to_ns);
    proto_number(out, PROFILE_TIME, trace->described.unix_ns + selection->from_ns);
    proto_number(out, PROFILE_DURATION, end_ns - MIN(selection->from_ns, end_ns));
    vector_each (module, &trace->described.modules) {
        uint64_t path = add_string(pprof, module->path);
        uint64_t build_id = add_string(pprof, module->build_id);
        auto_message mapping = proto_begin(out, PROFILE_MAPPING);
        proto_number(out, FIELD_ID, module->id + 1);
        proto_number(out, MAPPING_FILE, path);
        proto_number(out, MAPPING_BUILD_ID, build_id);
        proto_number(out, MAPPING_HAS_FUNCTIONS, true);
    }
}

/* A function and its one location have the same id. */
static void add_location(struct pprof *pprof, uint32_t id)
{
    if (pprof->has_location[id])
        return;
    pprof->has_location[id] = true;
    const struct trace_function *described = &pprof->trace->described.functions.items[id];
    buffer *out = &pprof->plain;
    auto_free char *text = string_format("%s%s", trace_function_name(pprof->trace, id),
                                         described->flags & FUNCTION_KERNEL ? "_[k]" : "");
    uint64_t name = add_string(pprof, text);
    uint64_t file = add_string(pprof, described->file);
    struct proto_message function = proto_begin(out, PROFILE_FUNCTION);
    proto_number(out, FIELD_ID, id + 1);
    proto_number(out, FUNCTION_NAME, name);
    proto_number(out, FUNCTION_FILE, file);
    proto_number(out, FUNCTION_FIRST_LINE, described->line);
    proto_end(&function);

    auto_message location = proto_begin(out, PROFILE_LOCATION);
    proto_number(out, FIELD_ID, id + 1);
    if (described->module < pprof->trace->described.modules.count)
        proto_number(out, LOCATION_MAPPING, described->module + 1);
    auto_message line = proto_begin(out, LOCATION_LINE);
    proto_number(out, LINE_FUNCTION, id + 1);
    proto_number(out, LINE_NUMBER, described->line);
}

/* The node's callers must have had their samples. */
static void add_sample(struct pprof *pprof, const struct tree *tree, const struct tree_node *node)
{
    struct off_cpu off_cpu = tree_off_cpu(tree, node)->self_ns;
    const uint64_t values[VALUE_COUNT] = {node->is_kernel ? 0 : node->calls, node->self_ns,
                                          off_cpu.blocked, off_cpu.preempted,
                                          node->self_ns - off_cpu_sum(off_cpu)};
    add_location(pprof, node->function);
    buffer *out = &pprof->plain;
    struct proto_message sample = proto_begin(out, PROFILE_SAMPLE);
    struct proto_message list = proto_begin(out, SAMPLE_LOCATIONS);
    for (; node != &tree->nodes.items[TREE_ROOT]; node = &tree->nodes.items[node->parent])
        proto_bare(out, node->function + 1);
    proto_end(&list);
    list = proto_begin(out, SAMPLE_VALUES);
    for (size_t i = 0; i < MIN(pprof->value_count, VALUE_COUNT); i++)
        proto_bare(out, values[i]);
    proto_end(&list);
    proto_end(&sample);
    if (out->count >= SINK_WRITE_BYTES)
        pack(pprof, Z_NO_FLUSH);
}

/* Their callers are unknown, so each function is a path of its own. */
static void add_untimed_calls(const struct trace *trace, struct tree *tree)
{
    const uint64_t *calls = tree->untimed_calls;
    for (uint32_t function = 0; function < trace->names.count; function++)
        if (calls[function])
            vector_push(&tree->nodes, (struct tree_node){function, .calls = calls[function]});
}

struct error *export_pprof(struct export_job *job)
{
    cleanup_with(tree_free) struct tree tree;
    struct error *error = paths_build(job, NULL, &tree);
    if (error)
        return error;
    if (!job->least_ns)
        add_untimed_calls(job->trace, &tree);

    auto_free bool *has_location = allocate(job->trace->names.count, sizeof *has_location);
    size_t timed_values =
        trace_has_switches(job->trace) || tree.is_estimated ? VALUE_COUNT : VALUE_WALL + 1;
    struct pprof pprof = {
        .trace = job->trace,
        .sink.fd = job->fd,
        .value_count = trace_is_counts_only(job->trace) ? VALUE_CALLS + 1 : timed_values,
        .has_location = has_location,
    };
    if (deflateInit2(&pprof.packer, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return error_new("cannot start zlib");
    write_heading(&pprof, &job->selection);
    for (uint32_t i = TREE_ROOT + 1; i < tree.nodes.count && !pprof.sink.failure; i++) {
        add_sample(&pprof, &tree, &tree.nodes.items[i]);
        paths_count(job, &tree);
    }
    progress_finish(job->progress);
    pack(&pprof, Z_FINISH);
    deflateEnd(&pprof.packer);
    vector_free(&pprof.plain);
    return sink_close(&pprof.sink, NULL, &job->bytes);
}
