#include "record/lifecycle/wasm.h"

#include <errno.h>

#include "record/drain/flight.h"
#include "record/lifecycle/recording.h"
#include "sys/clock.h"

struct wasm_recording {
    struct recording recording;
    struct wasm_guest guest;
    /* For `--last`, which goes by the guest's own clock: its words may come long after. */
    struct flight *flight;
    struct stack *stack;
    struct triggers triggers;
};

static struct wasm_recording *wasm_of(struct recording *recording)
{
    return CONTAINER_OF(recording, struct wasm_recording, recording);
}

static struct error *prepare(struct recording *recording)
{
    struct record_result *result = recording->result;
    struct wasm_guest *guest = &wasm_of(recording)->guest;
    struct error *err = record_check_output(recording->options->output, guest->command[0]);
    if (err)
        return err;
    uint64_t began_ns = monotonic_ns();
    err = wasm_input_open(guest->command[0], guest->filter, &guest->input);
    if (err && err->number)
        result->status = err->number == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    if (!err)
        err = wasm_guest_prepare(guest);
    result->patching_ns = monotonic_ns() - began_ns;
    return err;
}

static struct error *open_engine(struct recording *recording)
{
    recording_set_command(recording, recording->options->command);
    return wasm_guest_launch(&wasm_of(recording)->guest, &recording->sources);
}

static void visit_stack(void *context, stack_visitor *visit, void *argument)
{
    const struct wasm_recording *wasm = context;
    visit(argument, wasm->stack, 0, wasm->guest.stream.ns / TICK_NS);
}

static uint64_t settle(void *context)
{
    return ((struct wasm_recording *)context)->guest.stream.ns;
}

static void advance(struct wasm_recording *wasm, uint64_t ns, const char *reason)
{
    if (flight_advance(wasm->flight, ns, reason, false))
        trace_writer_flush(wasm->recording.writer);
    if (wasm->recording.options->most_bytes)
        flight_keep_segment_short(wasm->flight);
}

static void watch(struct wasm_stream *stream, uint32_t function, uint64_t ns)
{
    struct wasm_recording *wasm = CONTAINER_OF(stream, struct wasm_recording, guest.stream);
    advance(wasm, ns, NULL);
    if (function == STREAM_LEAVES) {
        triggers_leave(&wasm->triggers, wasm->stack, ns / TICK_NS);
        wasm->stack->frames.count--;
        return;
    }
    uint32_t id = stream->ids[function] - 1;
    wasm->triggers.by_id.items[id] = wasm->guest.input.details[function].trigger;
    vector_push(&wasm->stack->frames, (struct stack_frame){.symbol = EVENT_ENTER + id});
    triggers_enter(&wasm->triggers, wasm->stack, ns / TICK_NS);
}

static void open_flight(struct wasm_recording *wasm)
{
    struct wasm_guest *guest = &wasm->guest;
    wasm->stack = stack_new(NULL);
    wasm->triggers.tick_fs = TICK_FS;
    vector_resize(&wasm->triggers.by_id, guest->input.module.functions.count);
    wasm->flight = flight_open(
        wasm->recording.options->last,
        (struct flight_subject){&guest->stream.encoder, guest->notes, &wasm->triggers,
                                guest->filter->triggers.count, wasm, visit_stack, settle});
    guest->stream.watch = watch;
}

/* The older trace is replaced only once there is something to put in its place. */
static struct error *run(struct recording *recording)
{
    struct wasm_recording *wasm = wasm_of(recording);
    struct wasm_guest *guest = &wasm->guest;
    struct error *err = NULL;
    if (guest->keeps_only_last)
        open_flight(wasm);
    while (!guest->has_ended) {
        sources_yield(&recording->sources, (struct sink){.writer = recording->writer});
        if (wasm->flight)
            advance(wasm, guest->stream.ns, guest->process.has_user_signal ? "SIGUSR1" : NULL);
        guest->process.has_user_signal = false;
        if (guest->started_ns && !recording->has_run && !err) {
            err = output_file_commit(&recording->output);
            recording->has_run = !err;
        }
    }
    return err;
}

static struct error *leave(struct recording *recording, struct error *err)
{
    struct record_result *result = recording->result;
    struct wasm_recording *wasm = wasm_of(recording);
    const struct wasm_guest *guest = &wasm->guest;
    int ending_signal = guest->process.ending_signal;
    if (recording->options->follower && (ending_signal == SIGTERM || ending_signal == SIGHUP))
        recording->options->follower->was_told_to_end = true;
    result->status = guest->process.status;
    result->signal = guest->process.signal;
    result->is_complete = guest->is_whole;
    result->functions = guest->functions;
    result->events = guest->events;
    result->events.duration_ns += result->patching_ns;
    if (wasm->flight) {
        flight_close(wasm->flight);
        stack_free(NULL, wasm->stack);
        result->events.calls = trace_writer_calls(recording->writer);
    }
    if (err || guest->started_ns || ending_signal)
        return err;
    return error_hint(
        error_new("%s ended with status %d before the guest could be traced",
                  basename(guest->engine.path), guest->process.status),
        "it may lack a feature that the module uses; try --engine-option, or another --engine");
}

struct error *record_wasm(const struct record_options *options, struct wasm_option *option,
                          struct record_result *result)
{
    static const struct subject subject = {prepare, open_engine, run, leave};
    struct wasm_recording wasm = {
        .recording = recording_for(options, result),
        .guest = {.command = options->command,
                  .option = option,
                  .filter = options->filter,
                  .notes = &wasm.recording.notes,
                  .budget = options->budget,
                  .is_watched = options->follower,
                  .keeps_only_last = options->last.ns || options->last.bytes}};
    struct error *err = recording_run(&wasm.recording, &subject);
    wasm_guest_free(&wasm.guest);
    return err;
}
