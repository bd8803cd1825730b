#include "record/lifecycle/recording.h"

#include <sys/utsname.h>

#include "sys/clock.h"

struct error *record_check_output(const char *output, const char *program)
{
    auto_free char *real_output = realpath(output, NULL);
    auto_free char *real_program = realpath(program, NULL);
    if (strcmp(output, "-") == 0)
        return error_hint(
            error_new("the standard output is the program's, and can't take the trace"),
            "name a file or a pipe with -o");
    if (real_output && real_program && strcmp(real_output, real_program) == 0)
        return error_hint(error_new("the trace would replace the program %s", output),
                          "-o names the trace; the program comes last");
    return NULL;
}

struct recording recording_for(const struct record_options *options, struct record_result *result)
{
    return (struct recording){
        .options = options, .result = result, .notes = NO_NOTES, .output = NO_OUTPUT_FILE};
}

void recording_set_command(struct recording *recording, char *const *words)
{
    for (; *words; words++)
        vector_push(&recording->command, *words);
}

static void open_writer(struct recording *recording)
{
    const struct record_options *options = recording->options;
    struct utsname machine = {0};
    uname(&machine);
    auto_free char *system = string_format("%s %s", machine.sysname, machine.release);
    struct trace_start start = {.machine = {machine.machine, system, machine.nodename},
                                .command = recording->command.items,
                                .command_words = recording->command.count,
                                .unix_ns = unix_ns(),
                                .clock = options->filter->timing == TIMING_NONE   ? "none"
                                         : options->filter->timing == TIMING_AUTO ? "auto"
                                         : options->has_coarse_clock              ? "coarse"
                                                                                  : "exact"};
    recording->writer = trace_writer_open(recording->output.fd, &start);
    trace_writer_limit(recording->writer, options->most_bytes);
    trace_writer_set_appendix(recording->writer, options->appendix);
    trace_writer_flush(recording->writer);
}

static struct error *run_sources(struct recording *recording, const struct subject *subject,
                                 struct trace_end *end)
{
    struct source **sources = recording->sources.items;
    struct trace_follower *follower = recording->options->follower;
    struct error *err = NULL;
    size_t started = 0;
    while (!err && started < recording->sources.count) {
        struct source *source = sources[started];
        err = source->start ? source->start(source, recording->writer) : NULL;
        started += !err;
    }
    if (!err && follower)
        follower->start(follower, recording->output.fd);
    if (!err)
        err = subject->run(recording);
    while (started--)
        if (sources[started]->stop)
            sources[started]->stop(sources[started], end);
    return err;
}

static void close_sources(struct recording *recording, struct trace_writer *writer)
{
    vector_each (source, &recording->sources)
        if ((*source)->close)
            (*source)->close(*source, writer);
    vector_free(&recording->sources);
}

static struct error *close_writer(struct recording *recording, const struct trace_end *end)
{
    struct record_result *result = recording->result;
    if (trace_writer_is_full(recording->writer)) {
        notes_add(&recording->notes,
                  "the recording stopped at --max-size; --last would keep its end instead");
        result->is_full = true;
        result->is_complete = false;
    }
    notes_write(&recording->notes, recording->writer);
    trace_writer_flush(recording->writer);
    if (trace_writer_failed(recording->writer) || trace_writer_is_full(recording->writer))
        result->events.calls = trace_writer_all_calls(recording->writer);
    struct error *err = trace_writer_close(take(recording->writer), end, &result->file_size);
    if ((err || recording->has_failed) && output_file_step_aside(&recording->output))
        result->set_aside = string_copy(recording->output.path);
    if (!err)
        return NULL;
    result->is_cut = true;
    result->is_complete = false;
    return error_hint(
        error_wrap(err, "%s is cut short",
                   result->set_aside ? result->set_aside : recording->options->output),
        "it opens up to there; free some space, or trace less with -f or -x");
}

static struct error *record_opened(struct recording *recording, const struct subject *subject)
{
    struct record_result *result = recording->result;
    struct trace_end end = {0};
    open_writer(recording);
    struct error *err = run_sources(recording, subject, &end);
    if (subject->leave)
        err = subject->leave(recording, err);
    result->is_recorded = recording->has_run && !recording->output.is_replacing;
    end.complete = result->is_complete;
    end.exit_status = result->status;
    close_sources(recording, result->is_recorded ? recording->writer : NULL);
    recording->has_failed |= err != NULL;
    err = error_first(err, close_writer(recording, &end));
    if (err)
        result->status = STATUS_OWN_FAILURE;
    return err;
}

struct error *recording_run(struct recording *recording, const struct subject *subject)
{
    *recording->result = (struct record_result){.status = STATUS_OWN_FAILURE};
    recording->has_run = recording->has_failed = false;
    struct error *err = subject->prepare ? subject->prepare(recording) : NULL;
    if (!err)
        err = output_file_claim(recording->options->output, TRACE_MAGIC, &recording->output);
    if (!err)
        err = subject->open(recording);
    if (!err)
        err = record_opened(recording, subject);
    close_sources(recording, NULL);
    output_file_close(&recording->output);
    vector_free(&recording->command);
    recording->result->notes = notes_take(&recording->notes);
    return err;
}

void record_result_free(struct record_result *result)
{
    note_list_free(&result->notes);
    free(result->functions.most_unnamed);
    free(result->interpreter);
    free(result->set_aside);
}

int record_result_ending(const struct record_result *result)
{
    bool was_killed = result->signal && result->status == STATUS_SIGNALLED + result->signal;
    return was_killed ? -result->signal : result->status;
}
