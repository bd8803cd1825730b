#include "tracy/switches.h"

#include "base/sort.h"

/* How far one thread's events may be behind another's in a trace. */
#define MOST_LAG_NS UINT64_C(1000000000)
/* So that each is sorted only a few times. */
#define RELEASE_EVERY_NS (MOST_LAG_NS / 4)
/* Bounds the memory, to 24 MB. */
#define MOST_WAITING (1U << 20)

static void leave_cpu(struct tracy_switches *switches, struct tracy_lane *lane, uint64_t ns,
                      enum tracy_thread_state state)
{
    struct tracy_cpu *cpu = &switches->cpus[lane->cpu - 1];
    lane->switch_ns = cpu->ns = MAX(ns, cpu->ns);
    tracy_send_switch(switches->wire, cpu->ns, lane->cpu - 1, lane->tid, 0, state);
    cpu->lane = NULL;
    lane->cpu = 0;
}

/* A thread that ended was not seen to leave, nor one whose record was lost. */
static void enter_cpu(struct tracy_switches *switches, struct tracy_lane *lane, uint8_t number,
                      uint64_t ns)
{
    struct tracy_cpu *cpu = &switches->cpus[number];
    if (lane->cpu)
        leave_cpu(switches, lane, ns, STATE_RUNNABLE);
    if (cpu->lane)
        leave_cpu(switches, cpu->lane, MIN(cpu->lane->last_ns, ns), STATE_SLEEPING);
    lane->switch_ns = cpu->ns = MAX(MAX(ns, cpu->ns), lane->switch_ns);
    tracy_send_switch(switches->wire, cpu->ns, number, 0, lane->tid, STATE_RUNNABLE);
    cpu->lane = lane;
    lane->cpu = number + 1;
}

static void send_switch(struct tracy_switches *switches, const struct tracy_moment *moment)
{
    struct tracy_lane *lane = moment->lane;
    if (moment->type == PAYLOAD_SCHEDULED) {
        enter_cpu(switches, lane, moment->cpu, moment->ns);
    } else {
        /* A thread is running when its recording starts. */
        if (!lane->has_switched)
            enter_cpu(switches, lane, moment->cpu, MIN(lane->first_ns, moment->ns));
        if (lane->cpu)
            leave_cpu(switches, lane, moment->ns,
                      moment->type == PAYLOAD_BLOCKED ? STATE_SLEEPING : STATE_RUNNABLE);
    }
    lane->has_switched = true;
}

/* Sends those before `ns`, and as many more as leave no more than `most_left`. */
static void release(struct tracy_switches *switches, struct tracy_waiting *waiting, uint64_t ns,
                    size_t most_left)
{
    vector_sort_by(&waiting->moments, ns);
    size_t left = 0;
    for (size_t i = 0, count = waiting->moments.count; i < count; i++) {
        struct tracy_moment moment = waiting->moments.items[i];
        if (moment.ns >= ns && count - i <= most_left) {
            waiting->moments.items[left++] = moment;
        } else if (moment.type == PAYLOAD_FRAME) {
            switches->frame_ns = MAX(switches->frame_ns, moment.ns);
            tracy_send_frame_mark(switches->wire, switches->frame_ns);
        } else {
            send_switch(switches, &moment);
        }
    }
    waiting->moments.count = left;
    waiting->earliest_ns = left ? waiting->moments.items[0].ns : 0;
}

static void add_waiting(struct tracy_switches *switches, struct tracy_waiting *waiting,
                        struct tracy_moment moment)
{
    if (waiting->moments.count == MOST_WAITING)
        release(switches, waiting, 0, MOST_WAITING / 2);
    waiting->earliest_ns =
        waiting->moments.count ? MIN(waiting->earliest_ns, moment.ns) : moment.ns;
    vector_push(&waiting->moments, moment);
}

void tracy_take_switch(struct tracy_switches *switches, struct tracy_lane *lane, uint64_t ns,
                       const struct payload *payload)
{
    /* Processors past the viewer's last share its rows. */
    add_waiting(switches, &switches->switches,
                (struct tracy_moment){.ns = ns,
                                      .type = payload->type,
                                      .cpu = payload->number % TRACY_MOST_CPUS,
                                      .lane = lane});
}

void tracy_take_frame(struct tracy_switches *switches, uint64_t ns)
{
    add_waiting(switches, &switches->frames, (struct tracy_moment){ns, .type = PAYLOAD_FRAME});
}

static void release_old(struct tracy_switches *switches, struct tracy_waiting *waiting, uint64_t ns)
{
    if (waiting->moments.count && waiting->earliest_ns + MOST_LAG_NS + RELEASE_EVERY_NS <= ns)
        release(switches, waiting, ns - MOST_LAG_NS, MOST_WAITING);
}

void tracy_switches_release(struct tracy_switches *switches, uint64_t ns, bool is_caught_up)
{
    release_old(switches, &switches->switches, ns);
    /* A live view follows the frames, so they don't wait for what has not been written. */
    if (is_caught_up)
        release(switches, &switches->frames, 0, 0);
    else
        release_old(switches, &switches->frames, ns);
}

void tracy_switches_finish(struct tracy_switches *switches)
{
    release(switches, &switches->switches, 0, 0);
    release(switches, &switches->frames, 0, 0);
    for (size_t i = 0; i < TRACY_MOST_CPUS; i++)
        if (switches->cpus[i].lane)
            leave_cpu(switches, switches->cpus[i].lane, switches->cpus[i].lane->last_ns,
                      STATE_DEAD);
}

void tracy_switches_free(struct tracy_switches *switches)
{
    vector_free(&switches->switches.moments);
    vector_free(&switches->frames.moments);
}
