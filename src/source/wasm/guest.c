#include "source/wasm/guest.h"

#include "source/modules/arguments.h"
#include "source/wasm/blocks.h"
#include "sys/clock.h"
#include "target/shared_memory.h"
#include "wasm/javascript.h"

#define READ_BYTES (1U << 18)
#define PS_IN_NS 1000
/* How often what has come is written: for a live view, and in case we are killed. */
#define LIVE_FLUSH_NS 40000000
#define USUAL_FLUSH_NS 1000000000

/* A guest hands over its counts and samples only when it waits or ends, and only node lets it at a
 * trap too. So some choices have every call timed. */
static struct error *choose_timing(struct wasm_guest *guest, struct wasm_rewrite_options *options)
{
    struct filter *filter = guest->filter;
    bool is_none = filter->timing == TIMING_NONE;
    bool must_pace = is_none ? filter_needs_events(filter) : guest->budget > 0;
    const char *counts = is_none                     ? "--clock none"
                         : must_pace                 ? "--budget"
                         : filter_has_blocks(filter) ? "--blocks"
                                                     : NULL;
    if (guest->keeps_only_last && counts)
        return error_hint(
            error_new("--last can't tell when a guest ran the code that it only counts"),
            "leave out %s, and trace less with -f or -x", counts);
    if (must_pace && options->host != HOST_RUNNER)
        return error_hint(
            error_new("%s times all of a guest's functions or none, and %s needs some counted",
                      basename(guest->engine.path), counts),
            "use --engine node, or trace less with -f or -x");
    options->is_paced = must_pace || (filter->timing == TIMING_AUTO &&
                                      options->host == HOST_RUNNER && !guest->keeps_only_last);
    options->counts_only = is_none && !must_pace;
    options->starts_counted = is_none;
    if (!is_none)
        filter->timing = options->is_paced ? TIMING_AUTO : TIMING_ALL;
    return NULL;
}

struct error *wasm_guest_prepare(struct wasm_guest *guest)
{
    const char *name = guest->command[0];
    struct error *err = wasm_engine_find(guest->option->engine, &guest->engine);
    struct wasm_rewrite_options options = {.host = guest->engine.host,
                                           .stream_path = guest->engine.stream_path,
                                           .program_name = guest->engine.shows_path ? name : NULL,
                                           .budget = guest->budget};
    if (err || (err = choose_timing(guest, &options)))
        return err;
    err = wasm_engine_check(&guest->engine, &guest->input.module);
    if (!err)
        err = wasm_rewrite(&guest->input.module, &options, &guest->rewritten);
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

static struct error *launch(struct wasm_guest *guest)
{
    struct wasm_option *option = guest->option;
    struct engine_process *process = &guest->process;
    const buffer *bytes = &guest->rewritten.bytes;
    auto_free char *module = module_path(process->folder, guest->command[0]);
    struct wasm_files files = {process->folder, module, process->guest_fd};
    struct wasm_launch launch = {ended(&option->engine_options), ended(&option->folders),
                                 ended(&option->variables), guest->command};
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

static void write_thread(const struct wasm_guest *guest)
{
    const struct engine_process *process = &guest->process;
    trace_write_thread(guest->writer, &(struct trace_thread){.pid = process->pid,
                                                             .tid = process->pid,
                                                             .name = basename(guest->input.path),
                                                             .signal = process->signal});
}

static bool give_types(struct wasm_stream *stream, uint32_t function, enum moment moment,
                       buffer *typed)
{
    const struct wasm_guest *guest = CONTAINER_OF(stream, struct wasm_guest, stream);
    const struct shown_call *call = guest->input.details[function].call;
    struct cursor sent = cursor_over(stream->sent.items, stream->sent.count);
    return call && arguments_type_call(call, moment, &sent, typed);
}

static struct error *start(struct source *source, struct trace_writer *writer)
{
    struct wasm_guest *guest = CONTAINER_OF(source, struct wasm_guest, source);
    const struct wasm_module *module = &guest->input.module;
    guest->writer = writer;
    trace_write_module(guest->writer, &(struct trace_module){.path = module->path,
                                                             .build_id = module->build_id,
                                                             .functions = module->functions.count,
                                                             .traced = guest->rewritten.traced,
                                                             .refused = guest->rewritten.refused});
    write_thread(guest);
    wasm_stream_init(&guest->stream, module, !filter_needs_events(guest->filter), guest->writer);
    guest->stream.give_types = give_types;
    guest->stream.bodies = &guest->rewritten.bodies;
    vector_reserve(&guest->unread, READ_BYTES);
    return NULL;
}

static uint64_t yield(struct source *source, struct sink sink)
{
    struct wasm_guest *guest = CONTAINER_OF(source, struct wasm_guest, source);
    buffer *unread = &guest->unread;
    long got = engine_process_read(&guest->process, unread->items + unread->count,
                                   READ_BYTES - unread->count);
    if ((guest->has_ended = got < 0))
        return 0;
    uint64_t calls_before = guest->stream.calls;
    size_t taken = wasm_stream_take(&guest->stream, unread->items, unread->count + got);
    unread->count += got - taken;
    memmove(unread->items, unread->items + taken, unread->count);
    uint64_t now = monotonic_ns();
    if (guest->stream.has_started && !guest->started_ns) {
        guest->started_ns = now;
        wasm_stream_write_clock(&guest->stream, now);
        engine_process_remove_folder(&guest->process);
    }
    if (guest->started_ns &&
        now - guest->flushed_ns >= (guest->is_watched ? LIVE_FLUSH_NS : USUAL_FLUSH_NS)) {
        encoder_flush(&guest->stream.encoder);
        trace_writer_flush(sink.writer);
        guest->flushed_ns = monotonic_ns();
    }
    return guest->stream.calls - calls_before;
}

static void take_notes(struct wasm_guest *guest)
{
    vector_each (note, &guest->rewritten.notes)
        notes_add(guest->notes, "%s", *note);
    for (size_t i = 0; i < guest->input.module.functions.count; i++)
        if (guest->input.details[i].trigger && !guest->input.module.functions.items[i].is_selected)
            notes_add(guest->notes, "--trigger '%s' names a function that is not traced",
                      guest->input.details[i].trigger->text);
    if (guest->process.signal && !guest->process.ending_signal)
        notes_add(guest->notes, "%s was killed: %s", basename(guest->engine.path),
                  strsignal(guest->process.signal));
    if (!guest->is_whole) {
        notes_add(guest->notes,
                  guest->filter->timing == TIMING_NONE
                      ? "the guest ended before it could send its counts, or all of them"
                      : "the guest ended before it could send its last events; their number "
                        "is unknown, and they count as one");
        if (guest->input.module.blocks.count)
            notes_add(guest->notes,
                      "it sends the counts of blocks last, so some or all are missing");
        if (guest->engine.host == HOST_WASI)
            notes_add(guest->notes, "--engine node keeps all, also at a trap or Ctrl-C");
    }
    if (guest->stream.ran_unnamed > guest->stream.ran / 2)
        notes_add(guest->notes, "for names, " WASM_NAMES_ADVICE);
}

static void count_up(struct wasm_guest *guest)
{
    const struct wasm_stream *stream = &guest->stream;
    const struct wasm_rewritten *rewritten = &guest->rewritten;
    guest->events = (struct call_totals){
        .calls = stream->calls,
        .lost_events = !guest->is_whole,
        .threads = 1,
        .processes = 1,
        .duration_ns = stream->ns,
        .counted_calls = stream->counted_calls,
        .overhead_ns = (stream->calls - stream->counted_calls) * stream->cost_ps / PS_IN_NS,
    };
    guest->functions = (struct module_totals){
        .traced = rewritten->traced,
        .refused = rewritten->refused,
        .filtered_out =
            guest->input.module.functions.count - rewritten->traced - rewritten->refused,
        .modules = 1,
        .ran = stream->ran,
    };
}

static void stop(struct source *source, struct trace_end *end)
{
    struct wasm_guest *guest = CONTAINER_OF(source, struct wasm_guest, source);
    guest->is_whole = wasm_stream_is_whole(&guest->stream);
    end->ticks = wasm_stream_end(&guest->stream, monotonic_ns() - guest->started_ns);
    wasm_blocks_write(&guest->stream);
    write_thread(guest);
    take_notes(guest);
    count_up(guest);
}

struct error *wasm_guest_launch(struct wasm_guest *guest, source_list *sources)
{
    guest->is_launched = true;
    guest->source = (struct source){.start = start, .yield = yield, .stop = stop};
    vector_push(sources, &guest->source);
    struct error *err = engine_process_open(
        &guest->process, guest->engine.host == HOST_WASI ? WASM_STREAM_NAME : NULL);
    guest->process.keeps_user_signal = guest->keeps_only_last;
    return err ? err : launch(guest);
}

void wasm_guest_free(struct wasm_guest *guest)
{
    if (guest->is_launched)
        engine_process_close(&guest->process);
    if (guest->writer)
        wasm_stream_free(&guest->stream);
    vector_free(&guest->unread);
    wasm_rewritten_free(&guest->rewritten);
    wasm_input_close(&guest->input);
    free(guest->engine.path);
}
