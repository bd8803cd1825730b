#include "record/control/hooks.h"

#include <errno.h>
#include <inttypes.h>

#include "patch/transaction.h"
#include "source/modules/selection.h"
#include "target/process.h"

/* What one question changes. */
struct hooking {
    struct modules *modules;
    const struct question *question;
    struct transaction transaction;
    bool turns_on;
    uint64_t count;
};

static struct error *find_module(struct hooking *hooking, const struct code_mapping *mapping,
                                 struct module **module)
{
    auto_close int fd = process_open_mapping(hooking->transaction.tid, mapping);
    struct error *err =
        modules_get(hooking->modules, hooking->transaction.tid, fd, mapping->is_program, module);
    if (err)
        return error_wrap(err, "%s", mapping->path);
    if ((*module)->image.untraceable)
        return error_numbered(ENOTSUP, "%s: %s", mapping->path, (*module)->image.untraceable);
    if (!(*module)->is_traced)
        return error_hint(
            error_numbered(ENOTSUP, "`fluoro record` is leaving %s alone", basename(mapping->path)),
            "name it with -m");
    if ((*module)->plan.totals.omits_exits)
        return error_hint(error_numbered(ENOTSUP, "`fluoro record` only counts the calls in %s",
                                         basename(mapping->path)),
                          "link the program itself with libfluoro, or record without --clock none");
    return NULL;
}

static struct installation *place(struct hooking *hooking, struct module *module,
                                  const struct code_mapping *mapping)
{
    uint64_t bias = 0;
    bool is_code = module_bias_in(module, mapping, &bias);
    struct installation *installation =
        transaction_add(&hooking->transaction, &module->patch, bias, false);
    if (!is_code && !installation->error)
        installation->error =
            error_numbered(EINVAL, "%s has no code there", basename(module->path));
    return installation;
}

/* False if it is as it should be already. */
static bool toggle_hook(struct hooking *hooking, struct installation *installation,
                        uint32_t function)
{
    if ((installation->wants[function] == STATE_HOOKED) == hooking->turns_on)
        return false;
    installation->wants[function] =
        hooking->turns_on ? STATE_HOOKED : module_patch_state(installation->patch, function);
    hooking->count++;
    return true;
}

static struct error *choose_at(struct hooking *hooking, const code_mapping_list *mappings)
{
    uint64_t address = hooking->question->address;
    const struct code_mapping *mapping = NULL;
    vector_each (candidate, mappings)
        if (address >= candidate->start && address < candidate->end)
            mapping = candidate;
    if (!mapping)
        return error_numbered(EINVAL, "it is not in the code of the program or of a library "
                                      "(generated code and the vDSO have no file)");
    struct module *module;
    uint32_t function;
    struct error *err = find_module(hooking, mapping, &module);
    if (err)
        return err;
    struct installation *installation = place(hooking, module, mapping);
    err = take(installation->error);
    err = err ? err : module_function_at(module, address - installation->bias, &function);
    if (err || toggle_hook(hooking, installation, function))
        return err;
    return hooking->turns_on ? error_numbered(EEXIST, "it is hooked already")
                             : error_numbered(ENOENT, "it is not hooked");
}

/* Functions that are as they should be already, or can't be patched, are passed over. `passed`
 * keeps the reason for the last. */
static struct error *choose_in(struct hooking *hooking, const struct code_mapping *mapping,
                               struct filter *filter, struct error **passed)
{
    struct module *module;
    struct error *err = find_module(hooking, mapping, &module);
    if (err) {
        error_free(*passed);
        *passed = err;
        return NULL;
    }
    vector_each (earlier, &hooking->transaction.installations)
        if ((*earlier)->patch == &module->patch)
            return NULL;
    auto_free bool *matches = allocate(module->plan.functions.count, sizeof *matches);
    pthread_mutex_lock(&module->names_lock);
    module_match(module, filter, NULL, filter_wants_function, matches);
    pthread_mutex_unlock(&module->names_lock);
    if (!memchr(matches, true, module->plan.functions.count))
        return NULL;
    struct installation *installation = place(hooking, module, mapping);
    err = take(installation->error);
    for (uint32_t i = 0, function; !err && i < module->plan.functions.count; i++) {
        struct error *refusal =
            matches[i] ? module_function_at(module, module_address_of(module, i), &function) : NULL;
        if (refusal) {
            error_free(*passed);
            *passed = refusal;
        } else if (matches[i]) {
            toggle_hook(hooking, installation, i);
        }
    }
    return err;
}

static struct error *choose_matching(struct hooking *hooking, const code_mapping_list *mappings)
{
    const struct question *question = hooking->question;
    struct filter filter = {0};
    if (*question->module)
        filter_add_pattern(&filter, PATTERN_MODULE, question->module);
    filter_add_pattern(&filter, PATTERN_ONLY, *question->name ? question->name : "*");
    auto_error struct error *passed = NULL;
    struct error *err = NULL;
    vector_each (mapping, mappings)
        if (!err && filter_wants_module(&filter, mapping->path, "", mapping->is_program))
            err = choose_in(hooking, mapping, &filter, &passed);
    if (!err && !hooking->count) {
        auto_error struct error *unmatched = filter_check(&filter);
        if (passed && (hooking->turns_on || unmatched))
            err = take(passed);
        else if (unmatched)
            err = error_hint(error_numbered(ENOENT, "nothing matches"), "%s",
                             strchr(unmatched->hint, '?') ? unmatched->hint
                                                          : "`fluoro list BINARY` shows the names");
        else
            err = hooking->turns_on ? error_numbered(EEXIST, "all that match are hooked already")
                                    : error_numbered(ENOENT, "none that match is hooked");
    }
    filter_free(&filter);
    return err;
}

/* While the process is still held, so before any thread can call the functions. */
static void record_changes(const struct hooking *hooking, struct drain *drain)
{
    const char *name = hooking->question->kind == QUESTION_HOOK ? hooking->question->name : "";
    auto_vector number_list ended = {0};
    vector_each (item, &hooking->transaction.installations) {
        const struct installation *installation = *item;
        struct module *module = hooking->modules->all.items[installation->patch->number];
        for (uint32_t i = 0; i < module->plan.functions.count; i++) {
            bool was_hooked = installation->had[i] == STATE_HOOKED;
            if (!was_hooked && installation->wants[i] == STATE_HOOKED)
                modules_set_hooked(hooking->modules, module, i, name);
            if (was_hooked && installation->wants[i] != STATE_HOOKED &&
                (installation->wants[i] == STATE_MUTED || module->kinds[i] < PROBE_KIND_TIMED))
                vector_push(&ended, module->first_function + i);
        }
    }
    if (ended.count && drain)
        drain_unhooked(drain, process_of_thread(hooking->transaction.tid), &ended);
}

struct error *hooks_answer(struct modules *modules, struct drain *drain, int tid, uint64_t agent,
                           const struct question *question, uint64_t *count)
{
    bool by_address = question->kind == QUESTION_HOOK || question->kind == QUESTION_UNHOOK;
    struct hooking hooking = {.modules = modules,
                              .question = question,
                              .turns_on = question->kind == QUESTION_HOOK ||
                                          question->kind == QUESTION_HOOK_MATCHING};
    code_mapping_list mappings = {0};
    process_code_mappings(tid, &mappings);
    struct error *err = transaction_open(&hooking.transaction, &modules->table, tid, agent);
    if (!err)
        err = by_address ? choose_at(&hooking, &mappings) : choose_matching(&hooking, &mappings);
    err = err ? err : transaction_apply(&hooking.transaction, NULL);
    if (!err)
        record_changes(&hooking, drain);
    transaction_close(&hooking.transaction);
    code_mappings_free(&mappings);
    *count = err ? 0 : hooking.count;

    const char *verb = hooking.turns_on ? "hook" : "unhook";
    if (err && by_address)
        return error_wrap(err, "cannot %s 0x%" PRIx64, verb, question->address);
    return err ? error_wrap(err, "cannot %s '%s'%s%s", verb, *question->name ? question->name : "*",
                            *question->module ? " in " : "", question->module)
               : NULL;
}
