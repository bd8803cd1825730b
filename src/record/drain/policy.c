#include "record/drain/policy.h"

#include "record/drain/tasks.h"
#include "sys/clock.h"
#include "sys/thread.h"

/* Shares of the CPU time. A process has all its calls timed while that takes no more than the
 * first. One that would take more is bound to pay for counting too, and gets only the others. */
#define WHOLE_SHARE 0.1
#define HOT_SHARE 0.015
#define BURST_SHARE 0.005
/* Parts of a budget. Counting earns credit up to the second, which leaves some for samples, and is
 * cut down to the third once that is used up. */
#define TIMING_PART 0.3
#define COUNTING_PART 0.3
#define AIMED_PART 0.05
#define MOST_SAVED_COUNTING_NS 50e6
/* Calls that can be saved up for, and that a recording starts with: some 5 ms. */
#define MOST_CREDIT 100000
/* For each new thread or process, which takes longer than that to make. */
#define LEAST_CREDIT 2000
#define LEAST_BURST 2000
/* A call that takes this long is timed at a cost of under 1%. */
#define LONG_CALL_NS 10000

/* What a call's probes cost until that is measured. Among much other code they miss the caches, and
 * take this many times what they do in the loop that measures them. */
#define USUAL_COST_NS 25
#define SPARSE_COST_FACTOR 1.5
#define COUNT_COST_NS 5.0 /* those that a budget leaves are sparse too */

/* Counts are written, and bursts given out, a few dozen times in each doubling of the run. */
#define REVIEWS_SO_FAR 16
#define SHORTEST_REVIEW_NS 10000000
#define LONGEST_REVIEW_NS 200000000
#define CPU_READING_NS 2000000
/* A function that is still counted after so many tries is in a process that can't be held. */
#define MOST_TIMES_CHOSEN 3
#define FS_IN_NS 1e6
#define PS_IN_NS 1e3

struct policy {
    struct tasks *tasks;
    double budget, share, cost_ns;
    double savings; /* for new threads and processes */
    uint64_t started_ns, earned_ns, reviewed_ns;
    size_t next_to_burst; /* of the live tasks */
    struct muting_choice choice;
    number_list chosen_ids; /* until the choice has been carried out */
};

static double clamp(double value, double least, double most)
{
    return MIN(MAX(value, least), most);
}

/* The timed calls that a share of some time pays for. */
static double earnings(const struct policy *policy, double share, uint64_t ns)
{
    return share / WHOLE_SHARE * policy->share * (double)ns / policy->cost_ns;
}

static double most_credit(const struct policy *policy)
{
    return MOST_CREDIT * policy->share / WHOLE_SHARE;
}

static void measure_costs(struct policy *policy)
{
    struct nesting *nesting = &policy->tasks->nesting;
    struct trace_clock clock;
    timebase_sample(&nesting->timebase, &clock);
    calibration_result(&nesting->calibration, &nesting->timebase, &clock);
    double cost_ns = (double)(clock.inner_ps + clock.outer_ps) / PS_IN_NS;
    policy->cost_ns = SPARSE_COST_FACTOR * (cost_ns > 0 ? cost_ns : USUAL_COST_NS);
    nesting->verdicts.long_ticks =
        (uint32_t)(LONG_CALL_NS * FS_IN_NS / (double)MAX(clock.tick_fs, 1));
}

struct policy *policy_open(struct tasks *tasks, double budget)
{
    struct policy *policy = allocate(1, sizeof *policy);
    *policy =
        (struct policy){.tasks = tasks,
                        .budget = budget,
                        .share = budget > 0 ? MIN(TIMING_PART * budget, WHOLE_SHARE) : WHOLE_SHARE};
    policy->started_ns = policy->earned_ns = policy->reviewed_ns = monotonic_ns();
    policy->savings = most_credit(policy);
    tasks->shared->first_credit = (uint32_t)policy->savings;
    tasks->shared->has_counters = true;
    measure_costs(policy);
    return policy;
}

void policy_close(struct policy *policy)
{
    if (!policy)
        return;
    vector_free(&policy->choice.functions);
    vector_free(&policy->choice.processes);
    vector_free(&policy->chosen_ids);
    free(policy);
}

struct muting_choice *policy_choice(struct policy *policy)
{
    return &policy->choice;
}

static void earn_by_running(const struct policy *policy, struct process *process, uint64_t now)
{
    struct process_account *account = &process->account;
    if (now - account->read_ns < CPU_READING_NS || !process->pid)
        return;
    uint64_t cpu_ns = MAX(process_cpu_ns(process->pid), account->cpu_ns);
    if (!account->read_ns)
        account->cpu_ns = account->reviewed_cpu_ns = cpu_ns;
    account->savings =
        MIN(account->savings + earnings(policy, account->is_hot ? HOT_SHARE : WHOLE_SHARE,
                                        cpu_ns - account->cpu_ns),
            most_credit(policy));
    account->cpu_ns = cpu_ns;
    account->read_ns = now;
}

/* All threads draw on the savings of their process, but each only on a share of its own time. */
static void settle(struct policy *policy, struct task *task, uint64_t now)
{
    struct thread_account *own = &task->account;
    struct process_account *common = &task->process->account;
    double first = clamp(policy->savings, LEAST_CREDIT, most_credit(policy));
    if (!common->is_open)
        *common = (struct process_account){.is_open = true, .savings = first};
    if (!own->is_open)
        *own = (struct thread_account){
            .is_open = true, .savings = most_credit(policy), .earned_ns = now};
    uint64_t calls = task->thread.paced_events / 2;
    task->thread.paced_events %= 2;
    common->timed_calls += calls;
    common->savings = MAX(common->savings - (double)calls, -MOST_CREDIT / 10.0);
    policy->savings -= (double)calls;
    own->savings =
        clamp(own->savings + earnings(policy, WHOLE_SHARE, now - own->earned_ns) - (double)calls, 0,
              most_credit(policy));
    own->earned_ns = now;
    if (calls || common->savings < LEAST_CREDIT)
        earn_by_running(policy, task->process, now);
    uint32_t credit = (uint32_t)clamp(common->savings, 0, own->savings);
    if (calls || credit != own->credit)
        atomic_store_explicit(&policy->tasks->shared->channels[task->channel].credit,
                              own->credit = credit, memory_order_relaxed);
}

static void give_bursts(struct policy *policy)
{
    struct tasks *tasks = policy->tasks;
    for (size_t i = 0, first = policy->next_to_burst; i < tasks->live.count; i++) {
        struct task *task = tasks->live.items[(first + i) % tasks->live.count];
        struct process_account *common = &task->process->account;
        if (!task->account.recent_calls)
            continue;
        /* Each counter in use takes an event to turn on again. */
        double toll = (double)task->thread.counts.used.count;
        double part = common->burst_savings / (double)common->active_threads--;
        double calls = MAX(part - toll, LEAST_BURST);
        if (calls + toll > common->burst_savings + 1)
            continue;
        common->burst_savings -= calls + toll;
        counts_start_burst(&task->thread.counts, &tasks->shared->channels[task->channel],
                           (uint32_t)calls);
        policy->next_to_burst = first + i + 1;
    }
}

static int by_recent_calls(const void *a, const void *b)
{
    return COMPARE((*(struct function_pace *const *)b)->recent_calls,
                   (*(struct function_pace *const *)a)->recent_calls);
}

/* The functions with the most calls, until they have so many. */
static void choose(struct policy *policy, double calls)
{
    struct tasks *tasks = policy->tasks;
    struct verdicts *verdicts = &tasks->nesting.verdicts;
    auto_vector VECTOR(struct function_pace *) hottest = {0};
    vector_each (pace, &verdicts->by_id)
        if (pace->recent_calls && pace->times_chosen < MOST_TIMES_CHOSEN)
            vector_push(&hottest, pace);
    vector_sort(&hottest, by_recent_calls);
    for (size_t i = 0; i < hottest.count && calls > 0; i++) {
        struct function_pace *pace = hottest.items[i];
        if (!modules_may_mute(verdicts->modules, pace->number))
            continue;
        calls -= (double)pace->recent_calls;
        pace->times_chosen++;
        verdicts_stop_timing(verdicts, pace - verdicts->by_id.items);
        vector_push(&policy->chosen_ids, pace - verdicts->by_id.items);
        vector_push(&policy->choice.functions, pace->number);
    }
    if (!policy->chosen_ids.count)
        return;
    vector_each (process, &tasks->processes)
        if ((*process)->pid && !(*process)->is_over)
            vector_push(&policy->choice.processes, (*process)->pid);
    policy->choice.is_made = true;
    bell_ring(&tasks->shared->doorbell);
}

/* The exits of their open calls will never be seen. */
static void take_muting(struct policy *policy)
{
    struct tasks *tasks = policy->tasks;
    struct verdicts *verdicts = &tasks->nesting.verdicts;
    auto_vector number_list muted = {0};
    vector_each (id, &policy->chosen_ids) {
        struct function_pace *pace = &verdicts->by_id.items[*id];
        if (!modules_is_muted(verdicts->modules, pace->number))
            continue;
        vector_push(&muted, pace->number);
        verdicts_tell(verdicts, *id, KIND_OFF, verdicts->now);
    }
    vector_each (pid, &policy->choice.processes)
        tasks_end_calls(tasks, *pid, muted.items, muted.count, 0);
    /* What was counted until now says nothing of what is still hot. */
    tasks_write_counts(tasks);
    vector_each (id, &policy->chosen_ids)
        verdicts->by_id.items[*id].recent_calls = 0;
    policy->chosen_ids.count = policy->choice.functions.count = policy->choice.processes.count = 0;
}

/* Returns how many of its counted calls are more than the budget allows. */
static double review_process(struct policy *policy, struct process *process, uint64_t now)
{
    struct process_account *account = &process->account;
    if (!account->counted_calls)
        return 0;
    earn_by_running(policy, process, now);
    uint64_t cpu_ns = account->cpu_ns - account->reviewed_cpu_ns;
    if (!cpu_ns)
        return 0;
    double counted = (double)account->counted_calls;
    account->is_hot =
        counted + (double)account->timed_calls > earnings(policy, WHOLE_SHARE, cpu_ns);
    account->burst_savings =
        MIN(account->burst_savings +
                earnings(policy, account->is_hot ? BURST_SHARE : WHOLE_SHARE, cpu_ns),
            earnings(policy, WHOLE_SHARE, LONGEST_REVIEW_NS));
    double allowed = policy->budget * (double)cpu_ns / COUNT_COST_NS;
    account->count_savings =
        clamp(account->count_savings + COUNTING_PART * allowed - counted, -1,
              COUNTING_PART * policy->budget * MOST_SAVED_COUNTING_NS / COUNT_COST_NS);
    account->reviewed_cpu_ns = account->cpu_ns;
    account->timed_calls = account->counted_calls = 0;
    return policy->budget > 0 && account->count_savings < 0 ? counted - AIMED_PART * allowed : 0;
}

static void review(struct policy *policy, uint64_t now)
{
    struct tasks *tasks = policy->tasks;
    measure_costs(policy);
    vector_each (process, &tasks->processes)
        (*process)->account.active_threads = 0;
    vector_each (item, &tasks->live) {
        struct task *task = *item;
        task->account.recent_calls =
            counts_write(&tasks->nesting, &task->thread, tasks->nesting.verdicts.now) +
            task->thread.burst_calls;
        task->thread.burst_calls = 0;
        task->process->account.counted_calls += task->account.recent_calls;
        task->process->account.active_threads += task->account.recent_calls > 0;
    }
    double excess = 0;
    vector_each (process, &tasks->processes)
        excess += review_process(policy, *process, now);
    if (excess > 0 && !policy->chosen_ids.count)
        choose(policy, excess);
    vector_each (pace, &tasks->nesting.verdicts.by_id)
        pace->recent_calls = 0;
    if (tasks->nesting.verdicts.modules->filter->timing == TIMING_AUTO)
        give_bursts(policy);
    policy->reviewed_ns = now;
}

void policy_run(struct policy *policy)
{
    struct tasks *tasks = policy->tasks;
    uint64_t now = monotonic_ns();
    if (tasks->is_closed)
        return;
    vector_each (task, &tasks->live)
        settle(policy, *task, now);
    policy->savings -= (double)tasks->unsettled_events / 2;
    tasks->unsettled_events = 0;
    policy->savings = clamp(policy->savings + earnings(policy, HOT_SHARE, now - policy->earned_ns),
                            0, most_credit(policy));
    policy->earned_ns = now;
    tasks->shared->first_credit = (uint32_t)MAX(policy->savings, LEAST_CREDIT);
    if (policy->chosen_ids.count && !policy->choice.is_made)
        take_muting(policy);
    if (now - policy->reviewed_ns >=
        MIN(MAX((now - policy->started_ns) / REVIEWS_SO_FAR, SHORTEST_REVIEW_NS),
            LONGEST_REVIEW_NS))
        review(policy, now);
}
