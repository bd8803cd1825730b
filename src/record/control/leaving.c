#include "record/control/leaving.h"

#include "base/map.h"
#include "patch/resident.h"
#include "sys/clock.h"

/* A thread that is in the agent may be about to wrap a signal handler, or keeps its channel's
 * address. Both are harmless, so we don't wait for long. */
#define MOST_TRIES 3
#define NAP_US 500

struct departure {
    int pid;
    struct resident resident;
    bool is_idle;
    uint64_t paused_ns;
};

static struct error *hold_and_withdraw(void *context)
{
    struct departure *departure = context;
    tracee_list threads = {0};
    uint64_t start = monotonic_ns();
    struct error *err = held_stop(departure->pid, SIZE_MAX, &threads);
    departure->is_idle = true;
    /* Unless it has run another program meanwhile. */
    if (!err && resident_is_there(tracee_id(threads.items[0]), &departure->resident))
        err = resident_withdraw(&threads, &departure->resident, &departure->is_idle);
    held_release(&threads);
    departure->paused_ns += monotonic_ns() - start;
    return err;
}

static struct error *leave(int pid, uint64_t cookie, uint64_t *longest_pause_ns)
{
    struct departure departure = {.pid = pid};
    struct error *err = NULL;
    if (!resident_with_cookie(process_live_thread(pid), cookie, &departure.resident))
        return NULL;
    for (unsigned tries = 0; !err && !departure.is_idle && tries < MOST_TRIES; tries++) {
        usleep(tries ? NAP_US : 0);
        err = held_shielded(hold_and_withdraw, &departure);
    }
    *longest_pause_ns = MAX(*longest_pause_ns, departure.paused_ns);
    if (err && process_live_thread(pid))
        return error_hint(error_wrap(err, "process %d runs on with idle probes", pid),
                          "the next attach takes them out");
    error_free(err);
    return NULL;
}

struct error *leave_processes(int first, uint64_t cookie, const id_list *older,
                              uint64_t *longest_pause_ns)
{
    struct map done = {0};
    vector_each (pid, older)
        *map_insert(&done, *pid) = true;
    *map_insert(&done, first) = true;
    struct error *err = leave(first, cookie, longest_pause_ns);
    /* Until none that still had its probes has forked. Other programs' children don't count. */
    for (bool found_one = true; found_one;) {
        auto_vector id_list pids = {0};
        process_list_all(&pids);
        found_one = false;
        vector_each (pid, &pids) {
            struct resident resident;
            if ((*map_insert(&done, *pid))++ ||
                !resident_with_cookie(process_live_thread(*pid), cookie, &resident))
                continue;
            found_one = true;
            err = error_first(err, leave(*pid, cookie, longest_pause_ns));
        }
    }
    map_free(&done);
    return err;
}
