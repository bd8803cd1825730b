#include "record/control/leaving.h"

#include "base/map.h"
#include "patch/resident.h"
#include "patch/transaction.h"

/* A thread that is in the agent keeps its channel's address. That is harmless, so we don't wait for
 * long. */
#define MOST_TRIES 3
#define NAP_US 500

struct departure {
    struct transaction transaction;
    struct resident resident;
    bool has_code_back, is_idle;
};

static struct error *withdraw_held(void *context, const tracee_list *threads)
{
    struct departure *departure = context;
    departure->is_idle = true;
    /* Unless it has run another program meanwhile. */
    if (!resident_is_there(tracee_id(threads->items[0]), &departure->resident))
        return NULL;
    /* What fails here is taken out as a stranger's would be. */
    if (!departure->has_code_back) {
        transaction_check(&departure->transaction, threads->items[0]);
        error_free(transaction_commit(&departure->transaction, threads));
    }
    departure->has_code_back = true;
    return resident_withdraw(threads, &departure->resident, &departure->is_idle);
}

struct error *leave_process(const struct patch_table *table, int pid, uint64_t cookie,
                            uint64_t *longest_pause_ns)
{
    struct departure departure = {0};
    struct transaction *transaction = &departure.transaction;
    int tid = process_live_thread(pid);
    if (!resident_with_cookie(tid, cookie, &departure.resident))
        return NULL;
    struct error *err = transaction_open(transaction, table, tid, departure.resident.agent);
    vector_each (area, &transaction->areas) {
        struct installation *installation = transaction_add_area(transaction, area);
        if (installation)
            installation->is_withdrawn = true;
    }
    err = err ? err : transaction_map(transaction, NULL, NULL);
    err = err ? err : transaction_prepare(transaction);
    for (unsigned tries = 0; !err && !departure.is_idle && tries < MOST_TRIES; tries++) {
        usleep(tries ? NAP_US : 0);
        err = transaction_hold(transaction, SIZE_MAX, withdraw_held, &departure);
    }
    *longest_pause_ns = MAX(*longest_pause_ns, transaction->paused_ns);
    transaction_close(transaction);
    if (err && process_live_thread(pid))
        return error_hint(error_wrap(err, "process %d runs on with idle probes", pid),
                          "the next attach takes them out");
    error_free(err);
    return NULL;
}

struct error *leave_processes(const struct patch_table *table, const id_list *joined,
                              uint64_t cookie, const id_list *older, uint64_t *longest_pause_ns)
{
    struct map done = {0};
    vector_each (pid, older)
        *map_insert(&done, *pid) = true;
    struct error *err = NULL;
    vector_each (pid, joined) {
        *map_insert(&done, *pid) = true;
        err = error_first(err, leave_process(table, *pid, cookie, longest_pause_ns));
    }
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
            err = error_first(err, leave_process(table, *pid, cookie, longest_pause_ns));
        }
    }
    map_free(&done);
    return err;
}
