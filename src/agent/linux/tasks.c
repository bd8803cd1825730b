#include "agent/linux/tasks.h"

#include <linux/prctl.h>
#include <linux/sched.h>
#include <sys/syscall.h>

#include "agent/linux/confined.h"
#include "agent/linux/signals.h"
#include "agent/linux/untraced.h"

#pragma GCC visibility push(hidden)
extern const char agent_spawn[];
#pragma GCC visibility pop

/* The parent of a vfork holds its entry until the child execs. */
#define MOST_BIRTHS 2048
#define BORROWED_ARGUMENT 5
/* A parent stores its child's id at once, unless it is killed. These add up to a second. */
#define ID_NAP_NS 50000
#define MOST_ID_NAPS 20000

static struct birth births[MOST_BIRTHS];
static bool has_made_threads;

void stop_recording(void)
{
    remember_confinement();
    /* A standalone may have started again since its caller looked. */
    uint32_t generation = agent_settings.is_recording;
    if (!agent_settings.options.is_standalone || recorder_is_gone())
        atomic_compare_exchange_strong(&agent_settings.is_recording, &generation, 0);
}

void withdraw(enum untraced_cause cause)
{
    report_process(cause);
    stop_recording();
}

static struct birth *take_birth(uint32_t users)
{
    for (uint32_t i = 0;; i = (i + 1) % MOST_BIRTHS) {
        uint32_t none = 0;
        if (atomic_compare_exchange_strong(&births[i].users, &none, users))
            return &births[i];
        relax();
    }
}

static bool some_channel_is_due_back(const struct shared *shared)
{
    for (uint32_t number = 0; (number = channel_after(shared, number));)
        if (shared->channels[number].ended && !shared->channels[number].held)
            return true;
    return false;
}

/* 0 if they are all in use. */
static uint32_t wait_for_channel(struct shared *shared)
{
    uint64_t start = read_cycles();
    struct patience patience = {0};
    for (unsigned naps = 0; !recorder_is_gone(); naps++) {
        uint32_t number = channel_take(shared);
        if (number && naps)
            mark(MARK_PAUSE, read_cycles() - start);
        if (number || recorder_is_stalled(&patience) || !some_channel_is_due_back(shared))
            return number;
        wait_for_recorder();
    }
    return 0;
}

static struct channel *channel_for_child(uint64_t spawn_flags)
{
    struct shared *shared = shared_memory();
    const struct channel *parent = current_channel();
    if (parent == &agent_no_channel)
        return no_channel();
    uint32_t number = wait_for_channel(shared);
    /* Only the mark tells the recorder of the child. */
    if (!number || !refill_for_vital_mark()) {
        if (number)
            channel_give_back(shared, number);
        report_threads(recorder_is_stalled(&(struct patience){0}) ? UNTRACED_STALLED
                                                                  : UNTRACED_TOO_MANY_THREADS);
        return no_channel();
    }
    struct channel *channel = &shared->channels[number];
    channel_reset(channel);
    channel->held = true;
    channel->confinement = parent->confinement;
    channel->namespace = parent->namespace;
    channel->creator = parent->outer_tid ?: parent->namespace ? parent->creator : parent->tid;
    __builtin_memcpy(channel->name, parent->name, sizeof channel->name);
    mark(MARK_SPAWN, number | spawn_flags);
    return channel;
}

void before_spawn(struct syscall_frame *frame)
{
    if (!agent_settings.is_recording)
        return;
    uint64_t flags = frame->number == SYS_vfork ? CLONE_VM | CLONE_VFORK : 0, stack = 0;
    if (frame->number == SYS_clone) {
        flags = frame->arguments[0];
        stack = frame->arguments[1];
    } else if (frame->number == SYS_clone3) {
        const struct clone_args *arguments = (const struct clone_args *)frame->arguments[0];
        if (frame->arguments[1] < CLONE_ARGS_SIZE_VER0 || !is_readable((uint64_t)arguments) ||
            !is_readable((uint64_t)&arguments->exit_signal))
            return; /* it is going to fail */
        flags = arguments->flags;
        stack = arguments->stack;
    }
    bool is_process = !(flags & CLONE_THREAD);
    has_made_threads |= !is_process;
    struct channel *channel =
        channel_for_child((is_process ? SPAWN_PROCESS : 0) | (stack ? 0 : SPAWN_SAME_STACK));
    struct birth *birth = take_birth(flags & CLONE_VM ? 2 : 1);
    birth->channel = channel;
    birth->is_process = is_process;
    birth->stops_parent = flags & CLONE_VFORK;
    birth->after = frame->after;
    birth->borrowed_argument = frame->arguments[BORROWED_ARGUMENT];
    frame->arguments[BORROWED_ARGUMENT] = (uint64_t)birth;
    frame->go_to = (uint64_t)agent_spawn;
}

static void leave_channel(struct channel *channel)
{
    set_current_channel(no_channel());
    channel->ended = true;
}

/* The parent of a vfork sleeps, and can't say who its child is. */
static void introduce_child(const struct birth *birth)
{
    struct channel *channel = current_channel();
    if (channel == &agent_no_channel)
        return;
    /* A parent that it can't see is in another namespace, where it has another id. */
    bool may_have_moved = birth->is_process && kernel_call(SYS_getppid, 0) <= 0;
    long tid = may_have_moved ? 0 : kernel_call(SYS_gettid, 0);
    if (tid > 0)
        channel->tid = (int32_t)tid;
    channel->is_nameless = tid <= 0 && birth->stops_parent;
    for (unsigned naps = 0; !channel->tid && !birth->stops_parent && naps < MOST_ID_NAPS; naps++)
        nap((_Atomic uint32_t *)&channel->tid, 0, ID_NAP_NS);
    if (may_have_moved || (birth->is_process && channel->namespace))
        request(REQUEST_IDENTIFY, (const uint64_t[4]){0});
}

int32_t own_outer_tid(void)
{
    const struct channel *channel = current_channel();
    if (channel->namespace && !channel->outer_tid)
        request(REQUEST_IDENTIFY, (const uint64_t[4]){0});
    return channel->outer_tid;
}

void agent_on_spawned(struct syscall_frame *frame)
{
    struct birth *birth = (struct birth *)frame->arguments[BORROWED_ARGUMENT];
    struct channel *channel = birth->channel;
    long result = frame->number;
    frame->arguments[BORROWED_ARGUMENT] = birth->borrowed_argument;
    frame->go_to = birth->after;
    if (result == 0) {
        introduce_child(birth);
    } else {
        channel->tid = (int32_t)result;
        if (result < 0)
            channel->ended = true;
        channel->held = false;
    }
    if (result < 0)
        birth->users = 0;
    else
        birth->users--;
}

void note_own_name(void)
{
    kernel_call(SYS_prctl, PR_GET_NAME, (uint64_t)current_channel()->name, 0, 0, 0, 0);
}

void before_exit(bool whole_process)
{
    note_own_name();
    /* The recorder finds most threads by itself, but only while they live. */
    if (whole_process && has_made_threads && current_channel()->namespace)
        request(REQUEST_IDENTIFY, (const uint64_t[4]){true});
    own_outer_tid();
    mark(whole_process ? MARK_PROCESS_EXIT : MARK_THREAD_EXIT, 0);
    leave_channel(current_channel());
}
