#include "source/step/stepping.h"

#include <errno.h>

#include "patch/agent.h"
#include "sys/clock.h"
#include "sys/thread.h"
#include "target/process.h"
#include "target/shared_memory.h"

/* Requests wait for no more steps than this, about a millisecond. */
#define STEPS_AT_ONCE 64
/* Between looks at a thread that is in a system call. */
#define POLL_NS 100000

static struct stepped_thread *thread_with(const struct stepping *stepping, int tid)
{
    vector_each (thread, &stepping->threads)
        if ((*thread)->tid == tid)
            return *thread;
    return NULL;
}

static void remove_thread(struct stepping *stepping, struct stepped_thread *thread)
{
    follower_finish(&thread->follower);
    kernel_note_stepping(stepping->kernel, thread->tid, false);
    stepper_close(thread->stepper);
    stepping->totals->instructions += thread->follower.instructions;
    vector_each (other, &stepping->threads)
        if (*other == thread)
            *other = *vector_last(&stepping->threads);
    if (!--stepping->threads.count)
        stepping->totals->ns += monotonic_ns() - stepping->busy_since_ns;
    stepping->shared->stepped_threads = stepping->threads.count;
    free(thread);
}

static void cut_short(struct stepping *stepping, struct stepped_thread *thread, const char *reason)
{
    notes_add(stepping->code.modules->notes,
              "stepping ended early, and later blocks are missing: %s", reason);
    remove_thread(stepping, thread);
}

static struct error *take_hold(const struct stepping *stepping, int tid, uint64_t agent,
                               struct stepper **stepper)
{
    return stepper_open(tid, stepping->abilities, agent, agent + agent_header()->end, stepper);
}

static struct error *begin(struct stepping *stepping, int tid, uint64_t agent, uint64_t root_stack,
                           uint64_t last_address)
{
    if (!stepping->is_probed) {
        stepping->is_probed = true;
        stepping->abilities = step_abilities_probe();
        stepping->totals->method = stepping->code.method =
            stepping->abilities.branch_steps ? BLOCKS_BY_BRANCH_STEPS : BLOCKS_BY_SINGLE_STEPS;
    }
    struct stepper *stepper;
    struct error *err = take_hold(stepping, tid, agent, &stepper);
    if (err)
        return err;
    struct stepped_thread *thread = allocate(1, sizeof *thread);
    *thread = (struct stepped_thread){
        .tid = tid,
        .pid = process_of_thread(tid),
        .stepper = stepper,
        .follower = {.space = {.code = &stepping->code, .tid = tid, .agent = agent},
                     .feed = {.shared = stepping->shared, .tid = tid},
                     .root_stack = root_stack,
                     .lowest_stack = root_stack,
                     .last_address = last_address,
                     .is_in_agent = true}};
    step_feed_start_pause(&thread->follower.feed);
    if (!stepping->threads.count)
        stepping->busy_since_ns = monotonic_ns();
    vector_push(&stepping->threads, thread);
    stepping->shared->stepped_threads = stepping->threads.count;
    kernel_note_stepping(stepping->kernel, tid, true);
    map_remove(&stepping->finished, tid);
    return NULL;
}

void stepping_begin_call(struct stepping *stepping, int tid, uint64_t agent, uint64_t stack)
{
    auto_error struct error *err =
        thread_with(stepping, tid) ? NULL : begin(stepping, tid, agent, stack, 0);
    if (err && !process_is_dying(tid))
        notes_add(stepping->code.modules->notes, "a call was not stepped: %s", err->message);
}

struct error *stepping_begin_range(struct stepping *stepping, int tid, uint64_t agent,
                                   uint64_t last_address)
{
    return thread_with(stepping, tid) ? NULL : begin(stepping, tid, agent, 0, last_address);
}

struct error *stepping_end_range(struct stepping *stepping, int tid)
{
    bool has_finished = thread_with(stepping, tid) || map_find(&stepping->finished, tid);
    map_remove(&stepping->finished, tid);
    if (has_finished)
        return NULL;
    return error_hint(error_numbered(ECANCELED, "this thread was not stepped all the way"),
                      "a forked child never is; for others, `fluoro info` says why");
}

static void take_stop(struct stepping *stepping, struct stepped_thread *thread, int status)
{
    struct step_report report = stepper_take(thread->stepper, status);
    enum step_length length = follower_take(&thread->follower, &report);
    if (thread->follower.is_over && thread->follower.last_address)
        *map_insert(&stepping->finished, thread->tid) = true;
    if (!thread->follower.is_over && report.obstacle)
        cut_short(stepping, thread, report.obstacle);
    else if (thread->follower.is_over || report.must_end)
        remove_thread(stepping, thread);
    else
        stepper_resume(thread->stepper, length);
}

static bool is_any_prompt(const struct stepping *stepping)
{
    vector_each (thread, &stepping->threads)
        if ((*thread)->stepper && stepper_is_prompt((*thread)->stepper))
            return true;
    return false;
}

/* The thread that has stopped next, if it is stepped and that is soon. */
static struct stepped_thread *await_next(const struct stepping *stepping, int *status)
{
    struct stepped_thread *thread =
        is_any_prompt(stepping) ? thread_with(stepping, stepper_wait()) : NULL;
    return thread && thread->stepper && stepper_collect(thread->tid, status) ? thread : NULL;
}

bool stepping_take_stop(struct stepping *stepping, int tid, int status)
{
    struct stepped_thread *thread = thread_with(stepping, tid);
    if (!thread || !thread->stepper)
        return false;
    stepper_hush(true);
    for (unsigned steps = 1; thread; steps++) {
        take_stop(stepping, thread, status);
        thread = steps < STEPS_AT_ONCE ? await_next(stepping, &status) : NULL;
    }
    stepper_hush(false);
    return true;
}

bool stepping_poll(struct stepping *stepping)
{
    if (!stepping->threads.count)
        return false;
    uint32_t bell = stepping->shared->doorbell;
    bool has_news = false;
    for (size_t i = 0; i < stepping->threads.count; i++) {
        int tid = stepping->threads.items[i]->tid, status;
        if (stepper_collect(tid, &status))
            has_news |= stepping_take_stop(stepping, tid, status);
        else if (stepper_reap(tid))
            stepping_forget(stepping, tid);
    }
    if (!has_news)
        bell_wait(&stepping->shared->doorbell, bell, POLL_NS);
    return true;
}

void stepping_resume(struct stepping *stepping, int tid)
{
    struct stepped_thread *thread = thread_with(stepping, tid);
    if (!thread || thread->stepper)
        return;
    step_space_clear(&thread->follower.space);
    auto_error struct error *err =
        take_hold(stepping, tid, thread->follower.space.agent, &thread->stepper);
    if (err)
        cut_short(stepping, thread, err->message);
}

/* It may be running, and its channel is only ours while it stands. */
static void end_running(struct stepping *stepping, struct stepped_thread *thread,
                        const char *reason)
{
    if (thread->stepper)
        stepper_halt(thread->stepper);
    cut_short(stepping, thread, reason);
}

void stepping_pause(struct stepping *stepping, int tid, bool holds_others)
{
    struct stepped_thread *thread = thread_with(stepping, tid);
    if (thread)
        stepper_close(take(thread->stepper));
    int pid = holds_others && stepping->threads.count ? process_of_thread(tid) : 0;
    for (size_t i = stepping->threads.count; i--;)
        if (stepping->threads.items[i]->pid == pid && stepping->threads.items[i]->tid != tid)
            end_running(stepping, stepping->threads.items[i],
                        "another thread had the program's code changed");
}

void stepping_forget(struct stepping *stepping, int id)
{
    for (size_t i = stepping->threads.count; i--;) {
        struct stepped_thread *thread = stepping->threads.items[i];
        if (thread->tid != id && thread->pid != id)
            continue;
        stepper_forget(take(thread->stepper));
        remove_thread(stepping, thread);
    }
}

void stepping_stop(struct stepping *stepping)
{
    while (stepping->threads.count)
        end_running(stepping, *vector_last(&stepping->threads), "the recording ended first");
}

static void stop(struct source *source, struct trace_end *end __attribute__((unused)))
{
    struct stepping *stepping = CONTAINER_OF(source, struct stepping, source);
    stepping_stop(stepping);
    uint32_t unseen = atomic_exchange(&stepping->shared->unseen_steps, 0);
    if (unseen)
        notes_add(
            stepping->code.modules->notes,
            "%u call(s) were not stepped: made under a seccomp filter, or by an untraced thread",
            unseen);
    if (stepping->totals->instructions)
        notes_add(stepping->code.modules->notes,
                  "times within stepped calls are rough: the stepping can't be taken out exactly");
}

static void close_stepping(struct source *source, struct trace_writer *writer)
{
    struct stepping *stepping = CONTAINER_OF(source, struct stepping, source);
    if (writer)
        step_code_write(&stepping->code, writer);
    step_code_free(&stepping->code);
    vector_free(&stepping->threads);
    map_free(&stepping->finished);
    map_free(&stepping->code.modules->stepped_ids);
    *stepping = (struct stepping){0};
}

void stepping_open(struct stepping *stepping, struct shared *shared, struct modules *modules,
                   struct kernel_feed *kernel, struct step_totals *totals, source_list *sources)
{
    *stepping = (struct stepping){.source = {.stop = stop, .close = close_stepping},
                                  .shared = shared,
                                  .kernel = kernel,
                                  .code.modules = modules,
                                  .totals = totals};
    vector_push(sources, &stepping->source);
}
