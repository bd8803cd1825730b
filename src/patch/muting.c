#include "patch/muting.h"

#include "patch/bystanders.h"

struct muting *muting_new(const struct installation *module)
{
    const struct plan *plan = module->plan;
    size_t moves = plan->moves.count, groups = plan->totals.groups;
    size_t words = plan->functions.count + 2 * groups + 2 * moves;
    struct muting *muting = allocate(1, sizeof *muting);
    *muting = (struct muting){.image = module->image,
                              .plan = plan,
                              .module = module->module,
                              .first_function = module->request.first_function,
                              .first_of_function = allocate_dense(words, sizeof(uint32_t))};
    memset(muting->first_of_function, 0, words * sizeof(uint32_t));
    muting->first_of_group = muting->first_of_function + plan->functions.count;
    muting->needs = muting->first_of_group + groups;
    muting->next_of_function = muting->needs + groups;
    muting->next_of_group = muting->next_of_function + moves;
    for (size_t i = plan->moves.count; i--;) {
        const struct move *move = &plan->moves.items[i];
        if (move->door != DOOR_NONE) {
            muting->next_of_group[i] = muting->first_of_group[move->group];
            muting->first_of_group[move->group] = i + 1;
        }
        muting->needs[move->group] += !!(move->probes & PROBES_OF_SYSTEM);
        if (!move->probes || move->function == NO_INDEX)
            continue;
        muting->needs[move->group] += module->request.selected[move->function];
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
    vector_free(&muting->probed);
    vector_free(&muting->closing);
    free(muting);
}

void muting_add(struct muting *muting, uint32_t function, bool was_traced)
{
    const struct move *moves = muting->plan->moves.items;
    for (uint32_t i = muting->first_of_function[function]; i--; i = muting->next_of_function[i]) {
        uint32_t group = moves[i].group;
        muting->needs[group] -= was_traced;
        /* The doors may have to stay for another function. And one that is still hot without them
         * may have a thread that goes round inside the stubs. */
        if (muting->needs[group] || !was_traced)
            vector_push(&muting->probed, &moves[i]);
        if (muting->needs[group])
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

static void jump_over_probes(const struct muting *muting, struct pages *pages,
                             const struct stub_area *area, const struct move *move)
{
    uint32_t start = stub_from(pages, area, move->address);
    uint32_t size = stub_from(pages, area, move->address + move->length + 1) - start;
    /* The process may have put something else there meanwhile. */
    if (start > area->points || size > area->points - start)
        return;
    auto_free uint8_t *bytes = allocate(size, 1);
    pages_read(pages, area->start + start, bytes, size);
    struct code jump = {0};
    for (enum site_kind kind = SITE_ENTER; kind <= SITE_EXIT; kind++) {
        uint32_t site = SITE(kind, muting->first_function + move->function);
        for (struct probe_place probe = {0}; probe_find(bytes, size, site, &probe);) {
            jump.bytes.count = 0;
            emit_short_jump(&jump, probe.end - probe.start);
            pages_write(pages, area->start + start + probe.start, jump.bytes.items,
                        jump.bytes.count);
        }
    }
    vector_free(&jump.bytes);
}

static void close_door(const struct muting *muting, struct pages *pages,
                       const struct stub_area *area, const struct move *move)
{
    struct range spans[DOOR_MOST_SPANS];
    for (size_t i = door_spans(move, spans); i--;)
        pages_write(pages, area->code_start + spans[i].start,
                    image_at(muting->image, muting->image->code_span.start + spans[i].start).at,
                    spans[i].end - spans[i].start);
}

static bool is_affected(const struct muting *muting, const struct stub_area *area)
{
    return (muting->probed.count || muting->closing.count) && area->code_end &&
           area->module == muting->module && !area->is_restored && !area->is_superseded &&
           !area->hooks;
}

void muting_gather(const struct muting *muting, const area_list *areas, struct pages *pages)
{
    vector_each (area, areas) {
        if (!is_affected(muting, area))
            continue;
        vector_each (move, &muting->probed)
            jump_over_probes(muting, pages, area, *move);
        vector_each (move, &muting->closing)
            close_door(muting, pages, area, *move);
    }
}

void muting_clear_islands(const struct muting *muting, const area_list *areas,
                          const tracee_list *threads)
{
    vector_each (area, areas)
        for (size_t i = 0; is_affected(muting, area) && i < threads->count; i++)
            bystander_leave_island(threads->items[i],
                                   (struct range){area->start, area->start + area->points});
}
