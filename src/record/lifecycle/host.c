#include "record/lifecycle/host.h"

#include <errno.h>

#include "patch/agent.h"
#include "record/lifecycle/native.h"
#include "sys/thread.h"
#include "target/inspect.h"
#include "target/library_link.h"
#include "target/process.h"

/* How soon the file is complete after a crash. */
#define POLL_NS 10000000

struct host {
    struct native native;
    struct record_options options;
    struct record_result result;
    struct filter filter;
    host_preparer *prepare;
    void (*end)(void *context);
    void *context;
    int program, starter;
    struct map strangers; /* processes that were there before us */
    struct asked asked;
    bool is_asked; /* and has not answered */
    bool has_output;
};

static struct host *host_of(struct recording *recording)
{
    return CONTAINER_OF(recording, struct host, native.recording);
}

/* Threads keep their channels past a recording's end, as they may still be writing. */
static void reclaim_channels(struct shared *shared)
{
    for (uint32_t number = 0; (number = channel_after(shared, number));) {
        struct channel *channel = &shared->channels[number];
        if (!channel->pid || (!channel->ended && thread_exists(channel->pid, channel->tid)))
            continue;
        uint32_t chunk = position_chunk(channel->position);
        if (chunk && chunk <= CHUNK_COUNT)
            chunk_give_back(shared, chunk);
        shared->large_owners -= chunk_is_large(chunk);
        channel->pid = 0;
        channel_give_back(shared, number);
    }
    for (size_t i = 0; i < COUNT_OF(shared->newcomers); i++)
        shared->newcomers[i] = 0;
}

/* A forked child may not have recorded anything yet, so it is known by its memory. */
static bool has_other_process(const struct host *host, int except)
{
    auto_vector id_list pids = {0};
    process_list_all(&pids);
    vector_each (pid, &pids)
        if (*pid != except && *pid != getpid() && !map_find(&host->strangers, *pid) &&
            process_has_buffer(process_live_thread(*pid), host->native.memory.fd))
            return true;
    return false;
}

/* So a daemon goes on recording when its parent has gone. */
static bool ends_recording(const struct host *host)
{
    int pid = process_of_thread(host->asked.tid);
    return (pid == host->starter || !process_live_thread(host->starter)) &&
           (host->asked.question.kind == QUESTION_STOP || !has_other_process(host, pid));
}

static void answer(struct host *host, struct error *err, uint64_t count)
{
    if (host->is_asked)
        questions_answer(host->native.memory.shared, err, count);
    else
        error_free(err);
    host->is_asked = false;
}

/* Unless it starts or ends a recording. */
static void try_to_answer(struct host *host)
{
    struct supervisor *supervisor = &host->native.supervisor;
    uint32_t kind = host->asked.question.kind;
    if (kind == QUESTION_START) {
        if (supervisor->drain)
            answer(host,
                   error_hint(error_numbered(EBUSY, "the process that this one was forked from, or "
                                                    "another of its family, is recording"),
                              "stop that recording first"),
                   0);
    } else if (kind == QUESTION_STOP || kind == QUESTION_EXIT) {
        if (!supervisor->drain || !ends_recording(host))
            answer(host, NULL, 0);
    } else {
        uint64_t count = 0;
        struct error *err = supervisor_answer(supervisor, &host->asked, &count);
        answer(host, err, count);
    }
}

/* A program may close our link among all its descriptors, and go on. */
static bool is_over(const struct host *host)
{
    struct drain *drain = host->native.supervisor.drain;
    return library_link_is_closed() && process_is_dying(host->program) &&
           (!drain || !drain_live_processes(drain));
}

/* Answers until a question starts or ends a recording. False if the program has ended instead. */
static bool serve(struct host *host)
{
    struct shared *shared = host->native.memory.shared;
    struct stepping *stepping = &host->native.supervisor.stepping;
    while (!host->is_asked && !is_over(host)) {
        uint32_t bell = shared->doorbell;
        if ((host->is_asked = questions_take(shared, &host->asked)))
            try_to_answer(host);
        else if (!stepping_poll(stepping))
            bell_wait(&shared->doorbell, bell, POLL_NS);
        if (!stepping->threads.count)
            library_link_reap();
    }
    return host->is_asked;
}

static struct error *open_program(struct recording *recording)
{
    struct host *host = host_of(recording);
    struct shared *shared = host->native.memory.shared;
    struct error *err = output_file_commit(&recording->output);
    if (err)
        return err;
    host->has_output = true;
    native_read_command(&host->native, host->asked.tid);
    native_add_sources(&host->native);
    sources_follow_process(&recording->sources, host->starter);
    reclaim_channels(shared);
    shared->generation++;
    shared->closed = false;
    return NULL;
}

static struct error *run(struct recording *recording)
{
    struct host *host = host_of(recording);
    answer(host, NULL, 0);
    serve(host);
    recording->result->status = 0;
    recording->has_run = recording->result->is_complete = true;
    return NULL;
}

static struct error *record_to(struct host *host, const char *path)
{
    static const struct subject subject = {.open = open_program, .run = run};
    host->options.output = path;
    host->has_output = false;
    struct error *err = recording_run(&host->native.recording, &subject);
    record_result_free(&host->result);
    return err;
}

static struct error *record_asked(struct host *host)
{
    const struct question question = host->asked.question;
    const char *path = question.name, *dot = strchrnul(basename(path), '.');
    host->starter = process_of_thread(host->asked.tid);
    host->options.follower = NULL;
    struct error *err = host->prepare(host->context, *question.module ? question.module + 1 : NULL,
                                      path, &host->options.follower);
    if (err)
        return err;
    auto_free char *own = string_format("%.*s.%d%s", (int)(dot - path), path, host->starter, dot);
    host->options.last = (struct flight_limits){question.last_ns, question.last_bytes};
    /* As when a child inherits FLUORO_OUTPUT. */
    bool is_taken = output_file_is_claimed(path);
    err = is_taken ? NULL : record_to(host, path);
    if (is_taken || (err && err->number == EBUSY && !host->has_output)) {
        error_free(err);
        err = record_to(host, own);
    }
    modules_start_over(&host->native.modules);
    host->end(host->context);
    return err && !host->has_output
               ? error_hint(err, "choose another with the option `output`, or FLUORO_OUTPUT")
               : err;
}

static void serve_program(struct host *host)
{
    auto_vector id_list pids = {0};
    process_list_all(&pids);
    vector_each (pid, &pids)
        if (*pid < host->program)
            *map_insert(&host->strangers, *pid) = true;
    host->filter.waits_for_hooks = true;
    filter_add_pattern(&host->filter, PATTERN_MODULE, "*");
    host->native.modules.table.is_standalone = true;
    while (serve(host))
        answer(host, record_asked(host), 0);
    map_free(&host->strangers);
}

struct error *host_serve(host_preparer *prepare, void (*end)(void *context), void *context,
                         struct trace_appendix *appendix)
{
    struct host host = {.prepare = prepare, .end = end, .context = context};
    host.options = (struct record_options){.filter = &host.filter, .appendix = appendix};
    struct error *err = library_link_open(&host.program);
    if (err)
        return err;
    native_init(&host.native, &host.options, &host.result);
    struct shared_memory *memory = &host.native.memory;
    const struct agent_header *header = agent_header();
    struct greeting greeting = {.pid = getpid(),
                                .shared_size = sizeof(struct shared),
                                .data_at = header->settings,
                                .size = header->end,
                                .join_at = header->join};
    answer_set_error(&greeting.answer, shared_memory_open(memory, 0));
    library_link_greet(&greeting, greeting.answer.error ? -1 : memory->fd, agent_bytes,
                       agent_bytes_end - agent_bytes);
    if (!greeting.answer.error)
        serve_program(&host);
    native_free(&host.native);
    filter_free(&host.filter);
    return NULL;
}
