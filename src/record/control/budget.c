#include "record/control/budget.h"

#include "record/drain/hottest.h"
#include "record/drain/jumps.h"
#include "record/drain/tasks.h"
#include "sys/clock.h"
#include "sys/thread.h"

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
    number_list chosen;
    id_list processes;

    _Atomic uint64_t held_ns; /* for patching and muting, since the drain last looked */

    uint64_t patching_ns; /* the supervisor's */
};

void budget_close(struct budget *budget)
{
    if (!budget)
        return;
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
            !modules_may_mute(tasks->nesting.block_logs.modules, numbers[function->id]) ||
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

void budget_enforce(struct budget *budget, struct supervisor *supervisor)
{
    budget->held_ns += supervisor->patching_ns - budget->patching_ns;
    budget->patching_ns = supervisor->patching_ns;
    /* A thread that is being stepped can't be held too. */
    if (!budget->has_chosen || supervisor->stepping.threads.count)
        return;
    budget->held_ns += supervisor_mute(supervisor, &budget->chosen, &budget->processes);
    budget->chosen.count = budget->processes.count = 0;
    budget->tried_ns = monotonic_ns();
    budget->has_chosen = false;
}

struct budget *budget_open(double share, struct shared *shared, struct drain *drain)
{
    struct budget *budget = allocate(1, sizeof *budget);
    budget->watcher.watch = watch;
    budget->share = share;
    budget->shared = shared;
    budget->since_ns = monotonic_ns();
    drain_set_watcher(drain, &budget->watcher);
    return budget;
}
