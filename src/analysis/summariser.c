#include "analysis/summariser.h"

#include "analysis/stored.h"
#include "sys/clock.h"
#include "sys/thread.h"

/* Fewer take under a second to read. */
#define LEAST_CALLS 100000000
/* Long enough to gather many blocks, which share the cost of a pass. */
#define NAP_NS 50000000
#define MANY_BLOCKS 32
/* The end of a recording waits this long, and this part of the time that it has had; and not at all
 * if that can't be enough at the usual speed. */
#define LEAST_PATIENCE_NS 100000000
#define PATIENCE_DIVISOR 20
#define USUAL_NS_A_CALL 12
/* Well within the largest record. */
#define MOST_STORED_BYTES (32U << 20)

static bool await_more(void *context, uint64_t offset)
{
    struct summariser *self = context;
    struct trace *trace = self->trace;
    size_t blocks = trace->index.blocks.count;
    trace_forget_before(trace, offset);
    bool is_behind = blocks - trace->index.blocks.count >= MANY_BLOCKS;
    bell_wait(&self->is_file_whole, false, is_behind ? 0 : NAP_NS);
    bool is_last = self->is_file_whole;
    trace_catch_up(trace);
    return !is_last;
}

static void *run(void *argument)
{
    struct summariser *self = argument;
    own_thread_use_idle_time();
    trace_catch_up(self->trace);
    struct profile profile;
    auto_error struct error *error = profile_build_growing(
        self->trace, &(struct growth){await_more, self}, &self->progress, &profile);
    if (!error && !self->trace->damaged && !self->progress.is_cancelled)
        stored_profile_write(&self->stored, &self->trace->described.clock, &profile);
    profile_free(&profile);
    bell_ring(&self->is_done);
    return NULL;
}

static void count_block(struct progress *progress, const char *task, uint64_t position,
                        uint64_t total)
{
    struct summariser *self = CONTAINER_OF(progress, struct summariser, progress);
    if (task && position < total)
        self->calls_read += self->trace->index.blocks.items[position].summary.calls;
}

static void start(struct trace_appendix *appendix, int fd)
{
    struct summariser *self = (struct summariser *)appendix;
    *self = (struct summariser){.appendix = self->appendix,
                                .patience_ns = self->patience_ns,
                                .progress.update = count_block,
                                .started_ns = monotonic_ns()};
    /* A pipe can't be read back. */
    auto_error struct error *error = trace_open_growing(fd, &self->trace);
    if (!error && pthread_create(&self->thread, NULL, run, self) != 0)
        trace_close(take(self->trace));
}

static void await_thread(struct summariser *self, uint64_t calls)
{
    uint64_t now = monotonic_ns();
    uint64_t patience = self->patience_ns + (now - self->started_ns) / PATIENCE_DIVISOR;
    uint64_t deadline =
        (calls - self->calls_read) * USUAL_NS_A_CALL > patience ? 0 : now + patience;
    bell_ring(&self->is_file_whole);
    for (; !self->is_done && now < deadline; now = monotonic_ns())
        bell_wait(&self->is_done, false, deadline - now);
    self->progress.is_cancelled = true;
    pthread_join(self->thread, NULL);
}

static void finish(struct trace_appendix *appendix, struct trace_writer *writer)
{
    struct summariser *self = (struct summariser *)appendix;
    if (!self->trace)
        return;
    await_thread(self, trace_writer_calls(writer));
    if (self->stored.count && self->stored.count <= MOST_STORED_BYTES)
        trace_write_attachment(writer, &(struct trace_attachment){.type = ATTACHMENT_PROFILE,
                                                                  .number = self->trace->calls,
                                                                  .bytes = self->stored.items,
                                                                  .size = self->stored.count});
    vector_free(&self->stored);
    trace_close(take(self->trace));
}

struct trace_appendix *summariser_init(struct summariser *summariser)
{
    *summariser = (struct summariser){
        .appendix = {.least_calls = LEAST_CALLS, .start = start, .finish = finish},
        .patience_ns = LEAST_PATIENCE_NS};
    return &summariser->appendix;
}
