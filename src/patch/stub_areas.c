#include "patch/stub_areas.h"

#include <errno.h>
#include <xxhash.h>

#include "base/sort.h"

/* A program that has claimed one range may well want the next. */
#define CLAIM_MARGIN (64ULL << 20)

static size_t function_count(const struct installation *installation)
{
    return installation->patch->plan->functions.count;
}

bool area_read_states(const struct transaction *transaction,
                      const struct installation *installation, const struct stub_area *area,
                      uint8_t *states)
{
    return !(area->shape & AREA_HAS_TOGGLES) ||
           process_read(transaction->tid, area->start + area->states, states,
                        function_count(installation));
}

static struct stub_request request_for(const struct transaction *transaction,
                                       const struct installation *installation)
{
    struct stub_request request = installation->patch->probes;
    request.bias = installation->bias;
    request.address = installation->area.start;
    request.routines = agent_routines(transaction->agent, transaction->table->is_standalone);
    request.reports_start = installation->area.shape & AREA_REPORTS_START;
    request.has_toggles = installation->area.shape & AREA_HAS_TOGGLES;
    request.has_hooks = installation->area.shape & AREA_HAS_HOOKS;
    return request;
}

/* The stubs come first, then their points, the functions' addresses and their states. */
static void lay_out(struct installation *installation, size_t code_size, size_t point_count)
{
    struct stub_area *area = &installation->area;
    size_t count = function_count(installation);
    area->points = ALIGN_UP(code_size, sizeof(struct point));
    area->point_count = point_count;
    area->functions = area->points + point_count * sizeof(struct point);
    area->states = area->functions + (area->shape & AREA_HAS_HOOKS ? count * sizeof(uint32_t) : 0);
    if (!installation->is_mapped)
        area->size =
            ALIGN_UP(area->states + (area->shape & AREA_HAS_TOGGLES ? count : 0), PAGE_BYTES);
}

/* A probe that is muted is jumped over, wherever the stubs are. */
static bool only_mutes(const struct installation *installation)
{
    bool is_so =
        !installation_moves(installation) && !(installation->area.shape & AREA_HAS_HOOKS) &&
        !installation->old.has_lent_sleds && !installation->lent.end && !installation->remapped.end;
    for (size_t i = 0; is_so && i < function_count(installation); i++)
        is_so =
            installation->wants[i] == installation->has[i] || installation->wants[i] == STATE_MUTED;
    return is_so;
}

static bool has_layout(const struct stub_area *area, const struct stubs *stubs)
{
    return area->points == ALIGN_UP(stubs->code.bytes.count, sizeof(struct point)) &&
           area->point_count == stubs->points.count;
}

static bool will_do(const struct transaction *transaction, const struct installation *installation,
                    const struct built_stubs *built)
{
    if (!built || built->shape != installation->area.shape)
        return false;
    return (built->agent == transaction->agent && built->bias == installation->bias &&
            built->stubs.code.address == installation->area.start) ||
           (has_layout(&installation->area, &built->stubs) && only_mutes(installation));
}

static uint64_t fingerprint_of(const struct stubs *stubs)
{
    return XXH3_64bits(stubs->code.bytes.items, stubs->code.bytes.count);
}

struct error *area_build(const struct transaction *transaction, struct installation *installation)
{
    struct module_patch *patch = installation->patch;
    if (installation->is_withdrawn && !installation->old.has_lent_sleds)
        return NULL;
    if (!installation->built)
        installation->built = take(patch->latest);
    if (!will_do(transaction, installation, installation->built)) {
        struct stub_request request = request_for(transaction, installation);
        built_stubs_free(installation->built);
        installation->built = allocate(1, sizeof *installation->built);
        struct error *err =
            stubs_build(patch->plan, patch->image, &request, &installation->built->stubs);
        if (err)
            return err;
        installation->built->agent = transaction->agent;
        installation->built->bias = installation->bias;
        installation->built->shape = installation->area.shape;
        vector_sort_by(&installation->built->stubs.toggles, function);
    }
    const struct stubs *stubs = &installation->built->stubs;
    if (!installation->is_new)
        return has_layout(&installation->area, stubs)
                   ? NULL
                   : error_new("the program wrote over our table of stubs");
    lay_out(installation, stubs->code.bytes.count, stubs->points.count);
    installation->area.fingerprint = transaction->table->is_attached ? fingerprint_of(stubs) : 0;
    return NULL;
}

/* A context that the program has suspended may be in stubs that an earlier attach left, so those
 * never go. An attach that would build the same ones uses them again. */
static bool take_left_stubs(const struct transaction *transaction,
                            struct installation *installation)
{
    const struct stub_area wanted = installation->area;
    for (size_t i = transaction->areas.count; i--;) {
        const struct stub_area *left = &transaction->areas.items[i];
        if (!left->is_superseded || left->code_start != wanted.code_start ||
            left->code_end != wanted.code_end || left->shape != wanted.shape ||
            left->module != wanted.module || !left->fingerprint || left->has_lent_sleds)
            continue;
        installation->area = *left;
        installation->index = i;
        auto_error struct error *err = area_build(transaction, installation);
        if (!err && fingerprint_of(&installation->built->stubs) == left->fingerprint &&
            area_read_states(transaction, installation, left, installation->has))
            return true;
    }
    installation->area = wanted;
    memset(installation->has, STATE_AS_BUILT, function_count(installation));
    return false;
}

static bool has_plain_code(const struct image *image)
{
    size_t count = 0;
    vector_each (segment, &image->segments)
        count += segment->executable * (1 + segment->writable);
    return count == 1;
}

struct error *area_choose(const struct transaction *transaction, struct installation *installation,
                          bool *is_needed)
{
    const struct module_patch *patch = installation->patch;
    const struct stub_area *old = &installation->old;
    size_t count = function_count(installation);
    uint32_t shape = old->shape | (installation->reports_start ? AREA_REPORTS_START : 0);
    if (memchr(installation->wants, STATE_HOOKED, count))
        shape |= AREA_HAS_HOOKS | AREA_HAS_TOGGLES;
    if (transaction->table->mutes || memchr(installation->wants, STATE_MUTED, count))
        shape |= AREA_HAS_TOGGLES;
    if (old->code_end && shape == old->shape && !installation->claimed.end) {
        installation->area = *old;
        installation->index = installation->old_index;
        memcpy(installation->has, installation->had, count);
        *is_needed = installation->is_withdrawn || installation->takes_sleds_back ||
                     installation->lent.end || installation->remapped.end ||
                     memcmp(installation->wants, installation->has, count) != 0;
        return NULL;
    }
    if (old->has_lent_sleds)
        return error_hint(error_numbered(EBUSY, "LLVM's runtime has patched its sleds"),
                          "install the first hook before it does");
    installation->area = (struct stub_area){
        .code_start = installation_code(installation),
        .code_end = patch->image->code_span.end + installation->bias,
        .module = patch->number,
        .first_function = patch->probes.first_function,
        .shape = shape,
        .is_from_file = installation->is_fresh ? has_plain_code(patch->image) : old->is_from_file,
        .is_restored = true,
        .is_superseded = true};
    struct stub_request request = request_for(transaction, installation);
    size_t bound = stubs_size_bound(patch->plan, &request);
    lay_out(installation, bound, 0);
    *is_needed = bound;
    installation->is_new = bound && (installation->is_fresh || installation->claimed.end ||
                                     !take_left_stubs(transaction, installation));
    return NULL;
}

struct error *area_find_room(struct installation *installation, struct rooms *rooms)
{
    struct range span = installation->patch->image->span, claimed = installation->claimed;
    if (claimed.end)
        rooms_avoid(rooms, claimed.start - MIN(claimed.start, CLAIM_MARGIN),
                    ALIGN_UP(claimed.end, PAGE_BYTES) + CLAIM_MARGIN);
    return rooms_take(rooms, ALIGN_DOWN(span.start + installation->bias, PAGE_BYTES),
                      span.end + installation->bias, installation->area.size, NEAR_JUMP_REACH,
                      &installation->area.start);
}

static struct error *add_to_list(struct transaction *transaction, struct installation *installation,
                                 struct tracee *tracee)
{
    area_list *areas = &transaction->areas;
    size_t index = 0;
    /* Code that was mapped over, and not unmapped, has left its entry behind. */
    while (index < areas->count && areas->items[index].code_end &&
           !(installation->is_fresh && area_is_current(&areas->items[index]) &&
             areas->items[index].code_start == installation->area.code_start))
        index++;
    if (index == AGENT_MOST_AREAS)
        return error_new("the process has more than the limit of %d modules", AGENT_MOST_AREAS);
    vector_resize(areas, MAX(areas->count, index + 1));
    areas->items[installation->index = index] = installation->area;
    return area_register(tracee, transaction->agent, index, areas->count, &installation->area);
}

struct error *area_write(struct transaction *transaction, struct installation *installation,
                         struct tracee *tracee)
{
    const struct stub_area *area = &installation->area;
    const struct stubs *stubs = &installation->built->stubs;
    auto_vector VECTOR(uint32_t) addresses = {0};
    for (size_t i = 0; area->shape & AREA_HAS_HOOKS && i < function_count(installation); i++)
        vector_push(&addresses, installation->patch->plan->functions.items[i].address);
    struct error *err =
        held_write_long(tracee, area->start, stubs->code.bytes.items, stubs->code.bytes.count);
    if (!err)
        err = held_write_long(tracee, area->start + area->points, stubs->points.items,
                              stubs->points.count * sizeof(struct point));
    if (!err)
        err = held_write_long(tracee, area->start + area->functions, addresses.items,
                              addresses.count * sizeof *addresses.items);
    return err ? err : add_to_list(transaction, installation, tracee);
}
