/* Any bytes as a function's attachments and payloads, through all of annotate. Each piece of the
 * input starts with a byte for its kind and one for its size. */
#include <sys/mman.h>

#include "cli/commands/annotate.h"
#include "trace/encoder.h"

#define ORIGIN 16

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void write_piece(struct encoder *encoder, uint32_t kind, struct cursor bytes)
{
    size_t size = cursor_left(&bytes);
    encoder_enter_lane(encoder, (struct lane){0}, 0);
    if (kind == PAYLOAD_BLOCKS || kind == PAYLOAD_SAMPLE)
        encoder_add_payload(encoder,
                            &(struct payload){.type = kind, .bytes = bytes.at, .size = size}, 0);
    else
        trace_write_attachment(encoder->writer,
                               &(struct trace_attachment){kind, 0, ORIGIN, bytes.at, size});
}

static void write_trace(int fd, struct cursor in)
{
    struct trace_writer *writer = trace_writer_open(fd, &(struct trace_start){0});
    struct encoder encoder;
    uint64_t size;
    encoder_init(&encoder, writer);
    trace_write_thread(writer, &(struct trace_thread){0});
    trace_write_function(writer, &(struct trace_function){.address = ORIGIN, .name = "f"});
    while (cursor_left(&in)) {
        uint32_t kind = cursor_unsigned(&in, 1);
        struct cursor bytes = cursor_slice(&in, cursor_unsigned(&in, 1));
        if (!in.failed)
            write_piece(&encoder, kind, bytes);
    }
    encoder_flush(&encoder);
    encoder_free(&encoder);
    error_free(trace_writer_close(writer, &(struct trace_end){.complete = true}, &size));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static FILE *nowhere;
    nowhere = nowhere ? nowhere : fopen("/dev/null", "we");
    auto_close int fd = memfd_create("trace", MFD_CLOEXEC);
    write_trace(fd, cursor_over(data, size));
    auto_free char *path = string_format("/proc/self/fd/%d", fd);
    struct trace *trace = NULL;
    if (trace_open(path, NULL, &trace))
        abort();
    struct block_graphs graphs = {0};
    struct annotation annotation;
    block_graphs_load(&graphs, &trace->described);
    auto_error struct error *error =
        annotation_build(trace, &SELECT_ALL, &graphs, 0, NULL, &annotation);
    if (!error) {
        annotation_print(&annotation, &(struct terminal){nowhere, size % 100, true}, size % 2);
        annotation_write_json(&annotation, nowhere);
    }
    annotation_free(&annotation);
    block_graphs_free(&graphs);
    trace_close(trace);
    return 0;
}
