/* Any bytes from a viewer, to a session on a trace that has something of every kind.
 *
 * The first byte chooses the protocol or no greeting at all, the size of the pieces in which the
 * rest arrives, and whether the trace is still growing. */
#include <sys/mman.h>

#include "trace/encoder.h"
#include "tracy/session.h"

#define KERNEL_FUNCTION UINT64_C(0xffffffff81000000)
#define NS_PER_PIECE 300000000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void write_events(struct trace_writer *writer)
{
    static const uint8_t bytes[] = {1, 2}; /* as a sample: function 1, offset 2 */
    struct encoder encoder;
    encoder_init(&encoder, writer);
    encoder_enter_lane(&encoder, (struct lane){0}, 0);
    encoder_add(&encoder, EVENT_ENTER, 1);
    for (uint32_t type = PAYLOAD_EVENT; type <= PAYLOAD_KERNEL_LOST; type++)
        encoder_add_payload(&encoder, &(struct payload){type, {1}, bytes, sizeof bytes}, 1 + type);
    encoder_enter_lane(&encoder, (struct lane){.stack = 1}, encoder.now);
    encoder_add(&encoder, EVENT_ENTER, encoder.now);
    encoder_flush(&encoder);
    encoder_free(&encoder);
}

static struct trace *make_trace(void)
{
    static const uint8_t code[] = {0x90, 0x90, 0xc3};
    auto_close int fd = memfd_create("trace", MFD_CLOEXEC);
    struct trace_writer *writer = trace_writer_open(fd, &(struct trace_start){.clock = "exact"});
    trace_write_module(writer, &(struct trace_module){.path = "/bin/prog"});
    trace_write_thread(writer, &(struct trace_thread){.pid = 1, .tid = 1, .name = "prog"});
    trace_write_function(writer, &(struct trace_function){.name = "main"});
    trace_write_function(writer, &(struct trace_function){1, 0, KERNEL_FUNCTION, sizeof code,
                                                          FUNCTION_KERNEL, .name = "vfs_read"});
    trace_write_attachment(
        writer, &(struct trace_attachment){ATTACHMENT_CODE, 1, KERNEL_FUNCTION, code, sizeof code});
    write_events(writer);
    uint64_t size;
    struct trace *trace = NULL;
    if (trace_writer_close(writer, &(struct trace_end){0}, &size) || trace_open_growing(fd, &trace))
        abort();
    trace_catch_up(trace);
    return trace;
}

static void work(struct tracy_session *session, struct tracy_source *source, uint64_t now_ns)
{
    for (bool has_more = true; has_more;) {
        has_more = tracy_session_work(session, now_ns);
        if (session->phase == PHASE_GREETED) {
            tracy_session_welcome(session, source);
            has_more = true;
        }
        /* However much is asked at once, little waits in memory. */
        if (tracy_session_output(session)->count > 3 * TRACY_FRAME_MOST_BYTES)
            abort();
        tracy_session_output(session)->count = 0;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct trace *trace;
    trace = trace ? trace : make_trace();
    struct cursor in = cursor_over(data, size);
    unsigned choices = cursor_unsigned(&in, 1);
    const struct tracy_protocol *protocol = tracy_protocol_at(choices % 8);
    size_t piece = 1 + choices / 16 * 7;
    struct tracy_source source = {trace, .is_growing = choices & 8, .selection = SELECT_ALL};

    struct tracy_session session = {0};
    if (protocol) {
        buffer_bytes(&session.input, TRACY_GREETING, TRACY_GREETING_SIZE);
        buffer_unsigned(&session.input, protocol->version, sizeof protocol->version);
    }
    uint64_t now_ns = 0;
    for (work(&session, &source, now_ns); cursor_left(&in); work(&session, &source, now_ns)) {
        size_t taken = MIN(piece, cursor_left(&in));
        buffer_bytes(&session.input, cursor_bytes(&in, taken), taken);
        now_ns += NS_PER_PIECE;
    }
    tracy_session_free(&session);
    tracy_source_free(&source);
    return 0;
}
