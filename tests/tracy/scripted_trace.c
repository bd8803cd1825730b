/* Writes the trace that its standard input describes to its standard output. A tick is 1 ns. Each
 * line is a letter and numbers, and some end with bytes in hexadecimal:
 *
 *     f ID FLAGS ADDRESS SIZE LINE NAME   a function of /bin/prog, in prog.c if it has a line
 *     t ID PID TID NAME                   a thread
 *     c FUNCTION ADDRESS CODE             machine code
 *     r THREAD STACK DEPTH TICK           the events that follow are of this run
 *     e TICK SYMBOL OPERAND               an event; only some symbols use the operand
 *     p TICK TYPE NUMBER BYTES            a payload
 *     b                                   ends the block
 */
#include <ctype.h>
#include <stdio.h>

#include "trace/encoder.h"

#define FS_PER_NS 1000000

struct script {
    struct encoder encoder;
    struct lane lane;
    uint64_t now, last_tick;
};

static uint64_t next_number(char **words)
{
    return strtoull(*words, words, 10);
}

/* Decodes them in place, and ends them with a NUL. */
static size_t last_bytes(char *words)
{
    size_t size = 0;
    for (const char *digits = words + 1; isxdigit(digits[0]); digits += 2)
        words[size++] = (char)strtoul((char[]){digits[0], digits[1], 0}, NULL, 16);
    words[size] = 0;
    return size;
}

static void add_function(struct trace_writer *writer, char *words)
{
    struct trace_function function = {.id = next_number(&words)};
    function.flags = next_number(&words);
    function.address = next_number(&words);
    function.size = next_number(&words);
    function.line = next_number(&words);
    function.file = function.line ? "prog.c" : "";
    last_bytes(words);
    function.name = words;
    trace_write_function(writer, &function);
}

static void add_thread(struct trace_writer *writer, char *words)
{
    struct trace_thread thread = {.id = next_number(&words)};
    thread.pid = next_number(&words);
    thread.tid = next_number(&words);
    last_bytes(words);
    thread.name = words;
    trace_write_thread(writer, &thread);
}

static void add_code(struct trace_writer *writer, char *words)
{
    struct trace_attachment code = {ATTACHMENT_CODE, .function = next_number(&words)};
    code.number = next_number(&words);
    code.size = last_bytes(words);
    code.bytes = (const uint8_t *)words;
    trace_write_attachment(writer, &code);
}

static void begin_run(struct script *script, char *words)
{
    script->lane.thread = next_number(&words);
    script->lane.stack = next_number(&words);
    script->lane.depth = next_number(&words);
    script->now = next_number(&words);
    encoder_enter_lane(&script->encoder, script->lane, script->now);
}

static void advance(struct script *script, char **words)
{
    encoder_enter_lane(&script->encoder, script->lane, script->now);
    script->now = next_number(words);
    script->last_tick = MAX(script->last_tick, script->now);
}

static void add_event(struct script *script, char *words)
{
    advance(script, &words);
    unsigned symbol = next_number(&words);
    encoder_add(&script->encoder, symbol, script->now);
    if (symbol == EVENT_ENTER_WIDE || symbol == EVENT_INHERIT || symbol == EVENT_LOST)
        buffer_varint(&script->encoder.operands, next_number(&words));
    bool is_call = symbol == EVENT_ENTER_WIDE || symbol >= EVENT_ENTER;
    script->encoder.calls += is_call;
    script->lane.depth += (is_call || symbol == EVENT_INHERIT) - (symbol <= EVENT_CUT);
}

static void add_payload(struct script *script, char *words)
{
    advance(script, &words);
    struct payload payload = {.type = next_number(&words)};
    payload.number = next_number(&words);
    payload.size = last_bytes(words);
    payload.bytes = (const uint8_t *)words;
    encoder_add_payload(&script->encoder, &payload, script->now);
}

static void take_line(struct script *script, char letter, char *words)
{
    switch (letter) {
    case 'f':
        add_function(script->encoder.writer, words);
        break;
    case 't':
        add_thread(script->encoder.writer, words);
        break;
    case 'c':
        add_code(script->encoder.writer, words);
        break;
    case 'r':
        begin_run(script, words);
        break;
    case 'e':
        add_event(script, words);
        break;
    case 'p':
        add_payload(script, words);
        break;
    default:
        encoder_flush(&script->encoder);
    }
}

int main(void)
{
    static const char *const command[] = {"/bin/prog", "an argument"};
    struct trace_writer *writer = trace_writer_open(
        STDOUT_FILENO, &(struct trace_start){command, COUNT_OF(command), .clock = "exact"});
    trace_write_clock(writer, &(struct trace_clock){.tick_fs = FS_PER_NS});
    trace_write_module(writer, &(struct trace_module){.path = "/bin/prog"});
    struct script script = {0};
    encoder_init(&script.encoder, writer);
    auto_free char *line = NULL;
    for (size_t room = 0; getline(&line, &room, stdin) > 0;)
        take_line(&script, line[0], line + 1);
    encoder_flush(&script.encoder);
    encoder_free(&script.encoder);
    uint64_t size;
    auto_error struct error *error =
        trace_writer_close(writer, &(struct trace_end){script.last_tick, .complete = true}, &size);
    return error != NULL;
}
