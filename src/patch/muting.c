#include "patch/muting.h"

#include "agent/x86_64/probe.h"
#include "patch/bystanders.h"
#include "patch/install.h"
#include "patch/pages.h"

/* Edits are in order of address, but for islands, which are within a short jump of their doors. */
#define UNDO_DISORDER (4 * SHORT_JUMP_BACK)

void muting_prepare(struct muting *muting, const bool *muted, const bool *traced)
{
    const struct plan *plan = muting->plan;
    muting->closing = allocate(plan->totals.groups, sizeof *muting->closing);
    vector_each (move, &plan->moves) {
        if (!move->probes || move->function == NO_INDEX || !muted[move->function])
            continue;
        vector_push(&muting->probed, move);
        muting->closing[move->group] = true;
    }
    vector_each (move, &plan->moves)
        if (move->probes & PROBES_OF_SYSTEM ||
            (move->probes && move->function != NO_INDEX && traced[move->function]))
            muting->closing[move->group] = false;
}

void muting_free(struct muting *muting)
{
    vector_free(&muting->probed);
    free(muting->closing);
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

/* Reads only the parts of the table that are near a closing group's moves. */
static void close_doors(const struct muting *muting, struct pages *pages,
                        const struct stub_area *area)
{
    uint32_t next = 0;
    vector_each (move, &muting->plan->moves) {
        if (!muting->closing[move->group] || move->door == DOOR_NONE)
            continue;
        for (uint32_t high = area->undo_count; next < high;) {
            uint32_t middle = next + (high - next) / 2;
            if (undo_at(pages, area, middle).address + UNDO_DISORDER < move->address)
                next = middle + 1;
            else
                high = middle;
        }
        for (struct undo undo;
             next < area->undo_count &&
             (undo = undo_at(pages, area, next)).address < move->address + UNDO_DISORDER;
             next++)
            if (undo.group < muting->plan->totals.groups && muting->closing[undo.group])
                pages_write(pages, area->code_start + undo.address, undo.bytes,
                            MIN(undo.size, sizeof undo.bytes));
    }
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
        close_doors(muting, &pages, area);
        vector_each (thread, threads)
            bystander_leave_island(*thread,
                                   (struct range){area->start, area->start + area->points});
    }
    err = err ? err : pages_commit(&pages);
    pages_free(&pages);
    return err;
}
