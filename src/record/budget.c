#include "record/budget.h"

#include "os/census.h"
#include "patch/muting.h"
#include "patch/resident.h"
#include "record/arguments.h"
#include "record/hottest.h"
#include "record/switching.h"
#include "record/tasks.h"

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
    double share, credit_ns;
    struct shared *shared;
    uint64_t since_ns, tried_ns;
    uint64_t calls_before;
    VECTOR(bool) is_muted; /* by id */

    /* The drain's until it sets this, and then the supervisor's until that clears it. */
    atomic_bool has_chosen;
    VECTOR(uint32_t) chosen; /* numbers */
    id_list processes;
    uint64_t paused_ns;
    VECTOR(struct muting *) mutings; /* by module, or NULL */
};

struct budget *budget_open(double share, struct shared *shared)
{
    struct budget *budget = allocate(1, sizeof *budget);
    budget->share = share;
    budget->shared = shared;
    budget->since_ns = monotonic_ns();
    return budget;
}

void budget_close(struct budget *budget)
{
    if (!budget)
        return;
    vector_each (muting, &budget->mutings)
        muting_free(*muting);
    vector_free(&budget->mutings);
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
        struct strand *strand = &(*task)->strand;
        size_t kept = strand->stack->frames.count;
        while (is_muted(budget, strand->stack->frames.items[kept - 1].symbol - EVENT_ENTER))
            kept--;
        strand_pop_to(&tasks->nesting, strand, kept, EVENT_INFERRED, strand->now);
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
            arguments_are_wanted(tasks->nesting.trails.modules, numbers[function->id]) ||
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
void budget_watch(struct budget *budget, struct tasks *tasks)
{
    const struct encoder *encoder = &tasks->nesting.encoder;
    uint64_t calls = encoder->all_calls + encoder->calls - budget->calls_before, busiest = 0;
    if (budget->has_chosen)
        return;
    if (budget->tried_ns && monotonic_ns() - budget->tried_ns < RETRY_NS)
        end_muted_frames(budget, tasks);
    if (calls < LEAST_CALLS)
        return;
    vector_each (task, &tasks->live)
        busiest = MAX(busiest, (*task)->strand.calls - (*task)->calls_budgeted);
    /* Threads that have ended count as one. */
    uint64_t of_the_living = 0, now = monotonic_ns();
    vector_each (task, &tasks->live)
        of_the_living += (*task)->strand.calls - (*task)->calls_budgeted;
    busiest = MAX(busiest, calls - MIN(calls, of_the_living));

    double elapsed = (double)(now - budget->since_ns),
           added = (double)busiest * cost_of_a_call(&tasks->nesting);
    double allowed = budget->share * MAX(elapsed - added, elapsed / MOST_SLOWDOWN);
    double credit = MIN(budget->credit_ns + EARNED_PART * allowed, budget->share * MOST_SAVED_NS) -
                    added - (double)budget->paused_ns;
    if (credit < 0 && added > TOLERATED_PART * allowed &&
        !choose(budget, tasks, calls, AIMED_PART * allowed / added))
        return;
    budget->credit_ns = credit;
    budget->paused_ns = 0;
    budget->since_ns = now;
    budget->calls_before += calls;
    vector_each (task, &tasks->live)
        (*task)->calls_budgeted = (*task)->strand.calls;
    if (!budget->chosen.count)
        return;
    vector_each (process, &tasks->processes)
        if ((*process)->pid && !(*process)->is_over)
            vector_push(&budget->processes, (*process)->pid);
    budget->has_chosen = true;
    bell_ring(&budget->shared->doorbell);
}

struct round {
    const struct budget *budget;
    int pid;
    struct resident resident;
    uint64_t paused_ns;
};

static struct error *hold_and_mute(void *context)
{
    struct round *round = context;
    tracee_list threads = {0};
    uint64_t start = monotonic_ns();
    struct error *err = held_stop(round->pid, SIZE_MAX, &threads);
    vector_each (muting, &round->budget->mutings)
        if (!err && *muting && (*muting)->probed.count &&
            resident_is_there(tracee_id(threads.items[0]), &round->resident))
            err = muting_apply(*muting, &threads, round->resident.agent);
    held_release(&threads);
    round->paused_ns = MAX(round->paused_ns, monotonic_ns() - start);
    return err;
}

static void prepare(struct budget *budget, struct modules *modules, struct module *module)
{
    struct muting **muting = &budget->mutings.items[module->index];
    vector_each (number, &budget->chosen) {
        uint32_t function = *number - module->first_function;
        if (function >= module->plan.functions.count)
            continue;
        if (!*muting)
            *muting =
                muting_new(&module->plan, module->index, module->first_function, module->selected);
        muting_add(*muting, function, module->selected[function]);
        modules_mark_muted(modules, module, function);
    }
}

void budget_enforce(struct budget *budget, struct supervisor *supervisor)
{
    if (!budget->has_chosen)
        return;
    struct round round = {.budget = budget};
    vector_resize(&budget->mutings, supervisor->modules->all.count);
    vector_each (module, &supervisor->modules->all)
        prepare(budget, supervisor->modules, *module);
    vector_each (pid, &budget->processes) {
        round.pid = *pid;
        if (!resident_with_cookie(census_live_thread(*pid), supervisor->cookie, &round.resident))
            continue;
        auto_error struct error *err = held_shielded(hold_and_mute, &round);
        if (err && census_live_thread(*pid))
            modules_note(supervisor->modules, "a process went over the budget: %s", err->message);
    }
    vector_each (muting, &budget->mutings)
        if (*muting)
            muting_clear(*muting);
    budget->chosen.count = budget->processes.count = 0;
    budget->paused_ns = round.paused_ns;
    budget->tried_ns = monotonic_ns();
    budget->has_chosen = false;
}
