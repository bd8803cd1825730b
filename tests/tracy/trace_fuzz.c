/* Any events, in a trace that grows while a session follows it. The reader's own target tries the
 * file's bytes; this one gets past them, to runs and payloads that no recorder would write. */
#include <sys/mman.h>

#include "trace/encoder.h"
#include "tracy/session.h"

#define KERNEL_FUNCTION UINT64_C(0xffffffff81000000)

enum action {
    ACTION_RUN,
    ACTION_EVENT,
    ACTION_PAYLOAD,
    ACTION_DESCRIBE,
    ACTION_SERVE,
    ACTION_COUNT,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void serve(struct tracy_session *session, struct trace *trace)
{
    trace_catch_up(trace);
    do
        tracy_session_output(session)->count = 0;
    while (tracy_session_work(session, 0));
}

static void write_some(struct encoder *encoder, struct lane *lane, enum action action,
                       struct cursor *in)
{
    uint64_t number = cursor_varint(in);
    uint8_t small = cursor_unsigned(in, 1) % 32;
    if (action == ACTION_RUN)
        *lane = (struct lane){small % 4, small / 4, cursor_varint(in)};
    encoder_enter_lane(encoder, *lane, action == ACTION_RUN ? number : encoder->now);
    if (action == ACTION_EVENT) {
        encoder_add(encoder, small, encoder->now + number);
    } else if (action == ACTION_PAYLOAD) {
        struct cursor bytes = cursor_slice(in, cursor_unsigned(in, 1));
        encoder_add_payload(encoder,
                            &(struct payload){small, {number}, bytes.at, cursor_left(&bytes)},
                            encoder->now);
    } else if (action == ACTION_DESCRIBE) {
        trace_write_thread(encoder->writer, &(struct trace_thread){small % 4, .tid = number});
        trace_write_function(encoder->writer,
                             &(struct trace_function){small, 0, KERNEL_FUNCTION + number,
                                                      cursor_varint(in), .flags = small});
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor in = cursor_over(data, size);
    auto_close int fd = memfd_create("trace", MFD_CLOEXEC);
    struct encoder encoder;
    encoder_init(&encoder, trace_writer_open(fd, &(struct trace_start){.clock = "exact"}));
    auto_trace struct trace *trace = NULL;
    if (trace_open_growing(fd, &trace))
        abort();
    struct tracy_source source = {trace, .is_growing = true};
    source.least_ns = cursor_varint(&in);
    source.selection.from_ns = cursor_varint(&in);
    source.selection.to_ns = cursor_varint(&in) - 1;
    struct tracy_session session = {.version = tracy_protocol_at(0)->version};
    tracy_session_welcome(&session, &source);

    struct lane lane = {0};
    while (cursor_left(&in)) {
        enum action action = cursor_unsigned(&in, 1) % ACTION_COUNT;
        if (action != ACTION_SERVE) {
            write_some(&encoder, &lane, action, &in);
            continue;
        }
        encoder_flush(&encoder);
        serve(&session, trace);
    }
    encoder_flush(&encoder);
    uint64_t written;
    error_free(trace_writer_close(encoder.writer, &(struct trace_end){0}, &written));
    encoder_free(&encoder);
    source.is_growing = false;
    serve(&session, trace);
    /* A viewer would wait for ever. */
    if (!session.feed.has_ended || session.feed.zones.open_calls)
        abort();
    tracy_session_free(&session);
    tracy_source_free(&source);
    return 0;
}
