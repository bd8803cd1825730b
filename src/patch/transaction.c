#include "patch/transaction.h"

#include <errno.h>

#include "patch/changes.h"
#include "patch/edits.h"
#include "patch/stub_areas.h"
#include "sys/clock.h"
#include "target/debugger.h"

/* Another thread may take the room between our finding it and mapping it. */
#define MOST_TRIES 8
/* So many pages are known to be the file's sooner than they are compared. The loader, which alone
 * is opened by its path, has fewer. */
#define UNCOMPARED_LEAST_BYTES (1 << 20)

/* `item` points at each installation that is to change, and has not failed. */
#define each_change(item, transaction)                                                             \
    vector_each (item, &(transaction)->installations)                                              \
        if (!(*(item))->error && (*(item))->area.code_end)

struct error *transaction_open(struct transaction *transaction, const struct patch_table *table,
                               int tid, uint64_t agent)
{
    *transaction = (struct transaction){.table = table, .tid = tid, .agent = agent};
    return !agent || stub_areas_read(tid, agent, &transaction->areas)
               ? NULL
               : error_numbered(EIO, "cannot read its memory");
}

static void installation_free(struct installation *installation)
{
    /* Such stubs will be changed again. */
    if (installation->built && (installation->built->shape & AREA_HAS_TOGGLES ||
                                installation->old.has_lent_sleds || installation->lent.end)) {
        built_stubs_free(installation->patch->latest);
        installation->patch->latest = take(installation->built);
    }
    built_stubs_free(installation->built);
    error_free(installation->error);
    vector_free(&installation->toggles);
    vector_free(&installation->doors);
    vector_free(&installation->last_doors);
    vector_free(&installation->expected);
    vector_free(&installation->moved_heads);
    free(installation->opening);
    free(installation->wants);
    free(installation);
}

void transaction_close(struct transaction *transaction)
{
    for (size_t i = !transaction->holds_first; i < transaction->held.count; i++)
        tracee_release(transaction->held.items[i]);
    vector_each (installation, &transaction->installations)
        installation_free(*installation);
    vector_free(&transaction->held);
    vector_free(&transaction->installations);
    vector_free(&transaction->areas);
}

/* A standalone doesn't see a library go. Loaded again at the same address, it has its own code
 * back. */
static bool was_reloaded(const struct transaction *transaction,
                         const struct installation *installation)
{
    const struct plan *plan = installation->patch->plan;
    const uint8_t *hooked = memchr(installation->had, STATE_HOOKED, plan->functions.count);
    uint32_t group = hooked ? plan->functions.items[hooked - installation->had].group : 0;
    for (const struct move *move = NULL;
         hooked && (move = module_patch_next(installation->patch, group, move));) {
        struct range spans[DOOR_MOST_SPANS];
        uint8_t bytes[INSN_MOST_BYTES];
        size_t size = door_spans(move, spans) ? spans->end - spans->start : 0;
        if (size)
            return process_read(transaction->tid, installation_code(installation) + move->address,
                                bytes, size) &&
                   memcmp(bytes, installation_original(installation, move->address).at, size) == 0;
    }
    return false;
}

static struct error *find_installed(const struct transaction *transaction,
                                    struct installation *installation)
{
    vector_each (area, &transaction->areas) {
        if (!area_is_current(area) || area->code_start != installation_code(installation) ||
            area->module != installation->patch->number)
            continue;
        if (area->is_restored)
            return error_numbered(EBUSY, "the program has made its code writable");
        if (!area_read_states(transaction, installation, area, installation->had))
            return error_new("the program wrote over our table of stubs");
        if (transaction->table->is_standalone && was_reloaded(transaction, installation)) {
            memset(installation->had, STATE_AS_BUILT, installation->patch->plan->functions.count);
            continue;
        }
        installation->old = *area;
        installation->old_index = area - transaction->areas.items;
        installation->reports_start = area->shape & AREA_REPORTS_START;
    }
    return NULL;
}

struct installation *transaction_add(struct transaction *transaction, struct module_patch *patch,
                                     uint64_t bias, bool is_fresh)
{
    size_t count = patch->plan->functions.count;
    uint8_t *states = allocate(3, count + 1);
    struct installation *installation = allocate(1, sizeof *installation);
    *installation = (struct installation){.patch = patch,
                                          .bias = bias,
                                          .is_fresh = is_fresh,
                                          .wants = states,
                                          .had = states + count,
                                          .has = states + 2 * count};
    installation->error = is_fresh ? NULL : find_installed(transaction, installation);
    for (size_t i = 0; (patch->muted || installation->old.shape & AREA_HAS_HOOKS) && i < count; i++)
        installation->wants[i] =
            installation->had[i] == STATE_HOOKED ? STATE_HOOKED : module_patch_state(patch, i);
    return vector_push(&transaction->installations, installation);
}

struct installation *transaction_add_area(struct transaction *transaction,
                                          const struct stub_area *area)
{
    if (!area_is_current(area) || area->is_restored ||
        area->module >= transaction->table->modules.count)
        return NULL;
    struct module_patch *patch = transaction->table->modules.items[area->module];
    uint64_t bias = area->code_start - patch->image->code_span.start;
    return area->code_end == patch->image->code_span.end + bias
               ? transaction_add(transaction, patch, bias, false)
               : NULL;
}

struct error *transaction_open_on(struct transaction *transaction, const struct patch_table *table,
                                  int tid, uint64_t agent, uint64_t stubs,
                                  struct installation **installation)
{
    struct error *err = transaction_open(transaction, table, tid, agent);
    const struct stub_area *area = stub_area_at(&transaction->areas, stubs);
    *installation = area ? transaction_add_area(transaction, area) : NULL;
    return err || *installation ? err : error_new("the program wrote over our table of stubs");
}

static void choose_areas(struct transaction *transaction)
{
    vector_each (item, &transaction->installations) {
        struct installation *installation = *item;
        bool is_needed = false;
        if (!installation->error)
            installation->error = area_choose(transaction, installation, &is_needed);
        if (!is_needed)
            installation->area.code_end = 0;
    }
}

static bool needs_room(const struct installation *installation)
{
    return installation->is_new && !installation->is_mapped;
}

/* Returns whether any needs it. */
static bool find_rooms(struct transaction *transaction)
{
    struct rooms *rooms = NULL;
    each_change (installation, transaction) {
        if (!needs_room(*installation))
            continue;
        rooms = rooms ? rooms : rooms_open(transaction->tid);
        (*installation)->error = area_find_room(*installation, rooms);
    }
    if (rooms)
        rooms_close(rooms);
    return rooms;
}

static struct error *map_rooms(struct transaction *transaction, struct tracee *thread)
{
    struct error *err = NULL;
    each_change (item, transaction) {
        struct installation *installation = *item;
        uint64_t start = installation->area.start;
        if (!err && needs_room(installation))
            installation->is_mapped =
                !(err = tracee_map(thread, &start, installation->area.size, PROTECT_CODE));
    }
    return err;
}

static bool may_try_again(struct error **err, unsigned tries)
{
    if (!*err || (*err)->number != EEXIST || tries == MOST_TRIES)
        return false;
    error_free(take(*err));
    return true;
}

static void build_stubs(struct transaction *transaction)
{
    each_change (installation, transaction)
        (*installation)->error = area_build(transaction, *installation);
}

static struct error *write_stubs(void *context, struct tracee *tracee)
{
    struct transaction *transaction = context;
    each_change (installation, transaction) {
        if ((*installation)->is_new)
            (*installation)->error = area_write(transaction, *installation, tracee);
    }
    return NULL;
}

static void find_changes(struct transaction *transaction)
{
    each_change (installation, transaction)
        changes_find(*installation, transaction->table, transaction->tid);
}

static struct edited_memory code_of(const struct installation *installation, struct tracee *tracee)
{
    bool is_unpatched = !installation->old.code_end && !(installation->area.shape & AREA_HAS_HOOKS);
    return (struct edited_memory){tracee, installation_code(installation),
                                  is_unpatched ? installation->patch->image : NULL};
}

static const edit_list *doors_of(const struct installation *installation)
{
    return installation->is_whole ? &installation->built->stubs.edits : &installation->doors;
}

/* A module that was mapped from our very file, or compared with it, only needs its pages to be
 * still the file's. The first tells that it is still that file. */
static struct error *check_code(const struct installation *installation, struct tracee *tracee)
{
    const struct stub_area *area = &installation->area;
    struct edited_memory code = code_of(installation, tracee);
    edit_list edits = code.image ? *doors_of(installation) : installation->expected;
    if ((installation->is_fresh || installation->is_compared) &&
        area->code_end - area->code_start >= UNCOMPARED_LEAST_BYTES &&
        !tracee_has_own_pages(tracee, area->code_start, area->code_end))
        edits.count = MIN(edits.count, 1);
    return edits_check(code, &edits);
}

void transaction_check(struct transaction *transaction, struct tracee *thread)
{
    transaction->areas.count = 0;
    stub_areas_read(tracee_id(thread), transaction->agent, &transaction->areas);
    each_change (item, transaction) {
        struct installation *installation = *item;
        const struct stub_area *listed = installation->index < transaction->areas.count
                                             ? &transaction->areas.items[installation->index]
                                             : NULL;
        /* A library may have gone since. */
        if (!listed || !listed->code_end || listed->start != installation->area.start)
            installation->area.code_end = 0;
        else
            installation->error = check_code(installation, thread);
    }
}

static uint64_t safe_pc(const struct transaction *transaction, uint64_t pc, uint64_t restart_pc)
{
    each_change (installation, transaction) {
        uint64_t moved = changes_safe_pc(*installation, transaction->tid, pc, restart_pc);
        if (moved != pc)
            return moved;
    }
    return pc;
}

/* The agent has led interrupted threads off islands, but a standalone sees no signal. */
static bool may_change_under_handlers(const struct transaction *transaction)
{
    bool may_change = transaction->table->is_standalone;
    each_change (installation, transaction)
        may_change |=
            !(*installation)->is_fresh &&
            ((*installation)->is_whole ||
             memchr((*installation)->opening, true, (*installation)->patch->plan->totals.groups));
    return may_change;
}

/* Moves the threads, and what their signal handlers will return to. That is right whether or not
 * the doors follow, so it takes effect first. */
static struct error *move_threads(const struct transaction *transaction, const tracee_list *threads)
{
    bool moves_frames = may_change_under_handlers(transaction);
    struct error *err = NULL;
    vector_each (item, threads) {
        struct tracee *thread = *item;
        auto_vector saved_pc_list saved = {0};
        if (moves_frames)
            tracee_find_saved_pcs(thread, &saved);
        vector_each (frame, &saved) {
            uint64_t pc = safe_pc(transaction, frame->pc, 0);
            if (!err && pc != frame->pc)
                err = tracee_write(thread, frame->address, &pc, sizeof pc);
        }
        uint64_t pc = safe_pc(transaction, tracee_pc(thread), tracee_restart_pc(thread));
        if (err || pc == tracee_pc(thread))
            continue;
        each_change (installation, transaction) {
            uint64_t return_address = changes_skipped_call(*installation, tracee_pc(thread));
            if (return_address)
                tracee_shadow_call(thread, return_address);
        }
        tracee_set_pc(thread, pc);
        err = tracee_commit_edits(thread);
    }
    return err;
}

static struct error *write_doors(const struct installation *installation, struct tracee *tracee)
{
    const struct stub_area *area = &installation->area;
    struct edited_memory code = code_of(installation, tracee);
    struct error *err = installation->is_fresh
                            ? tracee_begin_edits(tracee, area->code_start, area->code_end)
                            : NULL;
    err = err ? err : edits_write(code, doors_of(installation));
    err = err ? err : edits_write(code, &installation->last_doors);
    if (err && code.image)
        error_free(edits_undo(code, doors_of(installation)));
    return installation->is_fresh ? error_first(err, tracee_commit_edits(tracee)) : err;
}

/* Whatever else had that code is gone, or has handed it on. */
static struct error *list_as_current(const struct transaction *transaction,
                                     const struct installation *installation, struct tracee *tracee)
{
    struct error *err = area_set_use(tracee, transaction->agent, installation->index, false, false);
    for (size_t i = 0; !err && i < transaction->areas.count; i++)
        if (i != installation->index && area_is_current(&transaction->areas.items[i]) &&
            transaction->areas.items[i].code_start == installation->area.code_start)
            err = area_set_use(tracee, transaction->agent, i, true, true);
    return err;
}

static struct error *write_changes(const struct transaction *transaction,
                                   const struct installation *installation, struct tracee *tracee)
{
    const struct stub_area *area = &installation->area;
    struct error *err =
        edits_write((struct edited_memory){tracee, area->start, NULL}, &installation->toggles);
    if (!err && installation_moves(installation))
        err = list_as_current(transaction, installation, tracee);
    err = err ? err : write_doors(installation, tracee);
    if (!err && installation->is_withdrawn)
        return area_set_use(tracee, transaction->agent, installation->index, true, false);
    if (!err && area->shape & AREA_HAS_TOGGLES)
        err = tracee_write(tracee, area->start + area->states, installation->wants,
                           installation->patch->plan->functions.count);
    return err;
}

struct error *transaction_commit(struct transaction *transaction, const tracee_list *threads)
{
    struct error *err = move_threads(transaction, threads);
    each_change (installation, transaction)
        err = err ? err : write_changes(transaction, *installation, threads->items[0]);
    return err;
}

struct error *transaction_take_error(struct transaction *transaction)
{
    vector_each (installation, &transaction->installations)
        if ((*installation)->error)
            return take((*installation)->error);
    return NULL;
}

/* With a thread at hand the stubs are built first, and take no more room than they need. */
static struct error *make_stubs(struct transaction *transaction, struct tracee *thread)
{
    struct error *err = NULL;
    choose_areas(transaction);
    for (unsigned tries = 0; !tries || may_try_again(&err, tries); tries++) {
        find_rooms(transaction);
        build_stubs(transaction);
        err = transaction_take_error(transaction);
        err = err ? err : map_rooms(transaction, thread);
    }
    err = err ? err : write_stubs(transaction, thread);
    each_change (item, transaction) {
        const struct installation *installation = *item;
        if (err || !installation->is_new)
            continue;
        uint32_t first = installation->built->stubs.points.items[0].stub; /* after the far jumps */
        debugger_describe_stubs(thread, installation->area.start + first,
                                installation->area.points - first);
    }
    return err ? err : transaction_take_error(transaction);
}

struct error *transaction_apply(struct transaction *transaction, struct tracee *thread)
{
    transaction->holds_first = !thread;
    struct error *err = thread ? NULL : tracee_stop(transaction->tid, &thread);
    vector_push(&transaction->held, thread);
    err = err ? err : make_stubs(transaction, thread);
    if (err)
        return err;
    find_changes(transaction);
    bool is_running = false;
    each_change (installation, transaction)
        is_running |= !(*installation)->is_fresh;
    if (is_running && (err = tracee_stop_others(thread, &transaction->held)))
        return err;
    transaction_check(transaction, thread);
    err = transaction_take_error(transaction);
    return err ? err : transaction_commit(transaction, &transaction->held);
}

struct hold {
    struct transaction *transaction;
    size_t most;
    held_work *work;
    void *context;
};

static struct error *hold_and_work(void *context)
{
    const struct hold *hold = context;
    tracee_list threads = {0};
    struct error *err = held_stop(hold->transaction->pid, hold->most, &threads);
    uint64_t start = held_since_ns(&threads);
    if (!err) {
        hold->transaction->tid = tracee_id(threads.items[0]);
        err = hold->work(hold->context, &threads);
    }
    held_release(&threads);
    hold->transaction->paused_ns += monotonic_ns() - start;
    return err;
}

struct error *transaction_hold(struct transaction *transaction, size_t most, held_work *work,
                               void *context)
{
    struct hold hold = {transaction, most, work, context};
    if (!transaction->pid)
        transaction->pid = process_of_thread(transaction->tid);
    return transaction->table->is_attached ? held_shielded(hold_and_work, &hold)
                                           : hold_and_work(&hold);
}

static struct error *map_held(void *context, const tracee_list *threads)
{
    const struct hold *also = context;
    struct error *err = map_rooms(also->transaction, threads->items[0]);
    return err || !also->work ? err : also->work(also->context, threads);
}

struct error *transaction_map(struct transaction *transaction, held_work *also, void *context)
{
    struct hold extra = {transaction, .work = also, .context = context};
    struct error *err = NULL;
    choose_areas(transaction);
    for (unsigned tries = 0; !tries || may_try_again(&err, tries); tries++)
        if (find_rooms(transaction) || also)
            err = transaction_hold(transaction, 1, map_held, &extra);
    return err;
}

static struct error *write_stubs_held(void *context, const tracee_list *threads)
{
    return write_stubs(context, threads->items[0]);
}

struct error *transaction_prepare(struct transaction *transaction)
{
    bool has_new = false;
    struct error *err = NULL;
    build_stubs(transaction);
    each_change (installation, transaction)
        has_new |= (*installation)->is_new;
    if (has_new && transaction->table->is_attached)
        err = held_while_running(transaction->tid, write_stubs, transaction);
    else if (has_new)
        err = transaction_hold(transaction, 1, write_stubs_held, transaction);
    find_changes(transaction);
    struct tracee *memory = held_memory_only(transaction->tid);
    each_change (item, transaction) {
        struct installation *installation = *item;
        if (!code_of(installation, memory).image)
            continue;
        installation->error = check_code(installation, memory);
        installation->is_compared = true;
    }
    tracee_release(memory);
    return err;
}

static struct error *check_and_commit(void *transaction, const tracee_list *threads)
{
    transaction_check(transaction, threads->items[0]);
    return transaction_commit(transaction, threads);
}

struct error *transaction_apply_running(struct transaction *transaction)
{
    struct error *err = transaction_map(transaction, NULL, NULL);
    err = err ? err : transaction_prepare(transaction);
    bool has_changes = false;
    each_change (installation, transaction)
        has_changes = true;
    return err || !has_changes
               ? err
               : transaction_hold(transaction, SIZE_MAX, check_and_commit, transaction);
}
