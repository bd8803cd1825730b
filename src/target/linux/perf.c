/* Events are inherited, so that a new thread is covered from its first instruction. The kernel
 * allows a ring for such an event only if it is bound to one processor; so each thread that we
 * follow has one event for each processor and source. source/kernel/linux/records.c reads what they
 * write. */
#include "target/perf.h"

#include <errno.h>
#include <linux/io_uring.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

#include "target/linux/kernel_settings.h"
#include "target/linux/machine.h"
#include "target/linux/proc.h"
#include "target/process.h"

#define RECORD_CLOCK CLOCK_MONOTONIC_RAW
#define SPARE_DESCRIPTORS 64
#define NS_IN_S 1000000000
/* Since Linux 6.0, whose headers may be newer than ours. */
#define READ_FORMAT_LOST (1U << 4)

/* A ring holds some 50 ms of a thread that does nothing else. The rings of all
 * processors together stay within the totals, unless that would make them smaller than the least.
 */
#define SWITCHES_RING_BYTES (2 << 20)
#define SWITCHES_TOTAL_BYTES (4 << 20)
#define DETAILED_RING_BYTES (8 << 20)
#define DETAILED_TOTAL_BYTES (64 << 20)
#define STACKS_RING_BYTES (2 << 20)
#define STACKS_TOTAL_BYTES (16 << 20)
#define LEAST_RING_BYTES (64 << 10)
/* The kernel's default for what any user may lock, for each processor. */
#define USUAL_MLOCK_KB 516

/* The most holds some fifty frames. The least holds the C library's own. */
#define MOST_STACK_BYTES 8192
#define LEAST_STACK_BYTES 2048
#define STACKS_IN_RING 128
/* Beyond these, a process's threads are so many that samples come fast enough. */
#define MOST_DENSE_EVENTS 512

/* The cost of a sample is the median of the gaps that a few leave in a loop. */
#define TRIAL_PERIOD_NS 125000
#define TRIAL_SAMPLES 7
#define TRIAL_MOST_NS 3000000
#define TRIAL_RING_BYTES (32 << 10)
#define LEAST_GAP_NS 500
/* A real program has also lost what the interrupt pushed out of the caches. */
#define REAL_COST_PERCENT 150

typedef VECTOR(int) descriptor_list;

struct ring {
    int owner; /* the event that it belongs to */
    struct perf_event_mmap_page *head;
};

struct rings {
    struct ring *items; /* by processor */
    size_t bytes;       /* of each */
    atomic_size_t count;
    descriptor_list events;
};

struct perf {
    VECTOR(int) processors;
    bool is_detailed, copies_stacks;
    size_t page_bytes;
    struct rings sets[RING_SET_COUNT];
    uint32_t stack_bytes;
    uint64_t stack_cost_ns;
    int64_t clock_offset_ns;
    uint64_t read_format, most_descriptors;
    uint64_t tracepoint_ids[2];
    int tracepoints[2]; /* an event of each, or -1 */

    pthread_t warmer;
    bool is_warming;
    int warming_event;

    pthread_mutex_t lock; /* guards the lists of events, and these */
    descriptor_list dense_events;
    bool is_thinned_out;
    uint64_t dense_ns; /* that those had counted by then */
};

static int open_event(struct perf_event_attr *attributes, int tid, int processor)
{
    return syscall(SYS_perf_event_open, attributes, tid, processor, -1, PERF_FLAG_FD_CLOEXEC);
}

static struct perf_event_attr event_of(uint32_t type, uint64_t config)
{
    return (struct perf_event_attr){.size = sizeof(struct perf_event_attr),
                                    .type = type,
                                    .config = config,
                                    .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
                                    .sample_id_all = true,
                                    .inherit = true,
                                    .exclude_hv = true,
                                    .exclude_callchain_user = true,
                                    .use_clockid = true,
                                    .clockid = RECORD_CLOCK};
}

static struct perf_event_attr unprivileged_event(uint64_t config)
{
    struct perf_event_attr event = event_of(PERF_TYPE_SOFTWARE, config);
    event.exclude_kernel = true;
    /* Nobody sleeps on a ring, and a wake-up costs the thread an interrupt. */
    event.watermark = true;
    event.wakeup_watermark = UINT32_MAX;
    return event;
}

static struct perf_event_attr switches_event(void)
{
    struct perf_event_attr event = unprivileged_event(PERF_COUNT_SW_DUMMY);
    event.context_switch = true;
    return event;
}

static struct perf_event_attr stacks_event(const struct perf *perf, uint64_t period_ns)
{
    struct perf_event_attr event = unprivileged_event(PERF_COUNT_SW_CPU_CLOCK);
    event.sample_period = period_ns;
    event.sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    event.sample_regs_user = unwinding_registers;
    event.sample_stack_user = perf->stack_bytes;
    return event;
}

/* The kernel looks for the thread after it has checked our rights, and before its slow part. */
bool perf_is_allowed(void)
{
    struct perf_event_attr event = unprivileged_event(PERF_COUNT_SW_CPU_CLOCK);
    auto_close int fd = open_event(&event, INT32_MAX, -1);
    return fd >= 0 || errno == ESRCH;
}

static int by_value(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* An interrupt takes 1 us on some machines, and 35 under some hypervisors. */
static uint64_t measure_stack_cost(const struct perf *perf)
{
    struct perf_event_attr event = stacks_event(perf, TRIAL_PERIOD_NS);
    event.inherit = false;
    auto_close int fd = open_event(&event, 0, -1);
    if (fd < 0)
        return 0;
    /* One that we can't write to never fills up. */
    size_t size = perf->page_bytes + MAX(TRIAL_RING_BYTES, perf->page_bytes);
    void *ring = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED)
        return 0;
    uint64_t gaps[TRIAL_SAMPLES], last = perf_clock_ns(perf);
    size_t count = 0;
    for (uint64_t spent_ns = 0; count < TRIAL_SAMPLES && spent_ns < TRIAL_MOST_NS;) {
        uint64_t gap = perf_clock_ns(perf) - last;
        last += gap;
        spent_ns += MIN(gap, TRIAL_PERIOD_NS);
        /* A longer one is another thread's turn. */
        if (gap >= LEAST_GAP_NS && gap < TRIAL_PERIOD_NS)
            gaps[count++] = gap;
    }
    munmap(ring, size);
    qsort(gaps, count, sizeof *gaps, by_value);
    return count ? gaps[(count - 1) / 2] * REAL_COST_PERCENT / 100 : 0;
}

/* The first event for a thread, on a machine that had none in the last second, makes the kernel
 * wait some 10 ms for all processors. */
static void *warm_up(void *argument)
{
    struct perf *perf = argument;
    struct perf_event_attr event = switches_event();
    event.disabled = true;
    perf->warming_event = open_event(&event, 0, -1);
    if (perf->copies_stacks)
        perf->stack_cost_ns = measure_stack_cost(perf);
    return NULL;
}

static void await_warmth(struct perf *perf)
{
    if (perf->is_warming)
        pthread_join(perf->warmer, NULL);
    perf->is_warming = false;
}

/* The list is like "0-3,8". */
static void find_processors(struct perf *perf)
{
    auto_free char *online = read_small_file("/sys/devices/system/cpu/online", NULL);
    if (!online)
        online = string_format("0-%ld", sysconf(_SC_NPROCESSORS_CONF) - 1);
    for (char *rest = online, *range; (range = strsep(&rest, ","));) {
        long first = strtol(range, &range, 10);
        long last = *range == '-' ? strtol(range + 1, NULL, 10) : first;
        for (long number = first; number <= last; number++)
            vector_push(&perf->processors, number);
    }
}

/* A time namespace moves the clock that we read, and not the one of the records. */
static int64_t clock_offset_ns(void)
{
    static const char label[] = "monotonic";
    auto_free char *offsets = read_small_file("/proc/self/timens_offsets", NULL);
    char *at = offsets ? strstr(offsets, label) : NULL;
    if (!at)
        return 0;
    int64_t seconds = strtoll(at + strlen(label), &at, 10);
    return seconds * NS_IN_S + strtoll(at, NULL, 10);
}

/* Raises our limit, and gives how much of it events may take. The rest is for patching. */
static uint64_t allow_descriptors(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        limit.rlim_cur = limit.rlim_max;
    return limit.rlim_cur - MIN(limit.rlim_cur / 2, SPARE_DESCRIPTORS);
}

/* What an ordinary user may lock for rings, less their first pages. */
static uint64_t lockable_bytes(const struct perf *perf)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    uint64_t each = kernel_setting("kernel/perf_event_mlock_kb", USUAL_MLOCK_KB) * 1024;
    each -= MIN(each, RING_SET_COUNT * perf->page_bytes);
    return each * perf->processors.count + MIN(limit.rlim_cur, DETAILED_TOTAL_BYTES);
}

static struct rings rings_within(const struct perf *perf, size_t each, size_t total)
{
    while (each > LEAST_RING_BYTES && each * perf->processors.count > total)
        each /= 2;
    return (struct rings){allocate(perf->processors.count, sizeof(struct ring)), .bytes = each};
}

struct perf *perf_open(bool is_detailed, bool copies_stacks)
{
    struct perf *perf = allocate(1, sizeof *perf);
    perf->warming_event = perf->tracepoints[0] = perf->tracepoints[1] = -1;
    pthread_mutex_init(&perf->lock, NULL);
    find_processors(perf);
    perf->clock_offset_ns = clock_offset_ns();
    perf->is_detailed = is_detailed;
    perf->copies_stacks = copies_stacks;
    perf->page_bytes = sysconf(_SC_PAGESIZE);
    perf->most_descriptors = allow_descriptors();
    perf->read_format = READ_FORMAT_LOST;
    size_t share = lockable_bytes(perf) / (1 + copies_stacks);
    perf->sets[RINGS_OF_KERNEL] =
        is_detailed ? rings_within(perf, DETAILED_RING_BYTES, DETAILED_TOTAL_BYTES)
                    : rings_within(perf, SWITCHES_RING_BYTES, MIN(SWITCHES_TOTAL_BYTES, share));
    perf->sets[RINGS_OF_STACKS] =
        rings_within(perf, STACKS_RING_BYTES, MIN(STACKS_TOTAL_BYTES, share));
    perf->stack_bytes =
        MIN(MAX(perf->sets[RINGS_OF_STACKS].bytes / STACKS_IN_RING, LEAST_STACK_BYTES),
            MOST_STACK_BYTES);
    perf->is_warming = pthread_create(&perf->warmer, NULL, warm_up, perf) == 0;
    if (!perf->is_warming)
        warm_up(perf);
    return perf;
}

static void unmap_rings(const struct perf *perf, struct rings *rings)
{
    for (size_t i = 0; i < perf->processors.count; i++)
        if (rings->items[i].head)
            munmap(take(rings->items[i].head), perf->page_bytes + rings->bytes);
}

static void close_events(descriptor_list *events)
{
    vector_each (event, events)
        close(*event);
    vector_free(events);
}

/* Closing the last event of a tracepoint takes 50 ms. The files of an io_uring are closed by a
 * worker of the kernel, so there nobody waits for that. */
static int hand_over_tracepoints(const struct perf *perf)
{
    if (perf->tracepoints[0] < 0)
        return -1;
    int keeper = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){0});
    if (keeper >= 0)
        syscall(SYS_io_uring_register, keeper, IORING_REGISTER_FILES, perf->tracepoints,
                COUNT_OF(perf->tracepoints));
    return keeper;
}

void perf_close(struct perf *perf)
{
    await_warmth(perf);
    close_indirect(&perf->warming_event);
    auto_close int keeper = hand_over_tracepoints(perf);
    close_events(&perf->dense_events);
    for (struct rings *rings = perf->sets; rings < perf->sets + RING_SET_COUNT; rings++) {
        unmap_rings(perf, rings);
        close_events(&rings->events);
        free(rings->items);
    }
    vector_free(&perf->processors);
    pthread_mutex_destroy(&perf->lock);
    free(perf);
}

static int open_counting_losses(struct perf *perf, struct perf_event_attr event, int tid,
                                int processor)
{
    event.read_format = perf->read_format;
    int fd = open_event(&event, tid, processor);
    if (fd < 0 && errno == EINVAL && event.read_format) {
        event.read_format = perf->read_format = 0;
        fd = open_event(&event, tid, processor);
    }
    if (fd < 0 || (uint64_t)fd < perf->most_descriptors)
        return fd;
    close(fd);
    errno = EMFILE;
    return -1;
}

static struct error *explain_refusal(const struct perf *perf)
{
    int number = errno;
    struct error *err = error_from_errno("perf events are refused");
    long paranoia = kernel_setting("kernel/perf_event_paranoid", -1);
    long most = perf->is_detailed ? 1 : 2;
    if (number == EACCES && paranoia > most)
        return error_hint(err,
                          "run with sudo, or set kernel.perf_event_paranoid to %ld (it is %ld)",
                          most, paranoia);
    if (number == EMFILE)
        return error_hint(err, "raise the limit on open files, `ulimit -n`");
    if (number == EACCES || number == EPERM)
        return error_hint(err, "a seccomp filter or security module forbids them; in a container, "
                               "allow them with --cap-add=PERFMON");
    return error_hint(err, "the kernel needs CONFIG_PERF_EVENTS, and no filter against them");
}

/* An ordinary user may lock only so much memory, so the rings shrink until they all fit. */
static struct error *map_rings(const struct perf *perf, struct rings *rings)
{
    for (size_t i = 0; i < perf->processors.count;) {
        void *head = mmap(NULL, perf->page_bytes + rings->bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                          rings->items[i].owner, 0);
        if (head != MAP_FAILED) {
            rings->items[i++].head = head;
            continue;
        }
        struct error *err = error_from_errno("cannot map the kernel's buffers");
        unmap_rings(perf, rings);
        if (rings->bytes <=
            (rings == &perf->sets[RINGS_OF_STACKS] ? LEAST_RING_BYTES : perf->page_bytes))
            return error_hint(err, "raise kernel.perf_event_mlock_kb, or `ulimit -l`");
        error_free(err);
        rings->bytes /= 2;
        i = 0;
    }
    rings->count = perf->processors.count;
    return NULL;
}

/* Adds to `opened` an event for each processor. */
static struct error *follow_with(struct perf *perf, struct perf_event_attr event, int tid,
                                 descriptor_list *opened)
{
    struct rings *rings = &perf->sets[event.sample_stack_user ? RINGS_OF_STACKS : RINGS_OF_KERNEL];
    for (size_t i = 0; i < perf->processors.count; i++) {
        int fd = open_counting_losses(perf, event, tid, perf->processors.items[i]);
        if (fd < 0)
            return explain_refusal(perf);
        vector_push(opened, fd);
        if (!rings->count)
            rings->items[i].owner = fd;
        else if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, rings->items[i].owner))
            return explain_refusal(perf);
    }
    return rings->count ? NULL : map_rings(perf, rings);
}

static struct error *follow_samples(struct perf *perf, int tid, descriptor_list *opened)
{
    struct perf_event_attr event = event_of(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
    event.sample_period = PERF_SAMPLE_PERIOD_NS;
    event.sample_type |= PERF_SAMPLE_CALLCHAIN;
    event.exclude_user = true;
    return follow_with(perf, event, tid, opened);
}

/* An exit's record stops before the stack, a sample's after it, and an entry's goes on. That tells
 * them apart at no cost. */
static struct error *follow_system_calls(struct perf *perf, int tid, descriptor_list *opened)
{
    uint64_t *ids = perf->tracepoint_ids;
    struct error *err = ids[0] ? NULL : kernel_tracepoint("raw_syscalls/sys_enter", &ids[0]);
    if (!err && !ids[1])
        err = kernel_tracepoint("raw_syscalls/sys_exit", &ids[1]);
    struct perf_event_attr entry = event_of(PERF_TYPE_TRACEPOINT, ids[0]);
    struct perf_event_attr exit = event_of(PERF_TYPE_TRACEPOINT, ids[1]);
    entry.sample_period = exit.sample_period = 1;
    entry.sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW | PERF_SAMPLE_REGS_USER;
    entry.exclude_callchain_kernel = true;
    entry.sample_regs_user = 1ULL << own_call_register;
    /* In this order, a thread that is running has no entry without its exit. */
    if (!err)
        err = follow_with(perf, exit, tid, opened);
    if (!err)
        err = follow_with(perf, entry, tid, opened);
    if (!err && opened->count) {
        perf->tracepoints[0] = opened->items[0];
        perf->tracepoints[1] = *vector_last(opened);
    }
    return err;
}

/* Keeps the events, unless there is an error. With the lock. */
static struct error *settle(struct error *err, int tid, descriptor_list *opened,
                            descriptor_list *kept)
{
    if (!err) {
        vector_append(kept, opened->items, opened->count);
        return NULL;
    }
    close_events(opened);
    if (err->number == ESRCH || process_is_dying(tid))
        error_free(take(err));
    return err;
}

struct error *perf_follow(struct perf *perf, enum perf_source source, int tid)
{
    struct rings *rings = &perf->sets[RINGS_OF_KERNEL];
    if (source != PERF_SOURCE_SWITCHES && !rings->count)
        return NULL; /* the thread was gone already */
    await_warmth(perf);
    auto_vector descriptor_list opened = {0};
    struct error *err = source == PERF_SOURCE_SWITCHES
                            ? follow_with(perf, switches_event(), tid, &opened)
                        : source == PERF_SOURCE_SAMPLES ? follow_samples(perf, tid, &opened)
                                                        : follow_system_calls(perf, tid, &opened);
    pthread_mutex_lock(&perf->lock);
    err = settle(err, tid, &opened, &rings->events);
    pthread_mutex_unlock(&perf->lock);
    return err;
}

uint64_t perf_stack_cost_ns(struct perf *perf)
{
    await_warmth(perf);
    return perf->stack_cost_ns;
}

/* A new period would not reach the events that threads have inherited, but being enabled or closed
 * does. So each period has events of its own. */
struct error *perf_follow_stacks(struct perf *perf, int tid, struct stack_periods periods)
{
    auto_vector descriptor_list sparse = {0}, dense = {0};
    /* The kernel would throttle more. */
    uint64_t least_ns =
        2 * NS_IN_S / MAX(kernel_setting("kernel/perf_event_max_sample_rate", NS_IN_S), 1);
    await_warmth(perf);
    pthread_mutex_lock(&perf->lock);
    struct perf_event_attr event = stacks_event(perf, MAX(periods.sparse_ns, least_ns));
    event.disabled = !perf->is_thinned_out && perf->dense_events.count < MOST_DENSE_EVENTS;
    struct error *err = follow_with(perf, event, tid, &sparse);
    err = settle(err, tid, &sparse, &perf->sets[RINGS_OF_STACKS].events);
    if (sparse.count && event.disabled) {
        err = follow_with(perf, stacks_event(perf, MAX(periods.dense_ns, least_ns)), tid, &dense);
        err = settle(err, tid, &dense, &perf->dense_events);
    }
    pthread_mutex_unlock(&perf->lock);
    return err;
}

/* An event's reading is its count, and perhaps its lost records. */
static uint64_t add_up(const descriptor_list *events, size_t field)
{
    uint64_t sum = 0;
    vector_each (event, events) {
        uint64_t reading[2] = {0};
        if (read(*event, reading, sizeof reading) > 0)
            sum += reading[field];
    }
    return sum;
}

uint64_t perf_sampled_ns(struct perf *perf)
{
    pthread_mutex_lock(&perf->lock);
    uint64_t ns = perf->dense_ns + add_up(&perf->dense_events, 0) +
                  add_up(&perf->sets[RINGS_OF_STACKS].events, 0);
    pthread_mutex_unlock(&perf->lock);
    return ns;
}

void perf_thin_out(struct perf *perf)
{
    pthread_mutex_lock(&perf->lock);
    perf->is_thinned_out = true;
    vector_each (event, &perf->dense_events)
        ioctl(*event, PERF_EVENT_IOC_DISABLE, 0);
    vector_each (event, &perf->sets[RINGS_OF_STACKS].events)
        ioctl(*event, PERF_EVENT_IOC_ENABLE, 0);
    perf->dense_ns = add_up(&perf->dense_events, 0);
    close_events(&perf->dense_events);
    pthread_mutex_unlock(&perf->lock);
}

size_t perf_ring_count(const struct perf *perf, enum ring_set set)
{
    return perf->sets[set].count;
}

struct perf_ring perf_ring_look(const struct perf *perf, enum ring_set set, size_t index)
{
    const struct perf_event_mmap_page *head = perf->sets[set].items[index].head;
    return (struct perf_ring){.bytes = (const uint8_t *)head + perf->page_bytes,
                              .size = perf->sets[set].bytes,
                              .tail = head->data_tail,
                              .head = __atomic_load_n(&head->data_head, __ATOMIC_ACQUIRE),
                              .processor = perf->processors.items[index],
                              .holds_stacks = set == RINGS_OF_STACKS};
}

void perf_ring_give_back(struct perf *perf, enum ring_set set, size_t index, uint64_t tail)
{
    __atomic_store_n(&perf->sets[set].items[index].head->data_tail, tail, __ATOMIC_RELEASE);
}

uint64_t perf_lost(struct perf *perf)
{
    pthread_mutex_lock(&perf->lock);
    uint64_t lost = add_up(&perf->sets[RINGS_OF_KERNEL].events, 1);
    pthread_mutex_unlock(&perf->lock);
    return lost;
}

uint64_t perf_clock_ns(const struct perf *perf)
{
    struct timespec now;
    clock_gettime(RECORD_CLOCK, &now);
    return now.tv_sec * NS_IN_S + now.tv_nsec - perf->clock_offset_ns;
}
