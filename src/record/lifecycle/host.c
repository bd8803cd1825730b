#include "record/lifecycle/host.h"

#include <errno.h>

#include "patch/install.h"
#include "record/control/hooks.h"
#include "record/control/questions.h"
#include "record/drain/drain.h"
#include "source/step/stepping.h"
#include "sys/clock.h"
#include "sys/output_file.h"
#include "sys/thread.h"
#include "target/inspect.h"
#include "target/library_link.h"
#include "target/process.h"

/* How soon the file is complete after a crash. */
#define POLL_NS 10000000

struct host {
    host_preparer *prepare;
    void (*end)(void *context);
    void *context;
    struct trace_appendix *appendix;
    int program, starter;
    struct map strangers; /* processes that were there before us */
    struct shared_memory memory;
    struct filter filter;
    struct modules modules;
    struct hooks hooks;
    struct stepping stepping;
    /* While it records. */
    struct drain *drain;
    struct kernel_feed *kernel;
    struct output_file output;
    struct trace_writer *writer;
};

/* Threads keep their channels past a recording's end, as they may still be writing. */
static void reclaim_channels(struct shared *shared)
{
    for (uint32_t number = 1; number <= MIN(shared->free_channels.never_used, CHANNEL_COUNT);
         number++) {
        struct channel *channel = &shared->channels[number];
        if (!channel->pid || (!channel->ended && thread_exists(channel->pid, channel->tid)))
            continue;
        uint32_t chunk = position_chunk(channel->position);
        if (chunk && chunk <= CHUNK_COUNT)
            chunk_give_back(shared, chunk);
        shared->large_holders -= chunk_is_large(chunk);
        channel->pid = 0;
        free_list_give(&shared->free_channels, shared->channel_links, number);
    }
    for (size_t i = 0; i < COUNT_OF(shared->newcomers); i++)
        shared->newcomers[i] = 0;
}

static struct trace_writer *open_writer(int fd, int tid)
{
    size_t size = 0;
    auto_free char *command = process_command(tid, &size);
    auto_vector VECTOR(const char *) words = {0};
    for (size_t at = 0; at < size; at += strlen(command + at) + 1)
        vector_push(&words, command + at);
    return trace_writer_open(fd,
                             &(struct trace_start){words.items, words.count, unix_ns(), "exact"});
}

static struct error *open_output(struct host *host, const char *path, int pid)
{
    /* As when a child inherits FLUORO_OUTPUT. */
    const char *dot = strchrnul(basename(path), '.');
    auto_free char *own = output_file_is_claimed(path)
                              ? string_format("%.*s.%d%s", (int)(dot - path), path, pid, dot)
                              : NULL;
    struct error *err = output_file_open(own ? own : path, true, &host->output);
    if (!err)
        output_file_claim(&host->output);
    if (!err && (err = output_file_commit(&host->output, true)))
        output_file_close(&host->output);
    return err ? error_hint(err, "choose another with the option `output`, or FLUORO_OUTPUT")
               : NULL;
}

static struct error *stop(struct host *host, bool is_complete)
{
    struct trace_end end = {.complete = is_complete};
    struct drain_totals events;
    struct module_totals functions;
    uint64_t size;
    stepping_stop(&host->stepping);
    if (host->drain)
        drain_stop(take(host->drain), &events, &end);
    kernel_feed_close(take(host->kernel), &(struct kernel_totals){0});
    modules_finish(&host->modules, host->writer, &functions);
    stepping_close(&host->stepping, host->writer);
    free(functions.most_unnamed);
    struct error *err = trace_writer_close(host->writer, &end, &size);
    if (err)
        err = error_hint(error_wrap(err, "%s is cut short", host->output.path),
                         "it opens up to there; free some space");
    output_file_close(&host->output);
    modules_start_over(&host->modules);
    host->end(host->context);
    return err;
}

static struct error *start(struct host *host, const struct asked *asked)
{
    struct shared *shared = host->memory.shared;
    struct trace_follower *follower = NULL;
    const char *tracy = asked->question.module;
    if (host->drain)
        return error_hint(error_numbered(EBUSY, "the process that this one was forked from, or "
                                                "another of its family, is recording"),
                          "stop that recording first");
    struct error *err =
        host->prepare(host->context, *tracy ? tracy + 1 : NULL, asked->question.name, &follower);
    if (!err && (err = open_output(host, asked->question.name, process_of_thread(asked->tid))))
        host->end(host->context);
    if (err)
        return err;
    host->writer = open_writer(host->output.fd, asked->tid);
    trace_writer_set_appendix(host->writer, host->appendix);
    trace_writer_flush(host->writer);
    host->kernel = kernel_feed_open(KERNEL_LEVEL_SWITCHES, &host->modules);
    host->starter = process_of_thread(asked->tid);
    kernel_follow_process(host->kernel, host->starter);
    reclaim_channels(shared);
    shared->generation++;
    shared->closed = false;
    host->drain =
        drain_start(shared, host->writer, &host->modules, host->kernel,
                    (struct flight_limits){asked->question.last_ns, asked->question.last_bytes});
    if (host->drain && follower) {
        drain_flush_often(host->drain);
        follower->start(follower, host->output.fd);
    }
    if (host->drain)
        return NULL;
    error_free(stop(host, false));
    return error_numbered(EAGAIN, "the recorder cannot start a thread");
}

/* A forked child may not have recorded anything yet, so it is known by its memory. */
static bool has_other_process(const struct host *host, int except)
{
    auto_vector id_list pids = {0};
    process_list_all(&pids);
    vector_each (pid, &pids)
        if (*pid != except && *pid != getpid() && !map_find(&host->strangers, *pid) &&
            process_has_buffer(process_live_thread(*pid), host->memory.fd))
            return true;
    return false;
}

/* So a daemon goes on recording when its parent has gone. */
static bool ends_recording(const struct host *host, const struct asked *asked)
{
    int pid = process_of_thread(asked->tid);
    return (pid == host->starter || !process_live_thread(host->starter)) &&
           (asked->question.kind == QUESTION_STOP || !has_other_process(host, pid));
}

static void answer(struct host *host, const struct asked *asked)
{
    uint64_t count = 0;
    struct error *err;
    if (asked->question.kind == QUESTION_START)
        err = start(host, asked);
    else if (asked->question.kind == QUESTION_STOP || asked->question.kind == QUESTION_EXIT)
        err = host->drain && ends_recording(host, asked) ? stop(host, true) : NULL;
    else
        err = stepping_answer(&host->stepping, &host->hooks, host->drain, asked, &count);
    questions_answer(host->memory.shared, err, count);
}

/* A program may close our link among all its descriptors, and go on. */
static bool is_over(struct host *host)
{
    return library_link_is_closed() && process_is_dying(host->program) &&
           (!host->drain || !drain_live_processes(host->drain));
}

static void serve(struct host *host)
{
    struct shared *shared = host->memory.shared;
    auto_vector id_list pids = {0};
    process_list_all(&pids);
    vector_each (pid, &pids)
        if (*pid < host->program)
            *map_insert(&host->strangers, *pid) = true;
    host->filter.waits_for_hooks = true;
    filter_add_pattern(&host->filter, PATTERN_MODULE, "*");
    modules_init(&host->modules, &host->filter, NULL);
    host->hooks = (struct hooks){.modules = &host->modules, .has_standalones = true};
    host->stepping = stepping_for(shared, &host->modules, &host->kernel);
    while (!is_over(host)) {
        uint32_t bell = shared->doorbell;
        struct asked asked;
        if (questions_take(shared, &asked))
            answer(host, &asked);
        else if (!stepping_poll(&host->stepping))
            bell_wait(&shared->doorbell, bell, POLL_NS);
        if (!host->stepping.threads.count)
            library_link_reap();
    }
    if (host->drain)
        error_free(stop(host, true));
    hooks_free(&host->hooks);
    modules_free(&host->modules);
    filter_free(&host->filter);
    map_free(&host->strangers);
}

struct error *host_serve(host_preparer *prepare, void (*end)(void *context), void *context,
                         struct trace_appendix *appendix)
{
    struct host host = {.prepare = prepare, .end = end, .context = context, .appendix = appendix};
    struct error *err = library_link_open(&host.program);
    if (err)
        return err;
    const struct agent_header *header = agent_header();
    struct greeting greeting = {.pid = getpid(),
                                .shared_size = sizeof(struct shared),
                                .data_at = header->settings,
                                .size = header->end,
                                .join_at = header->join};
    answer_set_error(&greeting.answer, shared_memory_open(&host.memory, 0));
    library_link_greet(&greeting, greeting.answer.error ? -1 : host.memory.fd, agent_bytes,
                       agent_bytes_end - agent_bytes);
    if (!greeting.answer.error)
        serve(&host);
    shared_memory_close(&host.memory);
    return NULL;
}
