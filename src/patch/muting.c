#include "patch/muting.h"

#include "agent/x86_64/probe.h"
#include "patch/bystanders.h"
#include "patch/install.h"
#include "patch/pages.h"

/* Edits are in order of address, but for islands, which are within a short jump of their doors. */
#define UNDO_DISORDER (4 * SHORT_JUMP_BACK)

struct muting *muting_new(const struct plan *plan, uint32_t module, uint32_t first_function,
                          const bool *traced)
{
    struct muting *muting = allocate(1, sizeof *muting);
    *muting =
        (struct muting){.plan = plan,
                        .module = module,
                        .first_function = first_function,
                        .first_of_function = allocate(plan->functions.count, sizeof(uint32_t)),
                        .first_of_group = allocate(plan->totals.groups, sizeof(uint32_t)),
                        .next_of_function = allocate(plan->moves.count, sizeof(uint32_t)),
                        .next_of_group = allocate(plan->moves.count, sizeof(uint32_t)),
                        .needs = allocate(plan->totals.groups, sizeof(uint32_t))};
    for (size_t i = plan->moves.count; i--;) {
        const struct move *move = &plan->moves.items[i];
        if (move->door != DOOR_NONE) {
            muting->next_of_group[i] = muting->first_of_group[move->group];
            muting->first_of_group[move->group] = i + 1;
        }
        muting->needs[move->group] += !!(move->probes & PROBES_OF_SYSTEM);
        if (!move->probes || move->function == NO_INDEX)
            continue;
        muting->needs[move->group] += traced[move->function];
        muting->next_of_function[i] = muting->first_of_function[move->function];
        muting->first_of_function[move->function] = i + 1;
    }
    return muting;
}

void muting_free(struct muting *muting)
{
    if (!muting)
        return;
    free(muting->first_of_function);
    free(muting->first_of_group);
    free(muting->next_of_function);
    free(muting->next_of_group);
    free(muting->needs);
    vector_free(&muting->probed);
    vector_free(&muting->closing);
    free(muting);
}

void muting_add(struct muting *muting, uint32_t function, bool was_traced)
{
    const struct move *moves = muting->plan->moves.items;
    for (uint32_t i = muting->first_of_function[function]; i--; i = muting->next_of_function[i]) {
        uint32_t group = moves[i].group;
        vector_push(&muting->probed, &moves[i]);
        if ((muting->needs[group] -= was_traced))
            continue;
        for (uint32_t k = muting->first_of_group[group]; k--; k = muting->next_of_group[k])
            vector_push(&muting->closing, &moves[k]);
    }
}

void muting_clear(struct muting *muting)
{
    muting->probed.count = muting->closing.count = 0;
}

/* The offset in the stubs of the first point at or after an address in the code. */
static uint32_t stub_from(struct pages *pages, const struct stub_area *area, uint32_t original)
{
    uint32_t found = area->points;
    for (uint32_t low = 0, high = area->point_count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        struct point point;
        pages_read(pages, area->start + area->points + middle * sizeof point, &point, sizeof point);
        if (!point.is_aside && point.original < original) {
            low = middle + 1;
        } else {
            high = middle;
            found = point.stub;
        }
    }
    return found;
}

/* Other stubs may lead straight into these, and the doors may have to stay for another function. */
static void jump_over_probes(const struct muting *muting, struct pages *pages,
                             const struct stub_area *area, const struct move *move)
{
    uint32_t start = stub_from(pages, area, move->address);
    uint32_t size = stub_from(pages, area, move->address + move->length + 1) - start;
    auto_free uint8_t *bytes = allocate(size, 1);
    pages_read(pages, area->start + start, bytes, size);
    struct code probe = {0}, jump = {0};
    emit_short_jump(&jump, PROBE_SIZE);
    for (enum site_kind kind = SITE_ENTER; kind <= SITE_EXIT; kind++, probe.bytes.count = 0) {
        emit_probe(&probe, 0, SITE(kind, muting->first_function + move->function));
        for (const uint8_t *at = bytes;
             (at = memmem(at, bytes + size - at, probe.bytes.items, PROBE_CALL_AT + 1)); at++)
            pages_write(pages, area->start + start + (at - bytes), jump.bytes.items,
                        jump.bytes.count);
    }
    vector_free(&probe.bytes);
    vector_free(&jump.bytes);
}

static struct undo undo_at(struct pages *pages, const struct stub_area *area, uint32_t index)
{
    struct undo undo;
    pages_read(pages, area->start + area->undo + index * sizeof undo, &undo, sizeof undo);
    return undo;
}

static void close_door(struct pages *pages, const struct stub_area *area, const struct move *move)
{
    uint32_t next = 0;
    for (uint32_t high = area->undo_count; next < high;) {
        uint32_t middle = next + (high - next) / 2;
        if (undo_at(pages, area, middle).address + UNDO_DISORDER < move->address)
            next = middle + 1;
        else
            high = middle;
    }
    for (struct undo undo; next < area->undo_count && (undo = undo_at(pages, area, next)).address <
                                                          move->address + UNDO_DISORDER;
         next++)
        if (undo.group == move->group)
            pages_write(pages, area->code_start + undo.address, undo.bytes,
                        MIN(undo.size, sizeof undo.bytes));
}

struct error *muting_apply(const struct muting *muting, const tracee_list *threads, uint64_t agent)
{
    auto_vector area_list areas = {0};
    struct pages pages = {.tracee = threads->items[0]};
    struct error *err = install_read_areas(pages.tracee, agent, &areas);
    vector_each (area, &areas) {
        if (err || !area->code_end || area->module != muting->module || !area->undo ||
            area->is_restored || area->is_superseded)
            continue;
        vector_each (move, &muting->probed)
            jump_over_probes(muting, &pages, area, *move);
        vector_each (move, &muting->closing)
            close_door(&pages, area, *move);
        vector_each (thread, threads)
            bystander_leave_island(*thread,
                                   (struct range){area->start, area->start + area->points});
    }
    err = err ? err : pages_commit(&pages);
    pages_free(&pages);
    return err;
}
