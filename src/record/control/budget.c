#include "record/control/budget.h"

#include "patch/muting.h"
#include "patch/resident.h"
#include "record/drain/hottest.h"
#include "record/drain/jumps.h"
#include "record/drain/tasks.h"
#include "source/modules/arguments.h"
#include "sys/clock.h"
#include "sys/thread.h"
#include "target/held.h"
#include "target/inspect.h"

/* What a call's probes cost until that is measured. Among much other code they miss the caches, and
 * take this many times what they do in the loop that measures them. */
#define USUAL_COST_NS 22
#define SPARSE_COST_FACTOR 1.5
/* Parts of the budget. Calls earn credit up to the first, which leaves the rest for what we don't
 * see. Once it is used up, a load above the second is cut down to the third. */
#define EARNED_PART 0.6
#define TOLERATED_PART 0.4
#define AIMED_PART 0.2
/* Credit is saved for a burst of calls, but only that of so much running. */
#define MOST_SAVED_NS 100e6
/* That of a program which does nothing but call empty functions. */
#define MOST_SLOWDOWN 20
/* A choice is made from so many calls at least, and so many events at most. */
#define LEAST_CALLS 2000
#define MOST_EVENTS 100000
/* Events from before a muting are read by then. If its functions are still hot, a process was
 * missed, or can't be held. */
#define RETRY_NS 50000000

struct budget {
    struct drain_watcher watcher;
    double share, credit_ns;
    struct shared *shared;
    uint64_t since_ns, tried_ns;
    uint64_t calls_before;
    VECTOR(bool) is_muted; /* by id */

    /* The drain's until it sets this, and then the supervisor's until that clears it. */
    atomic_bool has_chosen;
    VECTOR(uint32_t) chosen; /* numbers */
    id_list processes;

    _Atomic uint64_t held_ns; /* for patching and muting, since the drain last looked */

    /* The supervisor's. */
    VECTOR(struct muting *) mutings; /* by module, or NULL */
    struct pages pages;
    struct resident last_resident;
    uint64_t patching_ns;
};

void budget_close(struct budget *budget)
{
    if (!budget)
        return;
    vector_each (muting, &budget->mutings)
        muting_free(*muting);
    vector_free(&budget->mutings);
    pages_free(&budget->pages);
    vector_free(&budget->is_muted);
    vector_free(&budget->chosen);
    vector_free(&budget->processes);
    free(budget);
}

static bool is_muted(const struct budget *budget, uint32_t id)
{
    return id < budget->is_muted.count && budget->is_muted.items[id];
}

/* Such a call's exit is never seen, and what came after it would nest under it. */
static void end_muted_frames(const struct budget *budget, struct tasks *tasks)
{
    vector_each (task, &tasks->live) {
        struct nested_thread *thread = &(*task)->thread;
        size_t kept = thread->stack->frames.count;
        while (is_muted(budget, thread->stack->frames.items[kept - 1].symbol - EVENT_ENTER))
            kept--;
        thread_pop_to(&tasks->nesting, thread, kept, EVENT_INFERRED, thread->now);
    }
}

/* Chooses until no more than `kept_part` of the calls is left. False if it is too early to tell. */
static bool choose(struct budget *budget, struct tasks *tasks, uint64_t calls, double kept_part)
{
    const struct map *functions = &tasks->nesting.functions;
    auto_vector hot_list hottest = {0};
    uint64_t seen = hottest_find(&tasks->nesting.encoder, MIN(2 * calls, MOST_EVENTS), &hottest),
             left = seen;
    if (seen < LEAST_CALLS / 2)
        return false;
    auto_free uint64_t *numbers = allocate(functions->count, sizeof *numbers);
    for (size_t i = 0; i < functions->capacity; i++)
        if (functions->entries[i].key_plus_one && functions->entries[i].value < functions->count)
            numbers[functions->entries[i].value] = functions->entries[i].key_plus_one - 1;
    vector_resize(&budget->is_muted, functions->count);
    bool is_due = monotonic_ns() - budget->tried_ns > RETRY_NS;
    vector_each (function, &hottest)
        left -= is_due || !is_muted(budget, function->id) ? 0 : function->calls;
    vector_each (function, &hottest) {
        if ((double)left <= kept_part * (double)seen ||
            numbers[function->id] >= SITE_MOST_NUMBERS ||
            trigger_of(tasks->nesting.triggers, function->id) ||
            arguments_are_wanted(tasks->nesting.block_logs.modules, numbers[function->id]) ||
            (is_muted(budget, function->id) && !is_due))
            continue;
        left -= function->calls;
        budget->is_muted.items[function->id] = true;
        vector_push(&budget->chosen, numbers[function->id]);
    }
    return true;
}

static double cost_of_a_call(struct nesting *nesting)
{
    struct trace_clock clock;
    timebase_sample(&nesting->timebase, &clock);
    calibration_result(&nesting->calibration, &nesting->timebase, &clock);
    return SPARSE_COST_FACTOR *
           (clock.inner_ps ? (double)(clock.inner_ps + clock.outer_ps) / 1000 : USUAL_COST_NS);
}

/* The slowdown that counts is that of the busiest thread. */
static void watch(struct drain_watcher *watcher, struct tasks *tasks)
{
    struct budget *budget = CONTAINER_OF(watcher, struct budget, watcher);
    const struct encoder *encoder = &tasks->nesting.encoder;
    uint64_t calls = encoder->all_calls + encoder->calls - budget->calls_before, busiest = 0;
    if (budget->has_chosen)
        return;
    if (budget->tried_ns && monotonic_ns() - budget->tried_ns < RETRY_NS)
        end_muted_frames(budget, tasks);
    if (calls < LEAST_CALLS)
        return;
    vector_each (task, &tasks->live)
        busiest = MAX(busiest, (*task)->thread.calls - (*task)->calls_budgeted);
    /* Threads that have ended count as one. */
    uint64_t of_the_living = 0, now = monotonic_ns();
    vector_each (task, &tasks->live)
        of_the_living += (*task)->thread.calls - (*task)->calls_budgeted;
    busiest = MAX(busiest, calls - MIN(calls, of_the_living));

    uint64_t held_ns = budget->held_ns;
    double elapsed = (double)(now - budget->since_ns - MIN(held_ns, now - budget->since_ns)),
           added = (double)busiest * cost_of_a_call(&tasks->nesting);
    double allowed = budget->share * MAX(elapsed - added, elapsed / MOST_SLOWDOWN);
    double credit = MIN(budget->credit_ns + EARNED_PART * allowed, budget->share * MOST_SAVED_NS) -
                    added - (double)held_ns;
    if (credit < 0 && added > TOLERATED_PART * allowed &&
        !choose(budget, tasks, calls, AIMED_PART * allowed / added))
        return;
    budget->credit_ns = credit;
    budget->held_ns -= held_ns;
    budget->since_ns = now;
    budget->calls_before += calls;
    vector_each (task, &tasks->live)
        (*task)->calls_budgeted = (*task)->thread.calls;
    if (!budget->chosen.count)
        return;
    vector_each (process, &tasks->processes)
        if ((*process)->pid && !(*process)->is_over)
            vector_push(&budget->processes, (*process)->pid);
    budget->has_chosen = true;
    bell_ring(&budget->shared->doorbell);
}

struct round {
    struct budget *budget;
    int pid;
    struct resident resident;
    area_list areas; /* for which the changes were gathered */
    uint64_t paused_ns;
};

static void gather(struct round *round)
{
    pages_forget(&round->budget->pages);
    vector_each (muting, &round->budget->mutings)
        if (*muting)
            muting_gather(*muting, &round->areas, &round->budget->pages);
}

static bool are_as_before(const area_list *before, const area_list *now)
{
    return before->count == now->count &&
           memcmp(before->items, now->items, now->count * sizeof *now->items) == 0;
}

static struct error *mute_held(struct round *round, const tracee_list *threads)
{
    struct budget *budget = round->budget;
    auto_vector area_list before = round->areas;
    round->areas = (area_list){0};
    struct error *err = install_read_areas(threads->items[0], round->resident.agent, &round->areas);
    if (err)
        return err;
    if (budget->pages.error || !are_as_before(&before, &round->areas))
        gather(round);
    vector_each (muting, &budget->mutings)
        if (*muting)
            muting_clear_islands(*muting, &round->areas, threads);
    return pages_commit(&budget->pages);
}

static struct error *hold_and_mute(void *context)
{
    struct round *round = context;
    tracee_list threads = {0};
    uint64_t start = monotonic_ns();
    struct error *err = held_stop(round->pid, SIZE_MAX, &threads);
    if (!err && resident_is_there(tracee_id(threads.items[0]), &round->resident))
        err = mute_held(round, &threads);
    held_release(&threads);
    round->paused_ns = monotonic_ns() - start;
    return err;
}

/* All that can be is done before the process is held. */
static struct error *mute_process(struct round *round, uint64_t cookie)
{
    struct budget *budget = round->budget;
    int tid = process_live_thread(round->pid);
    round->resident = budget->last_resident;
    bool is_known = round->resident.agent && resident_is_there(tid, &round->resident);
    if (!is_known && !resident_with_cookie(tid, cookie, &round->resident))
        return NULL;
    budget->last_resident = round->resident;
    struct error *err = held_memory_only(tid, &budget->pages.tracee);
    if (!err)
        err = install_read_areas(budget->pages.tracee, round->resident.agent, &round->areas);
    if (!err) {
        gather(round);
        err = held_shielded(hold_and_mute, round);
    }
    tracee_release(take(budget->pages.tracee));
    vector_free(&round->areas);
    return err;
}

static void prepare(struct budget *budget, struct supervisor *supervisor, struct module *module)
{
    struct muting **muting = &budget->mutings.items[module->index];
    vector_each (number, &budget->chosen) {
        uint32_t function = *number - module->first_function;
        if (function >= module->plan.functions.count)
            continue;
        if (!*muting) {
            struct installation installation = supervisor_installation(supervisor, module, 0);
            *muting = muting_new(&installation);
        }
        muting_add(*muting, function, module->selected[function]);
        modules_mark_muted(supervisor->modules, module, function);
    }
}

void budget_enforce(struct budget *budget, struct supervisor *supervisor)
{
    budget->held_ns += supervisor->patching_ns - budget->patching_ns;
    budget->patching_ns = supervisor->patching_ns;
    if (!budget->has_chosen)
        return;
    vector_resize(&budget->mutings, supervisor->modules->all.count);
    vector_each (module, &supervisor->modules->all)
        prepare(budget, supervisor, *module);
    uint64_t paused_ns = 0;
    vector_each (pid, &budget->processes) {
        struct round round = {.budget = budget, .pid = *pid};
        auto_error struct error *err = mute_process(&round, supervisor->cookie);
        if (err && process_live_thread(*pid))
            notes_add(supervisor->modules->notes, "a process went over the budget: %s",
                      err->message);
        paused_ns = MAX(paused_ns, round.paused_ns);
    }
    vector_each (muting, &budget->mutings)
        if (*muting)
            muting_clear(*muting);
    budget->chosen.count = budget->processes.count = 0;
    budget->held_ns += paused_ns;
    budget->tried_ns = monotonic_ns();
    budget->has_chosen = false;
}

struct budget *budget_open(double share, struct shared *shared, struct drain *drain)
{
    struct budget *budget = allocate(1, sizeof *budget);
    budget->watcher.watch = watch;
    budget->share = share;
    budget->shared = shared;
    budget->pages.are_scattered = true;
    budget->since_ns = monotonic_ns();
    drain_set_watcher(drain, &budget->watcher);
    return budget;
}
