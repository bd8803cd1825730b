#include "record/control/catching_up.h"

#include <errno.h>

#include "patch/transaction.h"
#include "record/control/own_code.h"
#include "source/modules/selection.h"
#include "sys/clock.h"

/* Leaves the transaction without an agent if the process has none of ours. */
static struct error *open_on_process(struct supervisor *supervisor, struct transaction *transaction,
                                     int pid)
{
    int tid = process_live_thread(pid);
    struct resident *resident = &supervisor->last_resident;
    if (!(resident->agent && resident_is_there(tid, resident)) &&
        !resident_with_cookie(tid, supervisor->cookie, resident))
        *resident = (struct resident){0};
    return transaction_open(transaction, &supervisor->modules->table, tid, resident->agent);
}

static void add_where_mapped(struct transaction *transaction, struct module *module)
{
    code_mapping_list mappings = {0};
    process_code_mappings(transaction->tid, &mappings);
    vector_each (mapping, &mappings) {
        auto_close int fd = process_open_mapping(transaction->tid, mapping);
        struct stat identity;
        uint64_t bias;
        if (fstat(fd, &identity) == 0 && module_is_file(module, &identity) &&
            module_ends_in(module, mapping, &bias))
            transaction_add(transaction, &module->patch, bias, false);
    }
    code_mappings_free(&mappings);
}

static struct error *install_late(struct supervisor *supervisor, struct module *module, int pid)
{
    auto_transaction struct transaction transaction;
    struct error *err = open_on_process(supervisor, &transaction, pid);
    if (!err && transaction.agent)
        add_where_mapped(&transaction, module);
    if (err || !transaction.installations.count)
        return err;
    if ((err = module_check_traceable(module))) {
        own_code_withdraw_for(supervisor, transaction.tid, transaction.agent, module);
        return err;
    }
    err = transaction_apply_running(&transaction);
    err = err ? err : transaction_take_error(&transaction);
    supervisor->patching_ns += transaction.paused_ns;
    vector_each (installation, &transaction.installations)
        sources_place(supervisor->sources, (struct placement){transaction.tid, transaction.agent,
                                                              module, (*installation)->bias});
    if (!err)
        supervisor_note_installed(supervisor, module);
    return err;
}

static void install_next_late(struct supervisor *supervisor)
{
    uint64_t since_ns;
    struct module *module = late_modules_next(&supervisor->late, supervisor->modules, &since_ns);
    if (!module)
        return;
    auto_vector id_list pids = {0};
    drain_list_processes(supervisor->drain, &pids);
    vector_each (pid, &pids) {
        auto_error struct error *err = install_late(supervisor, module, *pid);
        if (err && err->number == EAGAIN) {
            late_modules_put_back(&supervisor->late, module, since_ns);
            return;
        }
        if (err && process_live_thread(*pid))
            notes_add_untraced(supervisor->modules->notes, take(err), "%s", module->path);
    }
    if (module->description.traced + module->description.entry_only)
        notes_add_untraced(supervisor->modules->notes, late_module_cause(), "the first %.2fs of %s",
                           (double)(monotonic_ns() - since_ns) / 1e9, module->path);
}

static struct error *match_table(struct supervisor *supervisor, int pid)
{
    auto_transaction struct transaction transaction;
    struct error *err = open_on_process(supervisor, &transaction, pid);
    vector_each (area, &transaction.areas)
        transaction_add_area(&transaction, area);
    err = err ? err : transaction_apply_running(&transaction);
    return err ? err : transaction_take_error(&transaction);
}

struct muted_function {
    struct module *module;
    uint32_t index;
};

/* False if it is to be tried again. */
static bool mute(struct supervisor *supervisor, const number_list *functions, const id_list *pids)
{
    struct modules *modules = supervisor->modules;
    auto_vector VECTOR(struct muted_function) added = {0};
    vector_each (number, functions) {
        vector_each (module, &modules->all) {
            uint32_t index = *number - (*module)->first_function;
            if (index >= (*module)->plan.functions.count ||
                module_patch_state(&(*module)->patch, index) == STATE_MUTED ||
                !modules_may_mute(modules, *number))
                continue;
            module_patch_set_muted(&(*module)->patch, index, true);
            vector_push(&added, (struct muted_function){*module, index});
        }
    }
    size_t failures = 0;
    bool is_done = true;
    vector_each (pid, pids) {
        auto_error struct error *err = match_table(supervisor, *pid);
        if (!err || !process_live_thread(*pid))
            continue;
        failures++;
        if (err->number == EAGAIN)
            is_done = false;
        else
            notes_add(modules->notes, "a process went over the budget: %s", err->message);
    }
    vector_each (function, &added)
        if (failures && failures == pids->count)
            module_patch_set_muted(&function->module->patch, function->index, false);
        else
            modules_set_muted(modules, function->module, function->index);
    return is_done;
}

void catch_up(struct supervisor *supervisor)
{
    /* A thread that is in an exec, or is being stepped, can't be held too. */
    if (supervisor->execs.count || supervisor->stepping.threads.count)
        return;
    install_next_late(supervisor);
    struct muting_choice *choice = drain_muting_choice(supervisor->drain);
    if (choice && choice->is_made && mute(supervisor, &choice->functions, &choice->processes))
        choice->is_made = false;
}
