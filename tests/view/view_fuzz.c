/* Any bytes as the events of blocks, as digests from the cache, as a stored profile, and as the
 * page's questions. */
#include <sys/mman.h>

#include "analysis/stored.h"
#include "trace/writer.h"
#include "view/api.h"

enum {
    FUNCTIONS = 4,
    THREADS = 3,
    MOST_RUNS = 4,
    MOST_BLOCKS = 40,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct cursor take_some(struct cursor *in)
{
    size_t size = cursor_unsigned(in, 1);
    return cursor_slice(in, MIN(size, cursor_left(in)));
}

static void write_block(struct trace_writer *writer, struct cursor *in)
{
    struct event_run runs[MOST_RUNS];
    auto_vector VECTOR(uint16_t) symbols = {0};
    auto_vector buffer deltas = {0};
    size_t run_count = 1 + cursor_unsigned(in, 1) % MOST_RUNS;
    for (size_t i = 0; i < run_count; i++) {
        uint64_t lane = cursor_unsigned(in, 1);
        runs[i] =
            (struct event_run){.thread = lane & 3, .stack = lane >> 2 & 3, .depth = lane >> 4};
        runs[i].start = cursor_varint(in);
        for (struct cursor events = take_some(in); cursor_left(&events); runs[i].events++) {
            uint64_t event = cursor_unsigned(&events, 1);
            vector_push(&symbols, event & 31);
            vector_push(&deltas, event >> 5 == 7 ? DELTA_LONG : event >> 5);
        }
    }
    struct cursor long_deltas = take_some(in), operands = take_some(in);
    trace_write_block(writer, &(struct event_block){.runs = runs,
                                                    .run_count = run_count,
                                                    .symbols = symbols.items,
                                                    .deltas = deltas.items,
                                                    .event_count = symbols.count,
                                                    .long_deltas = long_deltas.at,
                                                    .long_deltas_size = cursor_left(&long_deltas),
                                                    .operands = operands.at,
                                                    .operands_size = cursor_left(&operands),
                                                    .last_tick = runs[0].start});
}

static void write_trace(int fd, struct cursor in, struct cursor profile)
{
    struct trace_writer *writer = trace_writer_open(fd, &(struct trace_start){.clock = ""});
    for (uint32_t id = 0; id < FUNCTIONS; id++)
        trace_write_function(writer, &(struct trace_function){.id = id, .name = "f"});
    for (uint32_t id = 0; id < THREADS; id++)
        trace_write_thread(writer, &(struct trace_thread){.id = id, .tid = id + 1});
    for (int i = 0; i < MOST_BLOCKS && cursor_left(&in); i++)
        write_block(writer, &in);
    trace_write_attachment(writer, &(struct trace_attachment){.type = ATTACHMENT_PROFILE,
                                                              .bytes = profile.at,
                                                              .size = cursor_left(&profile)});
    uint64_t size;
    error_free(trace_writer_close(writer, &(struct trace_end){0}, &size));
}

static void ask_everything(struct viewer *viewer, struct cursor arguments)
{
    static const char *const names[] = {"facts", "lanes", "timeline", "tree", "histograms", "find"};
    struct api api = {viewer, JOBS_INIT};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        auto_free char *question = string_format(
            "%s\n%.*s\nfrom=9\ntext=f\nlanes=0:9,1:9,2:0,4:500,5:1", names[i],
            (int)cursor_left(&arguments), arguments.at ? (const char *)arguments.at : "");
        auto_vector buffer answer = {0};
        api_answer(&api, question, &answer);
    }
    jobs_free(&api.jobs);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor in = cursor_over(data, size);
    struct cursor arguments = take_some(&in), digest = take_some(&in);
    auto_close int fd = memfd_create("trace", MFD_CLOEXEC);
    write_trace(fd, in, digest);
    auto_free char *path = string_format("/proc/self/fd/%d", fd);
    auto_trace struct trace *trace = NULL;
    auto_error struct error *error = trace_open(path, NULL, &trace);
    if (error)
        return 0;
    struct profile profile;
    if (stored_profile_load(trace, NULL, &profile)) {
        vector_each (row, &profile.functions)
            if (row->function >= FUNCTIONS)
                abort();
        profile_free(&profile);
    }
    struct viewer viewer = {.trace = trace, .command = ""};
    overview_init(&viewer.overview, trace);
    if (cursor_left(&digest) && trace->index.blocks.count)
        overview_add(&viewer.overview, digest);
    overview_build(&viewer.overview, NULL);
    ask_everything(&viewer, arguments);
    overview_free(&viewer.overview);
    return 0;
}
