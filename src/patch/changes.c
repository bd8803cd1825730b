#include "patch/changes.h"

#include "base/sort.h"
#include "patch/edits.h"
#include "patch/sleds.h"

static void set_toggles(struct installation *installation, uint32_t function)
{
    const struct stubs *stubs = &installation->built->stubs;
    uint8_t state = installation->wants[function];
    struct code jump = {0};
    for (size_t i = vector_lower_bound(&stubs->toggles, function, function);
         i < stubs->toggles.count && stubs->toggles.items[i].function == function; i++) {
        const struct probe_toggle *at = &stubs->toggles.items[i];
        uint32_t to = state == STATE_HOOKED ? at->start + NEAR_JUMP_SIZE : at->end;
        jump.address = at->start;
        jump.bytes.count = 0;
        if (state == STATE_AS_BUILT)
            vector_append(&jump.bytes, stubs->code.bytes.items + at->start, NEAR_JUMP_SIZE);
        else if (to - at->start <= SHORT_JUMP_FORWARD)
            emit_short_jump(&jump, to);
        else
            emit_jump(&jump, to);
        edits_add(&installation->toggles, at->start, jump.bytes.items, jump.bytes.count);
    }
    vector_free(&jump.bytes);
}

/* A branch that is retargeted is right whether the other doors are open or not. */
static bool has_doors_in_one_page(const struct installation *installation, uint32_t group)
{
    uint64_t lowest = UINT64_MAX, highest = 0, code = installation_code(installation);
    for (const struct move *move = NULL;
         (move = module_patch_next(installation->patch, group, move));) {
        struct range spans[DOOR_MOST_SPANS];
        for (size_t i = move_has_stub(move) ? door_spans(move, spans) : 0; i--;) {
            lowest = MIN(lowest, code + spans[i].start);
            highest = MAX(highest, code + spans[i].end - 1);
        }
    }
    return lowest / PAGE_BYTES >= highest / PAGE_BYTES;
}

static bool needs_doors(const struct installation *installation, const struct patch_table *table,
                        uint32_t group, const uint8_t *states)
{
    struct stub_request probes = installation->patch->probes;
    bool has_muted = false;
    probes.reports_start = installation->reports_start;
    for (const struct move *move = NULL;
         (move = module_patch_next(installation->patch, group, move));) {
        unsigned own = table->is_standalone ? 0 : stubs_own_probes(&probes, move);
        uint8_t state = move->function == NO_INDEX ? STATE_AS_BUILT : states[move->function];
        if (own & PROBES_OF_PROCESS || (own && state != STATE_MUTED) ||
            (move->probes && state == STATE_HOOKED))
            return true;
        has_muted |= own != 0;
    }
    /* Only an attach has a shield against our being killed between two writes. */
    return has_muted && !table->is_attached && !has_doors_in_one_page(installation, group);
}

static void add_original(const struct installation *installation, edit_list *edits,
                         struct range span)
{
    edits_add(edits, span.start, installation_original(installation, span.start).at,
              span.end - span.start);
}

static void add_own_bytes(const struct installation *installation, edit_list *edits,
                          const struct move *move)
{
    struct range spans[DOOR_MOST_SPANS];
    for (size_t i = 0, count = door_spans(move, spans); i < count; i++)
        add_original(installation, edits, spans[i]);
}

static void add_door(const struct installation *installation, edit_list *edits,
                     const struct move *move)
{
    const edit_list *doors = &installation->built->stubs.edits;
    uint32_t index = move - installation->patch->plan->moves.items;
    for (size_t i = vector_lower_bound(doors, move, index);
         i < doors->count && doors->items[i].move == index; i++)
        vector_push(edits, doors->items[i]);
}

static bool may_be_the_programs(const struct installation *installation, const struct move *move)
{
    return move->door == DOOR_SLED && installation->old.has_lent_sleds;
}

static void close_door(struct installation *installation, int tid, const struct move *move)
{
    if (may_be_the_programs(installation, move)) {
        sled_hand_over(installation, tid, move);
        return;
    }
    add_own_bytes(installation,
                  move_has_stub(move) ? &installation->doors : &installation->last_doors, move);
    if (installation->old.shape & AREA_HAS_HOOKS && !installation->is_withdrawn)
        add_door(installation, &installation->expected, move);
}

static void open_door(struct installation *installation, int tid, const struct move *move,
                      bool was_open)
{
    if (may_be_the_programs(installation, move)) {
        sled_take_back(installation, tid, move);
        return;
    }
    add_door(installation, &installation->doors, move);
    if (was_open)
        return;
    installation->opening[move->group] = true;
    add_original(installation, &installation->expected,
                 (struct range){move->address, move->address + move->length});
    add_own_bytes(installation, &installation->expected, move);
}

static bool is_as_in_file(const struct installation *installation, int tid, struct range range)
{
    const struct image *image = installation->patch->image;
    uint8_t bytes[PAGE_BYTES];
    vector_each (segment, &image->segments) {
        uint64_t start = segment->address + installation->bias;
        uint64_t end = segment->executable ? MIN(range.end, start + segment->file_size) : 0;
        for (uint64_t at = MAX(range.start, start); at < end; at += sizeof bytes) {
            size_t size = MIN(sizeof bytes, end - at);
            if (!process_read(tid, at, bytes, size) ||
                memcmp(bytes, image_at(image, at - installation->bias).at, size) != 0)
                return false;
        }
    }
    return true;
}

/* Code that was filled from the file gets its doors again. A copy of the old must have them. */
static void renew_door(struct installation *installation, const struct move *move)
{
    struct range spans[DOOR_MOST_SPANS];
    uint64_t code = installation_code(installation);
    bool is_remapped = false;
    for (size_t i = door_spans(move, spans); i--;)
        is_remapped |= code + spans[i].start < installation->remapped.end &&
                       code + spans[i].end > installation->remapped.start;
    if (!is_remapped || may_be_the_programs(installation, move))
        return;
    add_door(installation,
             installation->has_lost_doors ? &installation->doors : &installation->expected, move);
    installation->opening[move->group] |= installation->has_lost_doors;
}

static void change_group(struct installation *installation, const struct patch_table *table,
                         int tid, uint32_t group)
{
    bool was_open =
        installation->old.code_end && needs_doors(installation, table, group, installation->had);
    bool is_open =
        !installation->is_withdrawn && needs_doors(installation, table, group, installation->wants);
    for (const struct move *move = NULL;
         (move = module_patch_next(installation->patch, group, move));) {
        bool is_sled = is_open && move->door == DOOR_SLED;
        if (was_open && !is_open)
            close_door(installation, tid, move);
        else if (is_open && (!was_open || installation_moves(installation)))
            open_door(installation, tid, move, was_open);
        else if (is_open && installation->remapped.end)
            renew_door(installation, move);
        else if (is_sled && installation->takes_sleds_back)
            sled_take_back(installation, tid, move);
        else if (is_sled && range_contains(installation->lent,
                                           installation_code(installation) + move->address))
            sled_hand_over(installation, tid, move);
    }
}

void changes_find(struct installation *installation, const struct patch_table *table, int tid)
{
    const struct plan *plan = installation->patch->plan;
    auto_free bool *is_touched = allocate(plan->totals.groups, sizeof *is_touched);
    installation->is_whole =
        !installation->old.code_end && !(installation->area.shape & AREA_HAS_HOOKS);
    for (uint32_t i = 0; i < plan->functions.count && !installation->is_withdrawn; i++) {
        installation->is_whole &= installation->wants[i] == STATE_AS_BUILT;
        if (installation->wants[i] == installation->has[i])
            continue;
        set_toggles(installation, i);
        is_touched[plan->functions.items[i].group] = true;
    }
    bool touches_all = installation_moves(installation) || installation->is_withdrawn ||
                       installation->takes_sleds_back || installation->lent.end ||
                       installation->remapped.end;
    installation->has_lost_doors =
        installation->remapped.end && is_as_in_file(installation, tid, installation->remapped);
    installation->opening = allocate(plan->totals.groups, sizeof *installation->opening);
    for (uint32_t group = 0; group < plan->totals.groups && !installation->is_whole; group++)
        if (touches_all || is_touched[group])
            change_group(installation, table, tid, group);
    vector_sort_by(&installation->toggles, address);
    vector_sort_by(&installation->doors, address);
    vector_sort_by(&installation->last_doors, address);
    vector_sort_by(&installation->expected, address);
}

/* The place in the stubs for an instruction that moves there now, or else `pc`. */
static uint64_t into_stubs(const struct installation *installation, uint64_t pc,
                           uint64_t restart_pc)
{
    const struct plan *plan = installation->patch->plan;
    const struct move *move =
        plan_move_at(plan, (restart_pc ? restart_pc : pc) - installation_code(installation));
    if (!move || !move_has_stub(move) ||
        !(installation->is_whole || installation->opening[move->group]))
        return pc;
    const struct stubs *stubs = &installation->built->stubs;
    const struct labels *labels = &stubs->labels[move - plan->moves.items];
    if (!labels->start)
        return pc;
    /* A call that has begun unseen stays so. */
    if (!restart_pc)
        return stubs->code.address + labels->after_entry;
    if (move->door == DOOR_IN_PLACE)
        return pc;
    /* Just behind the system call, whose point is the last for its address. */
    const struct point *point =
        stubs->points.items + vector_lower_bound(&stubs->points, stub, labels->start);
    while (point < vector_last(&stubs->points) && point[1].original == move->address)
        point++;
    return stubs->code.address + point->stub + move->length;
}

/* A thread that has taken a short jump stands on an island, which is about to be other code again.
 * At a door that closes, it may as well go through. */
static uint64_t off_island(const struct installation *installation, int tid, uint64_t pc)
{
    uint64_t offset = pc - installation_code(installation);
    size_t index = vector_lower_bound(&installation->doors, address, offset);
    uint8_t bytes[NEAR_JUMP_SIZE];
    if (index == installation->doors.count || installation->doors.items[index].address != offset ||
        !process_read(tid, pc, bytes, sizeof bytes) || bytes[0] != NEAR_JUMP_OPCODE ||
        !area_has_stub(&installation->old, insn_target(bytes, sizeof bytes, pc)))
        return pc;
    return insn_target(bytes, sizeof bytes, pc);
}

uint64_t changes_skipped_call(const struct installation *installation, uint64_t pc)
{
    const struct plan *plan = installation->patch->plan;
    uint64_t offset = pc - installation_code(installation);
    if (pc < installation->area.code_start || pc >= installation->area.code_end)
        return 0;
    for (size_t i = vector_lower_bound(&plan->moves, address, offset - MIN(offset, NEAR_JUMP_SIZE));
         i < plan->moves.count && plan->moves.items[i].address <= offset; i++) {
        const struct move *move = &plan->moves.items[i];
        if (move->door == DOOR_CALL && offset < move->address + move->detail)
            return installation_code(installation) + move->address + move->detail;
    }
    return 0;
}

uint64_t changes_safe_pc(const struct installation *installation, int tid, uint64_t pc,
                         uint64_t restart_pc)
{
    if (installation->is_fresh || pc < installation->area.code_start ||
        pc > installation->area.code_end)
        return pc;
    vector_each (moved, &installation->moved_heads)
        if (pc > moved->sled && pc < moved->sled + NEAR_JUMP_SIZE)
            return moved->head + pc - moved->sled;
    uint64_t moved = into_stubs(installation, pc, restart_pc);
    return moved != pc || restart_pc ? moved : off_island(installation, tid, pc);
}
