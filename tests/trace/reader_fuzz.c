/* Any bytes as a trace, through every way of reading one.
 *
 * Checksums would turn away all but the seeds, so each record gets true ones first, unless the
 * input's size is a multiple of 8: those inputs test the search for records after damage. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "analysis/callers.h"
#include "analysis/contents.h"
#include "analysis/digest.h"
#include "analysis/durations.h"
#include "analysis/profile.h"
#include "analysis/replay.h"
#include "analysis/tree.h"
#include "export/export.h"

/* Keeps an input quick. Folded stacks grow with the square of the depth. */
enum {
    MOST_CALLS_TO_EXPORT = 500,
    MOST_FUNCTIONS = 2000,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void reseal_records(buffer *file)
{
    for (size_t at = TRACE_HEADER_SIZE; at + RECORD_HEADER_SIZE <= file->count;) {
        struct cursor header = cursor_over(file->items + at, RECORD_HEADER_SIZE);
        cursor_bytes(&header, sizeof(uint32_t)); /* the sync marker */
        uint32_t type = cursor_unsigned(&header, sizeof type);
        size_t size = RECORD_HEADER_SIZE + cursor_unsigned(&header, sizeof(uint32_t));
        size = MIN(size, file->count - at);
        record_seal(file->items + at, size, type);
        at += size;
    }
}

static bool take_lines(struct replay_reader *reader, const line_list *lines)
{
    (void)reader;
    return lines->count > 0;
}

static void explain_slowest(struct trace *trace, const struct selection *selection,
                            const bool *wanted)
{
    cleanup_with(durations_free) struct durations durations;
    error_free(durations_find(trace, selection, wanted, NULL, &durations));
    if (!durations.slowest.number)
        return;
    cleanup_with(anatomy_free) struct anatomy anatomy;
    error_free(anatomy_build(trace, selection, wanted, &durations, NULL, &anatomy));
    free(digest_anatomy(&anatomy, 5).items);
}

static void read_every_way(struct trace *trace, struct selection selection)
{
    struct profile profile;
    error_free(profile_build(trace, &selection, NULL, &profile));
    profile_free(&profile);

    struct tree tree;
    auto_error struct error *error = tree_build(trace, &selection, NULL, NULL, &tree);
    if (error)
        return;
    size_t paths = tree.nodes.count;
    /* Both views count the same calls, whatever the events are. */
    uint64_t untimed = 0;
    for (size_t function = 0; function < trace->names.count; function++)
        untimed += tree.untimed_calls[function];
    if (tree.nodes.items[TREE_ROOT].calls + untimed != profile.calls)
        abort();
    tree_keep_heaviest(&tree, 3, 0);
    tree_free(&tree);

    auto_free bool *wanted = allocate(trace->names.count, sizeof *wanted);
    wanted[0] = true;
    auto_vector edge_list edges = {0};
    error_free(callers_find(trace, &selection, wanted, NULL, &edges));

    cleanup_with(block_graphs_free) struct block_graphs graphs = {0};
    block_graphs_load(&graphs, &trace->described);
    struct replay_reader reader = {.take_lines = take_lines};
    struct replay_options options = {.most_waiting_bytes = 1 << 20};
    error_free(replay_trace(trace, &selection, &options, &reader, NULL));

    options.graphs = &graphs;
    options.wanted = wanted;
    options.call = !selection.tid;
    error_free(replay_trace(trace, &selection, &options, &reader, NULL));
    explain_slowest(trace, &selection, wanted);

    auto_close int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    struct export_job job = {.trace = trace, .selection = selection, .fd = nowhere};
    job.least_ns = selection.from_ns / 10;
    job.off_cpu = job.only_markers = job.least_ns;
    if (profile.calls + paths <= MOST_CALLS_TO_EXPORT) {
        error_free(export_chrome(&job));
        error_free(export_perfetto(&job));
        error_free(export_speedscope(&job));
        error_free(export_csv(&job));
        error_free(export_pprof(&job));
        error_free(export_folded(&job));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    auto_vector buffer file = {0};
    buffer_bytes(&file, data, size);
    if (size % 8)
        reseal_records(&file);
    auto_close int fd = memfd_create("trace", MFD_CLOEXEC);
    error_free(write_all(fd, file.items, file.count));

    auto_free char *path = string_format("/proc/self/fd/%d", fd);
    auto_trace struct trace *trace = NULL;
    auto_error struct error *error = trace_open(path, NULL, &trace);
    if (error || trace->names.count > MOST_FUNCTIONS)
        return 0;
    trace_check_records(trace, NULL);
    read_every_way(trace, SELECT_ALL);
    read_every_way(trace, (struct selection){.from_ns = 200, .to_ns = 4000, .tid = 100});
    return 0;
}
