#include "record/control/yielding.h"

#include "patch/eviction.h"
#include "patch/transaction.h"
#include "record/control/leaving.h"
#include "source/modules/selection.h"

#define MOST_TRIES 500
#define NAP_US 2000

/* The asker comes first. */
static struct error *hold_all(int tid, tracee_list *threads)
{
    struct tracee *asker = NULL;
    struct error *err = tracee_stop(tid, &asker);
    vector_push(threads, asker);
    return err ? err : tracee_stop_others(asker, threads);
}

/* Gives `*module` unless the stubs have no doors anyway. With no `claimed` range, it gets its own
 * code back. */
static struct error *close_doors(struct supervisor *supervisor, int tid, uint64_t agent,
                                 uint64_t stubs, struct range claimed, struct module **module)
{
    auto_transaction struct transaction transaction;
    struct installation *installation;
    struct error *err = transaction_open_on(&transaction, &supervisor->modules->table, tid, agent,
                                            stubs, &installation);
    if (!installation)
        return err;
    *module = supervisor->modules->all.items[installation->patch->number];
    installation->claimed = claimed;
    installation->is_withdrawn = !claimed.end;
    err = transaction_apply(&transaction, NULL);
    sources_place(supervisor->sources, (struct placement){tid, agent, *module, installation->bias});
    return err;
}

bool yield_process(struct supervisor *supervisor, int tid, struct error *why)
{
    char name[THREAD_NAME_SIZE] = "a process";
    process_thread_name(tid, name);
    notes_add_untraced(supervisor->modules->notes, why, "the rest of %s", name);
    auto_error struct error *err = leave_process(
        &supervisor->modules->table, process_of_thread(tid), supervisor->cookie, &(uint64_t){0});
    return !err;
}

static struct error *evict_now(int tid, uint64_t agent, uint64_t stubs)
{
    tracee_list threads = {0};
    struct error *err = hold_all(tid, &threads);
    err = err ? err : evict_stubs(&threads, agent, stubs);
    held_release(&threads);
    return err;
}

void yield_stubs(struct supervisor *supervisor, int tid, uint64_t agent,
                 const uint64_t arguments[4])
{
    uint64_t stubs = arguments[0];
    struct range claimed = {arguments[1], arguments[1] + arguments[2]};
    struct module *module = NULL;
    auto_error struct error *err = close_doors(supervisor, tid, agent, stubs, claimed, &module);
    if (err && module && !process_is_dying(tid)) {
        struct error *why = error_wrap(take(err), "the program took the place of its stubs");
        if (module_watches_syscalls(module)) {
            yield_process(supervisor, tid, why);
        } else {
            notes_add_untraced(supervisor->modules->notes, why, "the rest of %s", module->path);
            err = close_doors(supervisor, tid, agent, stubs, (struct range){0}, &module);
        }
    }
    error_free(evict_now(tid, agent, stubs));
}

bool yield_everything(struct supervisor *supervisor, int tid, uint64_t agent,
                      const uint64_t arguments[4])
{
    uint64_t most = arguments[0], freed = arguments[1], used = process_mapped_bytes(tid);
    if (freed && (used <= most || used - MIN(used, freed) > most))
        return false;
    struct error *why =
        freed ? error_hint(error_new("it needed all of a hard limit on address space"),
                           "raise that by %d MiB, or run fluoro with sudo", (int)(freed >> 20) + 1)
              : error_new("it mapped its own memory over ours");
    bool is_deserted = false, is_left = yield_process(supervisor, tid, why);
    for (unsigned tries = 0; is_left && !is_deserted && tries < MOST_TRIES; tries++) {
        tracee_list threads = {0};
        usleep(tries ? NAP_US : 0);
        auto_error struct error *err = hold_all(tid, &threads);
        is_deserted = !err && agent_is_deserted(&threads, agent);
        is_left = !err;
        held_release(&threads);
    }
    return is_deserted;
}
