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
#define LEAST_RING_BYTES (64 << 10)

struct processor {
    int number;
    int owner; /* the event that the ring belongs to */
    struct perf_event_mmap_page *ring;
};

typedef VECTOR(int) descriptor_list;

struct perf {
    VECTOR(struct processor) processors;
    bool is_detailed;
    size_t page_bytes, ring_bytes;
    atomic_size_t ring_count;
    int64_t clock_offset_ns;
    uint64_t read_format, most_descriptors;
    uint64_t tracepoint_ids[2];
    int tracepoints[2]; /* an event of each, or -1 */

    pthread_t warmer;
    bool is_warming;
    int warming_event;

    pthread_mutex_t lock; /* guards `events` */
    descriptor_list events;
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

static struct perf_event_attr switches_event(void)
{
    struct perf_event_attr event = event_of(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    event.context_switch = event.exclude_kernel = true;
    /* Nobody sleeps on a ring, and a wake-up costs the thread an interrupt. */
    event.watermark = true;
    event.wakeup_watermark = UINT32_MAX;
    return event;
}

/* The first event for a thread, on a machine that had none in the last second, makes the kernel
 * wait some 10 ms for all processors. */
static void *warm_up(void *argument)
{
    struct perf *perf = argument;
    struct perf_event_attr event = switches_event();
    event.disabled = true;
    perf->warming_event = open_event(&event, 0, -1);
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
            vector_push(&perf->processors, (struct processor){.number = number});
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

struct perf *perf_open(bool is_detailed)
{
    struct perf *perf = allocate(1, sizeof *perf);
    perf->warming_event = perf->tracepoints[0] = perf->tracepoints[1] = -1;
    perf->is_warming = pthread_create(&perf->warmer, NULL, warm_up, perf) == 0;
    pthread_mutex_init(&perf->lock, NULL);
    find_processors(perf);
    perf->clock_offset_ns = clock_offset_ns();
    perf->is_detailed = is_detailed;
    perf->page_bytes = sysconf(_SC_PAGESIZE);
    perf->most_descriptors = allow_descriptors();
    perf->read_format = READ_FORMAT_LOST;
    perf->ring_bytes = is_detailed ? DETAILED_RING_BYTES : SWITCHES_RING_BYTES;
    size_t total = is_detailed ? DETAILED_TOTAL_BYTES : SWITCHES_TOTAL_BYTES;
    while (perf->ring_bytes > LEAST_RING_BYTES && perf->ring_bytes * perf->processors.count > total)
        perf->ring_bytes /= 2;
    return perf;
}

static void unmap_rings(struct perf *perf)
{
    vector_each (processor, &perf->processors) {
        if (processor->ring)
            munmap(processor->ring, perf->page_bytes + perf->ring_bytes);
        processor->ring = NULL;
    }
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
    unmap_rings(perf);
    vector_each (event, &perf->events)
        close(*event);
    vector_free(&perf->events);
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
static struct error *map_rings(struct perf *perf)
{
    for (size_t i = 0; i < perf->processors.count;) {
        struct processor *processor = &perf->processors.items[i];
        void *ring = mmap(NULL, perf->page_bytes + perf->ring_bytes, PROT_READ | PROT_WRITE,
                          MAP_SHARED, processor->owner, 0);
        if (ring != MAP_FAILED) {
            processor->ring = ring;
            i++;
            continue;
        }
        struct error *err = error_from_errno("cannot map the kernel's buffers");
        unmap_rings(perf);
        if (perf->ring_bytes == perf->page_bytes)
            return error_hint(err, "raise kernel.perf_event_mlock_kb, or `ulimit -l`");
        error_free(err);
        perf->ring_bytes /= 2;
        i = 0;
    }
    perf->ring_count = perf->processors.count;
    return NULL;
}

/* Adds to `opened` an event for each processor. */
static struct error *follow_with(struct perf *perf, struct perf_event_attr event, int tid,
                                 descriptor_list *opened)
{
    vector_each (processor, &perf->processors) {
        int fd = open_counting_losses(perf, event, tid, processor->number);
        if (fd < 0)
            return explain_refusal(perf);
        vector_push(opened, fd);
        if (!perf->ring_count)
            processor->owner = fd;
        else if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, processor->owner))
            return explain_refusal(perf);
    }
    return perf->ring_count ? NULL : map_rings(perf);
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

struct error *perf_follow(struct perf *perf, enum perf_source source, int tid)
{
    if (source != PERF_SOURCE_SWITCHES && !perf->ring_count)
        return NULL; /* the thread was gone already */
    await_warmth(perf);
    auto_vector descriptor_list opened = {0};
    struct error *err = source == PERF_SOURCE_SWITCHES
                            ? follow_with(perf, switches_event(), tid, &opened)
                        : source == PERF_SOURCE_SAMPLES ? follow_samples(perf, tid, &opened)
                                                        : follow_system_calls(perf, tid, &opened);
    if (!err) {
        pthread_mutex_lock(&perf->lock);
        vector_append(&perf->events, opened.items, opened.count);
        pthread_mutex_unlock(&perf->lock);
        return NULL;
    }
    vector_each (event, &opened)
        close(*event);
    if (err->number == ESRCH || process_is_dying(tid))
        error_free(take(err));
    return err;
}

size_t perf_ring_count(const struct perf *perf)
{
    return perf->ring_count;
}

struct perf_ring perf_ring_look(const struct perf *perf, size_t index)
{
    const struct processor *processor = &perf->processors.items[index];
    return (struct perf_ring){.bytes = (const uint8_t *)processor->ring + perf->page_bytes,
                              .size = perf->ring_bytes,
                              .tail = processor->ring->data_tail,
                              .head =
                                  __atomic_load_n(&processor->ring->data_head, __ATOMIC_ACQUIRE),
                              .processor = processor->number};
}

void perf_ring_give_back(struct perf *perf, size_t index, uint64_t tail)
{
    __atomic_store_n(&perf->processors.items[index].ring->data_tail, tail, __ATOMIC_RELEASE);
}

uint64_t perf_lost(struct perf *perf)
{
    uint64_t lost = 0;
    pthread_mutex_lock(&perf->lock);
    vector_each (event, &perf->events) {
        struct {
            uint64_t count, lost;
        } reading;
        if (read(*event, &reading, sizeof reading) == sizeof reading)
            lost += reading.lost;
    }
    pthread_mutex_unlock(&perf->lock);
    return lost;
}

uint64_t perf_clock_ns(const struct perf *perf)
{
    struct timespec now;
    clock_gettime(RECORD_CLOCK, &now);
    return now.tv_sec * NS_IN_S + now.tv_nsec - perf->clock_offset_ns;
}
