#include "record/lifecycle/wasm.h"

#include <errno.h>

#include "record/lifecycle/recording.h"
#include "source/wasm/input.h"
#include "sys/clock.h"
#include "sys/output_file.h"
#include "target/shared_memory.h"
#include "wasm/engine.h"
#include "wasm/engine_process.h"
#include "wasm/javascript.h"
#include "wasm/stream.h"

#define READ_BYTES (1U << 18)
#define PS_IN_NS 1000
/* How often what has come is written: for a live view, and in case we are killed. */
#define LIVE_FLUSH_NS 40000000
#define USUAL_FLUSH_NS 1000000000

struct guest {
    const struct record_options *options;
    struct record_result *result;
    bool counts_only;
    struct wasm_input input;
    struct wasm_engine engine;
    struct wasm_rewritten rewritten;
    struct engine_process process;
    struct output_file output;
    struct trace_writer *writer;
    struct wasm_stream stream;
    uint64_t started_ns; /* when the guest said that it had started, or 0 */
};

static struct error *prepare(struct guest *guest, const char *engine)
{
    const char *name = guest->options->command[0];
    uint64_t began_ns = monotonic_ns();
    struct error *err = wasm_input_open(name, guest->options->filter, &guest->input);
    if (err && err->number)
        guest->result->status = err->number == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    if (!err)
        err = wasm_engine_find(engine, &guest->engine);
    if (err)
        return err;
    struct wasm_rewrite_options options = {guest->engine.host, guest->counts_only,
                                           guest->engine.stream_path,
                                           guest->engine.shows_path ? name : NULL};
    err = wasm_engine_check(&guest->engine, &guest->input.module);
    if (!err)
        err = wasm_rewrite(&guest->input.module, &options, &guest->rewritten);
    guest->result->patching_ns = guest->result->first_patching_ns = monotonic_ns() - began_ns;
    return err ? error_wrap(err, "cannot trace %s", name) : NULL;
}

static const char *const *ended(word_list *words)
{
    vector_push(words, NULL);
    words->count--;
    return words->items;
}

/* Engines give the guest its file's name or its path. With more slashes, the path has room for the
 * name as it was typed. */
static char *module_path(const char *folder, const char *name)
{
    const char *file = basename(name);
    char *path = string_format("%s/%s", folder, name);
    memset(path + strlen(folder), '/', 1 + (file - name));
    return path;
}

static struct error *launch(struct guest *guest, struct wasm_option *option)
{
    struct engine_process *process = &guest->process;
    const buffer *bytes = &guest->rewritten.bytes;
    auto_free char *module = module_path(process->folder, guest->options->command[0]);
    struct wasm_files files = {process->folder, module, process->guest_fd};
    struct wasm_launch launch = {ended(&option->engine_options), ended(&option->folders),
                                 ended(&option->variables), guest->options->command};
    auto_vector owned_words words = {0};
    struct error *err = wasm_engine_command(&guest->engine, &launch, &files, &words);
    if (!err)
        err = wasm_write_file(module, bytes->items, bytes->count);
    if (!err && guest->engine.host == HOST_RUNNER)
        err = wasm_write_runner(process->folder);
    if (!err)
        err = engine_process_start(process, words.items);
    vector_each (word, &words)
        free(*word);
    return err;
}

static void write_thread(const struct guest *guest)
{
    const struct engine_process *process = &guest->process;
    trace_write_thread(guest->writer, &(struct trace_thread){.pid = process->pid,
                                                             .tid = process->pid,
                                                             .name = basename(guest->input.path),
                                                             .signal = process->signal});
}

static void begin_trace(struct guest *guest)
{
    const struct wasm_module *module = &guest->input.module;
    guest->writer =
        recording_open_writer(guest->options, guest->options->command, guest->output.fd);
    trace_write_module(guest->writer, &(struct trace_module){.path = module->path,
                                                             .build_id = module->build_id,
                                                             .functions = module->functions.count,
                                                             .traced = guest->rewritten.traced,
                                                             .refused = guest->rewritten.refused});
    write_thread(guest);
    wasm_stream_init(&guest->stream, module, guest->counts_only, guest->writer);
}

/* The older trace is replaced only now that there is something to put in its place. */
static struct error *on_started(struct guest *guest)
{
    guest->started_ns = monotonic_ns();
    wasm_stream_write_clock(&guest->stream, guest->started_ns);
    engine_process_remove_folder(&guest->process);
    struct error *err = output_file_commit(&guest->output, true);
    struct trace_follower *follower = guest->options->follower;
    trace_writer_flush(guest->writer);
    if (!err && follower)
        follower->start(follower, guest->output.fd);
    return err;
}

static struct error *follow(struct guest *guest)
{
    auto_free uint8_t *bytes = allocate(READ_BYTES, 1);
    struct error *err = NULL;
    uint64_t flushed_ns = 0, flush_ns = guest->options->follower ? LIVE_FLUSH_NS : USUAL_FLUSH_NS;
    size_t held = 0;
    for (long got;
         (got = engine_process_read(&guest->process, bytes + held, READ_BYTES - held)) >= 0;) {
        size_t taken = wasm_stream_take(&guest->stream, bytes, held + got);
        held += got - taken;
        memmove(bytes, bytes + taken, held);
        if (guest->stream.has_started && !guest->started_ns)
            err = on_started(guest);
        if (guest->started_ns && monotonic_ns() - flushed_ns >= flush_ns) {
            encoder_flush(&guest->stream.encoder);
            trace_writer_flush(guest->writer);
            flushed_ns = monotonic_ns();
        }
    }
    return err;
}

static void add_note(struct guest *guest, const char *text)
{
    trace_write_note(guest->writer, text);
    vector_push(&guest->result->notes, string_copy(text));
}

static void take_notes(struct guest *guest)
{
    vector_each (note, &guest->rewritten.notes)
        add_note(guest, *note);
    if (guest->process.signal && !guest->process.ending_signal) {
        auto_free char *text = string_format("%s was killed: %s", basename(guest->engine.path),
                                             strsignal(guest->process.signal));
        add_note(guest, text);
    }
    if (!guest->result->is_complete) {
        add_note(guest, guest->counts_only
                            ? "the guest ended before it could send its counts, or all of them"
                            : "the guest ended before it could send its last events; their number "
                              "is unknown, and they count as one");
        if (guest->engine.host == HOST_WASI)
            add_note(guest, "--engine node keeps all, also at a trap or Ctrl-C");
    }
    if (guest->stream.ran_unnamed > guest->stream.ran / 2)
        vector_push(&guest->result->notes, string_copy("for names, " WASM_NAMES_ADVICE));
}

static void count_up(struct guest *guest, uint64_t guest_ns)
{
    struct record_result *result = guest->result;
    const struct wasm_stream *stream = &guest->stream;
    const struct wasm_rewritten *rewritten = &guest->rewritten;
    result->events = (struct drain_totals){
        .calls = stream->calls,
        .lost_events = !result->is_complete,
        .threads = 1,
        .processes = 1,
        .duration_ns = result->patching_ns + guest_ns,
        .overhead_ns = stream->calls * stream->cost_ps / PS_IN_NS,
    };
    result->functions = (struct module_totals){
        .traced = rewritten->traced,
        .refused = rewritten->refused,
        .filtered_out =
            guest->input.module.functions.count - rewritten->traced - rewritten->refused,
        .modules = 1,
        .ran = stream->ran,
    };
}

static struct error *record_launched(struct guest *guest)
{
    struct record_result *result = guest->result;
    begin_trace(guest);
    struct error *err = follow(guest);
    int ending_signal = guest->process.ending_signal;
    if (guest->options->follower && (ending_signal == SIGTERM || ending_signal == SIGHUP))
        guest->options->follower->was_told_to_end = true;
    result->is_complete = wasm_stream_is_whole(&guest->stream);
    result->is_recorded = guest->started_ns && !err;
    struct trace_end end = {.ticks =
                                wasm_stream_end(&guest->stream, monotonic_ns() - guest->started_ns),
                            .complete = result->is_complete,
                            .exit_status = guest->process.status};
    write_thread(guest);
    take_notes(guest);
    count_up(guest, guest->stream.ns);
    struct error *unwritten = trace_writer_close(guest->writer, &end, &result->file_size);
    if (!err && !guest->started_ns && !ending_signal)
        err = error_hint(
            error_new("%s ended with status %d before the guest could be traced",
                      basename(guest->engine.path), guest->process.status),
            "it may lack a feature that the module uses; try --engine-option, or another --engine");
    if (!err && unwritten) {
        result->is_cut = true;
        result->is_complete = false;
        err = error_hint(error_wrap(take(unwritten), "%s is cut short", guest->options->output),
                         "it opens up to there; free some space, or trace less with -f or -x");
    }
    error_free(unwritten);
    result->status = err ? STATUS_OWN_FAILURE : guest->process.status;
    return err;
}

struct error *record_wasm(const struct record_options *options, struct wasm_option *option,
                          struct record_result *result)
{
    *result = (struct record_result){.status = STATUS_OWN_FAILURE};
    struct guest guest = {.options = options,
                          .result = result,
                          .counts_only = options->filter->only_counts,
                          .output.fd = -1};
    struct error *err = record_check_output(options->output, options->command[0]);
    if (!err)
        err = prepare(&guest, option->engine);
    if (!err)
        err = output_file_open(options->output, true, &guest.output);
    if (!err) {
        err = engine_process_open(&guest.process,
                                  guest.engine.host == HOST_WASI ? WASM_STREAM_NAME : NULL);
        if (!err)
            err = launch(&guest, option);
        if (!err)
            err = record_launched(&guest);
        engine_process_close(&guest.process);
    }
    output_file_close(&guest.output);
    wasm_rewritten_free(&guest.rewritten);
    wasm_input_close(&guest.input);
    free(guest.engine.path);
    return err;
}
