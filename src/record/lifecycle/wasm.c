#include "record/lifecycle/wasm.h"

#include <errno.h>

#include "record/lifecycle/recording.h"
#include "sys/clock.h"

struct wasm_recording {
    struct recording recording;
    struct wasm_guest guest;
};

static struct wasm_guest *guest_of(struct recording *recording)
{
    return &CONTAINER_OF(recording, struct wasm_recording, recording)->guest;
}

static struct error *prepare(struct recording *recording)
{
    struct record_result *result = recording->result;
    struct wasm_guest *guest = guest_of(recording);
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
    return wasm_guest_launch(guest_of(recording), &recording->sources);
}

/* The older trace is replaced only once there is something to put in its place. */
static struct error *run(struct recording *recording)
{
    struct wasm_guest *guest = guest_of(recording);
    struct error *err = NULL;
    while (!guest->has_ended) {
        sources_yield(&recording->sources, (struct sink){.writer = recording->writer});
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
    const struct wasm_guest *guest = guest_of(recording);
    int ending_signal = guest->process.ending_signal;
    if (recording->options->follower && (ending_signal == SIGTERM || ending_signal == SIGHUP))
        recording->options->follower->was_told_to_end = true;
    result->status = guest->process.status;
    result->signal = guest->process.signal;
    result->is_complete = guest->is_whole;
    result->functions = guest->functions;
    result->events = guest->events;
    result->events.duration_ns += result->patching_ns;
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
    struct wasm_recording wasm = {.recording = recording_for(options, result),
                                  .guest = {.command = options->command,
                                            .option = option,
                                            .filter = options->filter,
                                            .notes = &wasm.recording.notes,
                                            .is_watched = options->follower}};
    struct error *err = recording_run(&wasm.recording, &subject);
    wasm_guest_free(&wasm.guest);
    return err;
}
