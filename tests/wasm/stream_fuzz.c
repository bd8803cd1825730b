/* Takes any bytes as the words of a guest. */
#include <fcntl.h>

#include "wasm/stream.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool pass_on(struct wasm_stream *stream, uint32_t function, enum moment moment,
                    buffer *typed)
{
    buffer_bytes(typed, stream->sent.items, stream->sent.count);
    return function || moment;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct wasm_function functions[4] = {0};
    struct wasm_module module = {.functions = {functions, COUNT_OF(functions), 0}};
    auto_close int fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    struct trace_writer *writer = trace_writer_open(fd, &(struct trace_start){0});
    struct wasm_stream stream;
    wasm_stream_init(&stream, &module, size % 2, writer);
    stream.bodies = &(wasm_offset_list){(uint64_t[]){10, 20, 30}, 3, 0};
    stream.give_types = pass_on;
    wasm_stream_take(&stream, data, size);
    struct trace_end end = {.ticks = wasm_stream_end(&stream, 0)};
    wasm_stream_free(&stream);
    uint64_t written;
    if (trace_writer_close(writer, &end, &written))
        abort();
    return 0;
}
