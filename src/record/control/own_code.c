#include "record/control/own_code.h"

#include "patch/sleds.h"
#include "patch/transaction.h"
#include "record/control/yielding.h"
#include "source/modules/selection.h"

static const struct module *module_of(const struct supervisor *supervisor,
                                      const struct installation *installation)
{
    return supervisor->modules->all.items[installation->patch->number];
}

static struct error *unsafe_without(const struct module *module)
{
    return error_new("no process is safe to trace while %s is not", module->path);
}

/* NULL after a failure, when the agent helps itself. */
static const struct module *restore(struct supervisor *supervisor, int tid, uint64_t agent,
                                    uint64_t stubs)
{
    auto_transaction struct transaction transaction;
    struct installation *installation;
    auto_error struct error *err = transaction_open_on(&transaction, &supervisor->modules->table,
                                                       tid, agent, stubs, &installation);
    if (!installation)
        return NULL;
    installation->is_withdrawn = true;
    err = transaction_apply(&transaction, NULL);
    return err ? NULL : module_of(supervisor, installation);
}

void own_code_restore(struct supervisor *supervisor, int tid, uint64_t agent,
                      const uint64_t arguments[4])
{
    const struct module *module = restore(supervisor, tid, agent, arguments[2]);
    if (!module)
        return;
    /* Its sigaction would show the program our thunks. */
    if (module_watches_syscalls(module))
        yield_process(supervisor, tid, unsafe_without(module));
    notes_add_untraced(supervisor->modules->notes,
                       error_hint(error_new("the program made its code writable, or discarded it, "
                                            "and got its own bytes back"),
                                  "attach with -p once it is done with that"),
                       "the rest of %s", module->path);
}

void own_code_renew(struct supervisor *supervisor, int tid, uint64_t agent,
                    const uint64_t arguments[4])
{
    auto_transaction struct transaction transaction;
    struct installation *installation;
    auto_error struct error *err = transaction_open_on(&transaction, &supervisor->modules->table,
                                                       tid, agent, arguments[0], &installation);
    if (!installation)
        return;
    installation->remapped = (struct range){arguments[1], arguments[1] + arguments[2]};
    if ((err = transaction_apply(&transaction, NULL)) && !process_is_dying(tid))
        notes_add_untraced(supervisor->modules->notes,
                           error_new("the program mapped other code over it: %s", err->message),
                           "a part of %s", module_of(supervisor, installation)->path);
}

bool own_code_exchange_sleds(struct supervisor *supervisor, int tid, uint64_t agent,
                             const uint64_t arguments[4])
{
    const struct range range = {arguments[1], arguments[1] + arguments[2]};
    bool lends = arguments[3];
    auto_transaction struct transaction transaction;
    struct installation *installation;
    auto_error struct error *err = transaction_open_on(&transaction, &supervisor->modules->table,
                                                       tid, agent, arguments[0], &installation);
    if (!installation || (lends && !sleds_can_be_lent(installation, range)))
        return false;
    if (lends)
        installation->lent = range;
    else /* unless another thread has been lent some since this one asked */
        installation->takes_sleds_back = !installation->old.loans;
    err = transaction_apply(&transaction, NULL);
    if (err || installation->has_lost_sleds || (lends && transaction.held.count > 1)) {
        supervisor->memory->shared->dropped++;
        notes_add(supervisor->modules->notes, "calls in %s may be missing from %s",
                  module_of(supervisor, installation)->path,
                  lends ? "other threads, while the program patched its sleds"
                        : "sleds that the program left in a state that we don't know");
    }
    return !err;
}

/* The probes of blocks and counts use the thread register without asking whether it is still ours.
 */
void own_code_withdraw(struct supervisor *supervisor, int tid, uint64_t agent)
{
    auto_transaction struct transaction transaction;
    error_free(transaction_open(&transaction, &supervisor->modules->table, tid, agent));
    vector_each (area, &transaction.areas) {
        struct installation *installation = transaction_add_area(&transaction, area);
        const struct module_patch *patch = installation ? installation->patch : NULL;
        if (!patch || !stubs_need_thread_register(patch->plan, &patch->probes))
            continue;
        installation->is_withdrawn = module_of(supervisor, installation)->is_traced;
        for (size_t i = 0; !installation->is_withdrawn && i < patch->plan->functions.count; i++)
            installation->wants[i] = patch->probes.followed[i] ? STATE_MUTED : STATE_AS_BUILT;
    }
    auto_error struct error *err = transaction_apply(&transaction, NULL);
    if (!err)
        error_free(install_set_recording(transaction.held.items[0], agent, false));
}

void own_code_withdraw_for(struct supervisor *supervisor, int tid, uint64_t agent,
                           const struct module *module)
{
    char name[THREAD_NAME_SIZE] = "";
    process_thread_name(tid, name);
    own_code_withdraw(supervisor, tid, agent);
    notes_add_untraced(supervisor->modules->notes, unsafe_without(module), "the rest of %s", name);
}
