#include "source/samples/poller.h"

#include "agent/protocol.h"
#include "base/map.h"
#include "isa/clock.h"
#include "sys/clock.h"
#include "sys/thread.h"

/* A thread is idle when it has shown no sign of work for this long. The first millisecond of its
 * next work may then be missed. */
#define IDLE_AFTER_NS 100000000
/* Of the idle threads, each check reads so many words, and so many timers if those are due. */
#define WORDS_PER_CHECK 256
#define TIMERS_PER_CHECK 2
#define IDLE_TIMER_NS 10000000
/* Of more working threads, a round looks at so many, and only so many keep descriptors. The drain
 * may be waiting for the lock meanwhile. */
#define LOOKS_PER_ROUND 128
/* A wait is told in pieces, for readers that follow the trace. */
#define LONGEST_WAIT_NS 200000000
/* A thread that stays queued for this many looks is said to have waited. */
#define MOST_OPEN_LOOKS 16384

/* The pace is set anew this often, by the load of so many windows: after fewer, it would be slow
 * just when each request comes. */
#define WINDOW_NS 10000000
#define WINDOWS_OF_LOAD 10
/* For threads that run less than this much of the time, it slows down, up to a limit. */
#define FULL_PACE_LOAD 0.25
#define MOST_SLOWING 10
/* Looking takes at most a quarter of our own processor. */
#define PERIOD_PER_WORK 4
/* A later waking is another thread's turn, and no cost of ours. */
#define MOST_LATENESS_NS 50000

struct polled_thread {
    const _Atomic uint64_t *where;
    struct thread_timer timer;
    struct ledger ledger;
    struct thread_time time, told; /* as last read, and as last taken */
    uint64_t last_where, looked_ns, looked_cycles, timed_ns, worked_ns;
    uint64_t risen_where;    /* its word when its CPU time last rose */
    uint64_t paused_ns;      /* CPU time that is left out of `time`'s news, and yet to be told */
    uint64_t interrupted_ns; /* of `time`'s news, what our looks took */
    bool is_idle, was_runnable;
    size_t place; /* in its list */
    atomic_bool has_news;
};

typedef VECTOR(struct polled_thread *) thread_list;

/* What the looks since the pace was last set have found. */
struct window {
    uint64_t start_ns, rounds, interruptions;
    uint64_t cpu_ns, work_ns, lateness_ns;
};

struct poller {
    pthread_t thread;
    _Atomic uint32_t bell;
    pthread_mutex_t lock; /* guards the rest, and the threads */
    thread_list working, idle;
    size_t next_look, next_word, next_timer; /* of the first, and of the second */
    struct poll_pace pace;
    struct window window;
    double load;
    uint64_t period_ns;
    uint64_t waking_ns; /* what it last took to get a processor at once */
    bool is_closing;
};

static thread_list *list_of(struct poller *poller, const struct polled_thread *thread)
{
    return thread->is_idle ? &poller->idle : &poller->working;
}

static void unlist(struct poller *poller, const struct polled_thread *thread)
{
    thread_list *list = list_of(poller, thread);
    (*vector_last(list))->place = thread->place;
    list->items[thread->place] = *vector_last(list);
    list->count--;
}

static void enlist(struct poller *poller, struct polled_thread *thread, bool is_idle)
{
    thread->is_idle = is_idle;
    thread->place = list_of(poller, thread)->count;
    vector_push(list_of(poller, thread), thread);
}

static void add_look(struct polled_thread *thread, uint64_t where, uint64_t now)
{
    thread->looked_cycles = cycles_now();
    vector_push(&thread->ledger.open, (struct look){now, thread->looked_cycles, where,
                                                    .span_ns = now - thread->looked_ns});
    thread->looked_ns = now;
}

/* Returns how long it has run since the last reading. */
static uint64_t read_timer(struct polled_thread *thread, uint64_t now)
{
    struct thread_time time;
    thread->timed_ns = now;
    if (!thread_timer_read(&thread->timer, &time) || time.cpu_ns <= thread->time.cpu_ns)
        return 0;
    uint64_t cpu_ns = time.cpu_ns - thread->time.cpu_ns;
    thread->time = (struct thread_time){time.cpu_ns, MAX(time.queued_ns, thread->time.queued_ns)};
    return cpu_ns;
}

/* Returns whether all that it has done since the last rise was within one pause, and so for us. */
static bool skip_paused_run(struct polled_thread *thread, uint64_t where, struct thread_time before)
{
    bool is_ours = where_is_pause(where) && where == thread->risen_where;
    thread->risen_where = where;
    if (is_ours) {
        thread->paused_ns += thread->time.cpu_ns - before.cpu_ns;
        thread->told.cpu_ns += thread->time.cpu_ns - before.cpu_ns;
        thread->told.queued_ns += thread->time.queued_ns - before.queued_ns;
    }
    return is_ours;
}

static void look_at(struct poller *poller, struct polled_thread *thread, uint64_t now)
{
    uint64_t where = atomic_load_explicit(thread->where, memory_order_relaxed);
    add_look(thread, where, now);
    struct thread_time before = thread->time;
    uint64_t cpu_ns = read_timer(thread, now);
    if (cpu_ns || where != thread->last_where)
        thread->worked_ns = now;
    thread->last_where = where;
    if (cpu_ns && skip_paused_run(thread, where, before)) {
        ledger_settle_wait(&thread->ledger);
    } else if (cpu_ns) {
        thread->was_runnable = thread_timer_is_runnable(&thread->timer);
        ledger_settle_run(&thread->ledger, cpu_ns, thread->was_runnable);
        /* Where we take a thread's processor, the system books our waking as its work. */
        if (thread->was_runnable && thread->time.queued_ns > before.queued_ns)
            thread->interrupted_ns += MIN(poller->waking_ns, cpu_ns / 2);
        poller->window.cpu_ns += cpu_ns;
        poller->window.interruptions += thread->was_runnable;
    } else if (now - thread->worked_ns > IDLE_AFTER_NS) {
        thread->worked_ns = now;
        thread->was_runnable = thread_timer_is_runnable(&thread->timer);
        if (thread->was_runnable && thread->ledger.open.count < MOST_OPEN_LOOKS)
            return;
        ledger_settle_wait(&thread->ledger);
        thread_timer_close(&thread->timer);
        unlist(poller, thread);
        enlist(poller, thread, !thread->was_runnable);
    }
    thread->has_news = thread->ledger.settled.count;
}

/* A look that finds a thread runnable with more CPU time has most likely taken its processor. That
 * costs it our work, and about as much as it took to wake us. */
static void set_period(struct poller *poller, uint64_t now)
{
    const struct window *window = &poller->window;
    double rounds = (double)window->rounds, work_ns = (double)window->work_ns / rounds;
    double cost_ns = (work_ns + (double)window->lateness_ns / rounds) *
                     MIN((double)window->interruptions / rounds, 1);
    double load = MIN((double)window->cpu_ns / (double)(now - window->start_ns), 1);
    load = poller->load += (load - poller->load) / WINDOWS_OF_LOAD;
    double period_ns =
        (double)poller->pace.least_ns *
        (FULL_PACE_LOAD / MIN(MAX(load, FULL_PACE_LOAD / MOST_SLOWING), FULL_PACE_LOAD));
    period_ns = MAX(MAX(period_ns, work_ns * PERIOD_PER_WORK), cost_ns / poller->pace.cost);
    poller->period_ns = MIN((uint64_t)period_ns, WINDOW_NS);
    poller->window = (struct window){.start_ns = now};
}

/* Returns when the next round is due. Periods vary, so that no loop of the program keeps step. */
static uint64_t look_at_all(struct poller *poller, uint64_t due_ns)
{
    uint64_t start = monotonic_ns();
    if (!due_ns) {
        poller->window = (struct window){.start_ns = start};
        poller->period_ns = poller->pace.least_ns;
        poller->load = FULL_PACE_LOAD;
    }
    if (start - due_ns < MOST_LATENESS_NS)
        poller->waking_ns = start - due_ns;
    size_t looks = MIN(poller->working.count, LOOKS_PER_ROUND);
    for (size_t left = looks; left && poller->working.count; left--) {
        struct polled_thread *thread =
            poller->working.items[poller->next_look++ % poller->working.count];
        if (thread->looked_ns < start)
            look_at(poller, thread, start);
        if (thread->place >= LOOKS_PER_ROUND)
            thread_timer_close(&thread->timer);
    }
    uint64_t now = monotonic_ns();
    poller->window.rounds++;
    poller->window.work_ns += MIN(now - start, MOST_LATENESS_NS * looks);
    poller->window.lateness_ns +=
        due_ns && start > due_ns ? MIN(start - due_ns, MOST_LATENESS_NS) : 0;
    if (now - poller->window.start_ns >= WINDOW_NS)
        set_period(poller, now);
    uint64_t jitter = (now * HASH_SPREAD >> 32) % (poller->period_ns / 2);
    return MAX(start + poller->period_ns * 3 / 4 + jitter, now + (now - start));
}

static void *run(void *argument)
{
    struct poller *poller = argument;
    own_thread_be_punctual();
    pthread_mutex_lock(&poller->lock);
    for (uint64_t due_ns = 0; !poller->is_closing;) {
        uint32_t bell = poller->bell;
        due_ns = poller->working.count ? look_at_all(poller, due_ns) : 0;
        pthread_mutex_unlock(&poller->lock);
        uint64_t now = monotonic_ns();
        bell_wait(&poller->bell, bell, due_ns ? due_ns - MIN(now, due_ns) : UINT64_MAX / 2);
        pthread_mutex_lock(&poller->lock);
    }
    pthread_mutex_unlock(&poller->lock);
    return NULL;
}

struct poller *poller_open(struct poll_pace pace)
{
    struct poller *poller = allocate(1, sizeof *poller);
    *poller = (struct poller){.lock = PTHREAD_MUTEX_INITIALIZER, .pace = pace};
    if (!own_thread_start(&poller->thread, run, poller))
        free(take(poller));
    return poller;
}

void poller_close(struct poller *poller)
{
    pthread_mutex_lock(&poller->lock);
    poller->is_closing = true;
    bell_ring(&poller->bell);
    pthread_mutex_unlock(&poller->lock);
    pthread_join(poller->thread, NULL);
    vector_free(&poller->working);
    vector_free(&poller->idle);
    free(poller);
}

void poller_set_pace(struct poller *poller, struct poll_pace pace)
{
    pthread_mutex_lock(&poller->lock);
    poller->pace = pace;
    pthread_mutex_unlock(&poller->lock);
}

static void begin_work(struct poller *poller, struct polled_thread *thread, uint64_t now)
{
    thread->worked_ns = now;
    enlist(poller, thread, false);
    if (poller->working.count == 1)
        bell_ring(&poller->bell);
}

struct polled_thread *poller_watch(struct poller *poller, int tid, const _Atomic uint64_t *where,
                                   bool is_new)
{
    struct polled_thread *thread = allocate(1, sizeof *thread);
    *thread = (struct polled_thread){where, THREAD_TIMER(tid), .looked_ns = monotonic_ns(),
                                     .looked_cycles = cycles_now(), .was_runnable = true};
    if (!is_new)
        thread_timer_read(&thread->timer, &thread->time);
    thread_timer_close(&thread->timer);
    thread->told = thread->time;
    pthread_mutex_lock(&poller->lock);
    begin_work(poller, thread, thread->looked_ns);
    pthread_mutex_unlock(&poller->lock);
    return thread;
}

/* The wait so far, at the moment when it was last known to go on. */
static void tell_wait(struct polled_thread *thread, uint64_t now)
{
    uint64_t cycles = thread->looked_cycles;
    add_look(thread, thread->last_where, now);
    vector_last(&thread->ledger.open)->cycles = cycles;
    ledger_settle_wait(&thread->ledger);
    thread->has_news = true;
}

static void check_idle(struct poller *poller, struct polled_thread *thread, bool reads_timer,
                       uint64_t now)
{
    struct thread_time time = {0};
    if (reads_timer) {
        thread->timed_ns = now;
        thread_timer_read(&thread->timer, &time);
        thread_timer_close(&thread->timer);
    }
    bool works = time.cpu_ns > thread->time.cpu_ns ||
                 atomic_load_explicit(thread->where, memory_order_relaxed) != thread->last_where;
    if (works || (reads_timer && now - thread->looked_ns > LONGEST_WAIT_NS))
        tell_wait(thread, now);
    if (works) {
        unlist(poller, thread);
        begin_work(poller, thread, now);
    }
}

void poller_check_idle(struct poller *poller)
{
    thread_list *idle = &poller->idle;
    pthread_mutex_lock(&poller->lock);
    uint64_t now = idle->count ? monotonic_ns() : 0;
    for (size_t left = MIN(idle->count, WORDS_PER_CHECK); left && idle->count; left--)
        check_idle(poller, idle->items[poller->next_word++ % idle->count], false, now);
    for (size_t left = TIMERS_PER_CHECK; left && idle->count; left--) {
        struct polled_thread *thread = idle->items[poller->next_timer++ % idle->count];
        if (now - thread->timed_ns >= IDLE_TIMER_NS)
            check_idle(poller, thread, true, now);
    }
    pthread_mutex_unlock(&poller->lock);
}

static void hand_over(struct polled_thread *thread, struct poll_news *news)
{
    look_list spare = news->looks;
    spare.count = 0;
    *news = (struct poll_news){thread->ledger.settled,
                               {thread->time.cpu_ns - thread->told.cpu_ns,
                                thread->time.queued_ns - thread->told.queued_ns},
                               thread->looked_cycles,
                               thread->paused_ns,
                               thread->interrupted_ns};
    thread->paused_ns = thread->interrupted_ns = 0;
    thread->ledger.settled = spare;
    thread->told = thread->time;
    thread->has_news = false;
}

bool poller_take(struct poller *poller, struct polled_thread *thread, struct poll_news *news)
{
    if (!thread->has_news)
        return false;
    pthread_mutex_lock(&poller->lock);
    hand_over(thread, news);
    pthread_mutex_unlock(&poller->lock);
    return true;
}

void poller_forget(struct poller *poller, struct polled_thread *thread, uint64_t end_cycles,
                   struct poll_news *news)
{
    pthread_mutex_lock(&poller->lock);
    unlist(poller, thread);
    pthread_mutex_unlock(&poller->lock);
    look_list *open = &thread->ledger.open;
    while (open->count && (int64_t)(vector_last(open)->cycles - end_cycles) > 0)
        open->count--;
    if (thread->is_idle)
        tell_wait(thread, monotonic_ns());
    else
        thread->time.cpu_ns += ledger_settle_end(&thread->ledger, thread->was_runnable);
    hand_over(thread, news);
    thread_timer_close(&thread->timer);
    ledger_free(&thread->ledger);
    free(thread);
}
