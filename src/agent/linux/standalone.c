#include "agent/linux/standalone.h"

#include <linux/prctl.h>
#include <linux/rseq.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#pragma GCC visibility push(hidden)
extern const char agent_standalone_record_restart[], agent_standalone_record_committed[];
extern const char agent_standalone_mark_restart[], agent_standalone_mark_committed[];
extern const char agent_standalone_data_restart[], agent_standalone_data_committed[];
extern const char agent_standalone_record_abort[], agent_standalone_mark_abort[],
    agent_standalone_data_abort[];
#pragma GCC visibility pop

struct standalone_thread {
    uint64_t minus_epoch; /* less one, so that a new thread's zero matches no epoch */
    struct channel *channel;
    uint64_t epoch;       /* in which it took the channel */
    uint64_t no_sequence; /* takes the routines' store where there is no struct rseq */
};

struct standalone {
    int64_t thread_at, sequence_at; /* from the thread pointer */
    int64_t restart_area_at;        /* the same, or 0 */
    _Atomic uint64_t epochs;
    struct rseq_cs sequences[3];
};

struct standalone agent_standalone;

/* It changes whenever threads must leave their channels: at a start, at a stop, and in the child of
 * a fork, where the kernel zeroes this page. */
_Alignas(PAGE_BYTES) _Atomic uint64_t agent_epoch[PAGE_BYTES / sizeof(uint64_t)];

_Static_assert(sizeof(struct standalone_thread) <= sizeof(struct standalone_storage), "it fits");
_Static_assert(offsetof(struct standalone_thread, channel) == THREAD_CHANNEL &&
                   offsetof(struct standalone, sequence_at) == STANDALONE_SEQUENCE_AT &&
                   offsetof(struct standalone, sequences) == STANDALONE_SEQUENCES &&
                   sizeof(struct rseq_cs) == STANDALONE_SEQUENCE_SIZE,
               "the assembly relies on it");

static struct standalone_thread *this_thread(void)
{
    return (struct standalone_thread *)(thread_pointer() + agent_standalone.thread_at);
}

struct channel *standalone_channel(void)
{
    struct channel *channel = this_thread()->channel;
    return channel ? channel : &agent_no_channel;
}

static void describe(struct rseq_cs *sequence, const char *start, const char *end,
                     const char *abort)
{
    sequence->start_ip = (uint64_t)start;
    sequence->post_commit_offset = end - start;
    sequence->abort_ip = (uint64_t)abort;
}

void agent_join(void *shared, struct standalone_storage *storage, void *restart_area,
                struct services *services)
{
    struct standalone *standalone = &agent_standalone;
    agent_settings.options.shared = (uint64_t)shared;
    agent_settings.options.is_standalone = true;
    standalone->thread_at = (int64_t)((uint64_t)storage - thread_pointer());
    standalone->sequence_at =
        standalone->thread_at + (int64_t)offsetof(struct standalone_thread, no_sequence);
    if (restart_area) {
        standalone->restart_area_at = (int64_t)((uint64_t)restart_area - thread_pointer());
        standalone->sequence_at =
            standalone->restart_area_at + (int64_t)offsetof(struct rseq, rseq_cs);
    }
    describe(&standalone->sequences[0], agent_standalone_record_restart,
             agent_standalone_record_committed, agent_standalone_record_abort);
    describe(&standalone->sequences[1], agent_standalone_mark_restart,
             agent_standalone_mark_committed, agent_standalone_mark_abort);
    describe(&standalone->sequences[2], agent_standalone_data_restart,
             agent_standalone_data_committed, agent_standalone_data_abort);
    /* clang would keep a list of nothing but constants as data, which nothing relocates. */
    uint64_t epoch_page = (uint64_t)agent_epoch;
    kernel_call(SYS_madvise, epoch_page, PAGE_BYTES, MADV_WIPEONFORK, 0, 0, 0);
    services_fill(services);
}

void standalone_set_recording(bool is_recording)
{
    agent_settings.is_recording = is_recording ? shared_memory()->generation : 0;
    agent_epoch[0] = ++agent_standalone.epochs;
    if (is_recording)
        sample_first_costs();
}

static uint64_t current_epoch(void)
{
    uint64_t wiped = 0;
    if (!agent_epoch[0])
        atomic_compare_exchange_strong(agent_epoch, &wiped, ++agent_standalone.epochs);
    return agent_epoch[0];
}

static bool enrol(struct standalone_thread *thread)
{
    struct shared *shared = shared_memory();
    int32_t tid = (int32_t)kernel_call(SYS_gettid, 0, 0, 0, 0, 0, 0);
    /* After a fork, the old channel is the parent's. */
    if (thread->channel && thread->channel->tid == tid)
        thread->channel->ended = true;
    uint32_t number = channel_take(shared);
    if (!number) {
        thread->channel = NULL;
        shared->dropped++;
        return false;
    }
    struct channel *channel = thread->channel = &shared->channels[number];
    channel_reset(channel);
    channel->tid = tid;
    channel->pid = (int32_t)kernel_call(SYS_getpid, 0, 0, 0, 0, 0, 0);
    channel->born_cycles = read_cycles();
    kernel_call(SYS_prctl, PR_GET_NAME, (uint64_t)channel->name, 0, 0, 0, 0);
    shared->newcomers[number / 64] |= 1ULL << number % 64;
    return true;
}

static bool is_restartable(void)
{
    const struct rseq *area = (const void *)(thread_pointer() + agent_standalone.restart_area_at);
    return agent_standalone.restart_area_at && (int32_t)area->cpu_id >= 0;
}

void standalone_record_slowly(uint64_t value, uint32_t site, uint32_t rest)
{
    uint64_t mask = block_signals();
    struct standalone_thread *thread = this_thread();
    uint64_t epoch = current_epoch();
    if (recorder_is_gone()) {
        stop_recording();
    } else if (thread->epoch == epoch || enrol(thread)) {
        thread->epoch = epoch;
        thread->minus_epoch = ~epoch;
        bool is_data = (uint8_t)site == MARK_SITE(MARK_BLOB_DATA, 0);
        if (agent_refill())
            is_data ? agent_record_data(value, site, rest) : agent_record_value(value, site);
        /* Every event of such a thread comes this way. */
        if (!is_restartable())
            thread->minus_epoch = 0;
    }
    restore_signals(mask);
}
