#include "record/control/hooks.h"

#include <errno.h>
#include <inttypes.h>

#include "patch/bystanders.h"
#include "source/modules/selection.h"
#include "target/process.h"

struct change {
    struct module *module;
    struct switchboard *board;
};

/* What one question changes. */
struct transaction {
    struct hooks *hooks;
    struct drain *drain;
    const struct question *question;
    struct tracee *asker;
    uint64_t agent;
    bool switches_on;
    VECTOR(struct change) changes;
    uint64_t count;
};

static struct error *find_module(struct transaction *transaction,
                                 const struct code_mapping *mapping, struct module **module)
{
    auto_close int fd = process_open_mapping(tracee_id(transaction->asker), mapping);
    struct error *err = modules_get(transaction->hooks->modules, tracee_id(transaction->asker), fd,
                                    mapping->is_program, module);
    if (err)
        return error_wrap(err, "%s", mapping->path);
    if ((*module)->image.untraceable)
        return error_numbered(ENOTSUP, "%s: %s", mapping->path, (*module)->image.untraceable);
    if (!(*module)->is_traced)
        return error_hint(
            error_numbered(ENOTSUP, "`fluoro record` is leaving %s alone", basename(mapping->path)),
            "name it with -m");
    if ((*module)->plan.blocks.count || (*module)->plan.totals.only_counts ||
        (*module)->arguments || (*module)->side != SIDE_NONE)
        return error_hint(error_numbered(ENOTSUP, "`fluoro record` has other probes in %s",
                                         basename(mapping->path)),
                          "record without --blocks, --args, --libcalls and --clock none");
    return NULL;
}

static struct error *open_board(struct transaction *transaction, struct module *module,
                                const struct code_mapping *mapping, struct switchboard **board)
{
    struct hooks *hooks = transaction->hooks;
    struct placed_module placed = {.image = &module->image,
                                   .plan = &module->plan,
                                   .number = module->index,
                                   .first_function = module->first_function,
                                   .agent = transaction->agent,
                                   .traced = hooks->has_standalones ? NULL : module->selected};
    if (hooks->boards.count <= module->index)
        vector_resize(&hooks->boards, module->index + 1);
    if (!hooks->boards.items[module->index])
        hooks->boards.items[module->index] = allocate(1, sizeof **board);
    *board = hooks->boards.items[module->index];
    if (!module_bias_in(module, mapping, &placed.bias))
        return error_numbered(EINVAL, "%s has no code there", basename(module->path));
    return switchboard_open(*board, transaction->asker, placed);
}

static struct error *choose_at(struct transaction *transaction, const code_mapping_list *mappings)
{
    uint64_t address = transaction->question->address;
    const struct code_mapping *mapping = NULL;
    vector_each (candidate, mappings)
        if (address >= candidate->start && address < candidate->end)
            mapping = candidate;
    if (!mapping)
        return error_numbered(EINVAL, "it is not in the code of the program or of a library "
                                      "(generated code and the vDSO have no file)");
    struct change change;
    uint32_t function;
    struct error *err = find_module(transaction, mapping, &change.module);
    if (!err)
        err = open_board(transaction, change.module, mapping, &change.board);
    if (!err)
        err = module_function_at(change.module, address - change.board->module.bias, &function);
    if (err)
        return err;
    if (change.board->wanted[function] == transaction->switches_on)
        return transaction->switches_on ? error_numbered(EEXIST, "it is hooked already")
                                        : error_numbered(ENOENT, "it is not hooked");
    change.board->wanted[function] = transaction->switches_on;
    vector_push(&transaction->changes, change);
    transaction->count = 1;
    return NULL;
}

/* Functions that are as they should be already, or can't be patched, are passed over. `passed`
 * keeps the reason for the last. */
static struct error *choose_in(struct transaction *transaction, const struct code_mapping *mapping,
                               struct filter *filter, struct error **passed)
{
    struct change change;
    struct error *err = find_module(transaction, mapping, &change.module);
    if (err) {
        error_free(*passed);
        *passed = err;
        return NULL;
    }
    struct module *module = change.module;
    vector_each (earlier, &transaction->changes)
        if (earlier->module == module)
            return NULL;
    auto_free bool *matches = allocate(module->plan.functions.count, sizeof *matches);
    pthread_mutex_lock(&module->names_lock);
    module_match(module, filter, NULL, filter_wants_function, matches);
    pthread_mutex_unlock(&module->names_lock);
    if (!memchr(matches, true, module->plan.functions.count))
        return NULL;
    err = open_board(transaction, module, mapping, &change.board);
    uint64_t before = transaction->count;
    for (uint32_t i = 0, function; !err && i < module->plan.functions.count; i++) {
        struct error *refusal =
            matches[i] ? module_function_at(module, module_address_of(module, i), &function) : NULL;
        if (refusal) {
            error_free(*passed);
            *passed = refusal;
        } else if (matches[i] && change.board->wanted[i] != transaction->switches_on) {
            change.board->wanted[i] = transaction->switches_on;
            transaction->count++;
        }
    }
    if (transaction->count > before)
        vector_push(&transaction->changes, change);
    return err;
}

static struct error *choose_matching(struct transaction *transaction,
                                     const code_mapping_list *mappings)
{
    const struct question *question = transaction->question;
    struct filter filter = {0};
    if (*question->module)
        filter_add_pattern(&filter, PATTERN_MODULE, question->module);
    filter_add_pattern(&filter, PATTERN_ONLY, *question->name ? question->name : "*");
    auto_error struct error *passed = NULL;
    struct error *err = NULL;
    vector_each (mapping, mappings)
        if (!err && filter_wants_module(&filter, mapping->path, "", mapping->is_program))
            err = choose_in(transaction, mapping, &filter, &passed);
    if (!err && !transaction->count) {
        auto_error struct error *unmatched = filter_check(&filter);
        if (passed && (transaction->switches_on || unmatched))
            err = take(passed);
        else if (unmatched)
            err = error_hint(error_numbered(ENOENT, "nothing matches"), "%s",
                             strchr(unmatched->hint, '?') ? unmatched->hint
                                                          : "`fluoro list BINARY` shows the names");
        else
            err = transaction->switches_on
                      ? error_numbered(EEXIST, "all that match are hooked already")
                      : error_numbered(ENOENT, "none that match is hooked");
    }
    filter_free(&filter);
    return err;
}

static uint64_t safe_pc(const void *context, uint64_t pc, uint64_t restart_pc)
{
    const struct transaction *transaction = context;
    vector_each (change, &transaction->changes) {
        uint64_t moved = switchboard_safe_pc(change->board, pc, restart_pc);
        if (moved != pc)
            return moved;
    }
    return pc;
}

static void end_open_calls(const struct transaction *transaction)
{
    auto_vector number_list functions = {0};
    vector_each (change, &transaction->changes) {
        const struct switchboard *board = change->board;
        for (uint32_t i = 0; i < board->hooks.count; i++)
            if (board->hooks.items[i].is_on && !board->wanted[i] &&
                !(board->module.traced && board->module.traced[i]))
                vector_push(&functions, board->module.first_function + i);
    }
    if (functions.count && transaction->drain)
        drain_unhooked(transaction->drain, process_of_thread(tracee_id(transaction->asker)),
                       &functions);
}

static struct error *switch_all(const struct transaction *transaction)
{
    struct pages pages = {.tracee = transaction->asker};
    auto_vector tracee_list others = {0};
    struct error *err = tracee_stop_others(transaction->asker, &others);
    vector_each (change, &transaction->changes)
        err = err ? err : switchboard_stage(change->board, &pages);
    err = err ? err : bystander_move(transaction->asker, safe_pc, transaction);
    vector_each (other, &others)
        err = err ? err : bystander_move(*other, safe_pc, transaction);
    err = err ? err : pages_commit(&pages);
    if (!err)
        end_open_calls(transaction);
    /* Before any thread can call them. */
    const char *name =
        transaction->question->kind == QUESTION_HOOK ? transaction->question->name : "";
    vector_each (change, &transaction->changes)
        for (uint32_t i = 0; !err && i < change->board->hooks.count; i++)
            if (change->board->wanted[i] && !change->board->hooks.items[i].is_on)
                modules_mark_hooked(transaction->hooks->modules, change->module, i, name);
    vector_each (other, &others)
        tracee_release(*other);
    pages_free(&pages);
    return err;
}

struct error *hooks_answer(struct hooks *hooks, struct drain *drain, int tid, uint64_t agent,
                           const struct question *question, uint64_t *count)
{
    bool by_address = question->kind == QUESTION_HOOK || question->kind == QUESTION_UNHOOK;
    struct transaction transaction = {.hooks = hooks,
                                      .drain = drain,
                                      .question = question,
                                      .agent = agent,
                                      .switches_on = question->kind == QUESTION_HOOK ||
                                                     question->kind == QUESTION_HOOK_MATCHING};
    code_mapping_list mappings = {0};
    process_code_mappings(tid, &mappings);
    struct error *err = tracee_stop(tid, &transaction.asker);
    if (!err)
        err = by_address ? choose_at(&transaction, &mappings)
                         : choose_matching(&transaction, &mappings);
    vector_each (change, &transaction.changes)
        err = err ? err : switchboard_map(change->board, transaction.asker);
    if (!err)
        err = switch_all(&transaction);
    tracee_release(transaction.asker);
    code_mappings_free(&mappings);
    vector_free(&transaction.changes);
    *count = err ? 0 : transaction.count;

    const char *verb = transaction.switches_on ? "hook" : "unhook";
    if (err && by_address)
        return error_wrap(err, "cannot %s 0x%" PRIx64, verb, question->address);
    return err ? error_wrap(err, "cannot %s '%s'%s%s", verb, *question->name ? question->name : "*",
                            *question->module ? " in " : "", question->module)
               : NULL;
}

void hooks_free(struct hooks *hooks)
{
    vector_each (board, &hooks->boards) {
        if (*board)
            switchboard_free(*board);
        free(*board);
    }
    vector_free(&hooks->boards);
}
