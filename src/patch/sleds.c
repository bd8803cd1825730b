#include "patch/sleds.h"

#include "isa/sleds.h"
#include "patch/pages.h"

/* LLVM's range ends this far past the start of its last sled. */
#define RUNTIME_SLED_SIZE 12
#define EVERYWHERE ((struct range){0, UINT64_MAX})

/* The stubs and their points, as they are in the process. */
struct copy {
    const struct sled_site *site;
    buffer bytes;
    VECTOR(struct point) points;
};

/* A sled that has a stub. */
struct doored_sled {
    uint64_t address, head_address, stub;
    struct cursor idle;
    const uint8_t *head; /* as the stub has it */
    unsigned head_size;
};

static uint64_t bias_of(const struct sled_site *site)
{
    return site->area->code_start - site->image->code_span.start;
}

bool sleds_can_be_lent(const struct sled_site *site, struct range range)
{
    if (site->plan->blocks.count || site->area->hooks || site->area->is_superseded ||
        site->area->undo)
        return false;
    auto_vector sled_list sleds = {0};
    sleds_read(site->image, &sleds);
    bool ends_right = false;
    vector_each (sled, &sleds) {
        uint64_t address = sled->address + bias_of(site);
        if (range_contains(range, address) &&
            !sled_is_idle(sled->kind, image_at(site->image, sled->address)))
            return false;
        ends_right |= address + RUNTIME_SLED_SIZE == range.end;
    }
    return ends_right;
}

static void copy_free(struct copy *copy)
{
    vector_free(&copy->bytes);
    vector_free(&copy->points);
}

static struct error *copy_read(struct copy *copy, const struct sled_site *site)
{
    const struct stub_area *area = site->area;
    *copy = (struct copy){.site = site};
    uint64_t points_size = (uint64_t)area->point_count * sizeof(struct point);
    if (area->points + points_size > MIN(area->size, NEAR_JUMP_REACH))
        return error_new("the program wrote over our table of stubs");
    vector_resize(&copy->bytes, area->points);
    vector_resize(&copy->points, area->point_count);
    struct error *err = tracee_read(site->tracee, area->start, copy->bytes.items, area->points);
    if (!err)
        err =
            tracee_read(site->tracee, area->start + area->points, copy->points.items, points_size);
    copy->points.count = vector_lower_bound(&copy->points, is_aside, 1);
    return err;
}

/* See add_sled in plan/stubs.c. False if the move is no sled in the range, or has no stub. */
static bool find_sled(const struct copy *copy, const struct move *move, struct range range,
                      struct doored_sled *sled)
{
    const struct sled_site *site = copy->site;
    sled->address = site->area->code_start + move->address;
    if (move->door != DOOR_SLED || !range_contains(range, sled->address))
        return false;
    sled->idle = image_at(site->image, site->image->code_span.start + move->address);
    sled->head_size = sled_head_size(sled->idle);
    size_t rest = vector_lower_bound(&copy->points, original, move->address + sled->head_size);
    if (rest == copy->points.count ||
        copy->points.items[rest].original != move->address + sled->head_size)
        return false;
    size_t head_end = copy->points.items[rest].stub, way_in = head_end + 2UL * NEAR_JUMP_SIZE;
    if (head_end < sled->head_size || way_in + NEAR_JUMP_SIZE > copy->bytes.count)
        return false;
    sled->head = copy->bytes.items + head_end - sled->head_size;
    sled->head_address = site->area->start + head_end - sled->head_size;
    sled->stub =
        insn_target(copy->bytes.items + way_in, NEAR_JUMP_SIZE, site->area->start + way_in);
    return true;
}

static bool has_door(struct pages *pages, const struct doored_sled *sled)
{
    return pages_held(pages, sled->address, &(uint8_t){NEAR_JUMP_OPCODE}, 1);
}

/* What the program last wrote where the door is. */
static const uint8_t *bytes_under_door(const struct doored_sled *sled)
{
    return sled_is_on(sled->idle, sled->head) ? sled->head : sled->idle.at;
}

static void lend(struct pages *pages, const struct doored_sled *sled)
{
    if (has_door(pages, sled))
        pages_write(pages, sled->address, bytes_under_door(sled), NEAR_JUMP_SIZE);
}

static bool take_back(struct pages *pages, const struct doored_sled *sled,
                      const tracee_list *others)
{
    uint8_t head[SLED_HEAD_MOST_BYTES];
    if (has_door(pages, sled))
        return true;
    auto_error struct error *err = tracee_read(pages->tracee, sled->address, head, sled->head_size);
    bool is_on = !err && sled_is_on(sled->idle, head);
    if (!is_on && (err || !sled_is_off(sled->idle, head)))
        return false;
    struct code code = {.address = sled->address};
    emit_jump(&code, sled->stub);
    emit_idle_head(&code, sled->idle);
    pages_write(pages, sled->head_address, is_on ? head : code.bytes.items + NEAR_JUMP_SIZE,
                sled->head_size);
    pages_write(pages, sled->address, code.bytes.items, NEAR_JUMP_SIZE);
    vector_free(&code.bytes);
    vector_each (other, others) {
        uint64_t into = tracee_pc(*other) - sled->address;
        if (into && into < NEAR_JUMP_SIZE)
            tracee_set_pc(*other, sled->head_address + into);
    }
    return true;
}

static struct error *exchange(const struct sled_site *site, struct range range, bool lends,
                              bool *is_exact)
{
    tracee_list others = {0};
    struct pages pages = {.tracee = site->tracee};
    struct copy copy;
    struct error *err = copy_read(&copy, site);
    if (!err)
        err = tracee_stop_others(site->tracee, &others);
    *is_exact = !lends || !others.count;
    vector_each (move, &site->plan->moves) {
        struct doored_sled sled;
        if (err || !find_sled(&copy, move, range, &sled))
            continue;
        if (lends)
            lend(&pages, &sled);
        else
            *is_exact &= take_back(&pages, &sled, &others);
    }
    if (!err)
        err = pages_commit(&pages);
    vector_each (other, &others)
        tracee_release(*other);
    vector_free(&others);
    pages_free(&pages);
    copy_free(&copy);
    return err;
}

struct error *sleds_lend(const struct sled_site *site, struct range range, bool *is_exact)
{
    return exchange(site, range, true, is_exact);
}

struct error *sleds_take_back(const struct sled_site *site, bool *is_exact)
{
    *is_exact = true;
    return site->area->loans || site->area->is_restored
               ? NULL
               : exchange(site, EVERYWHERE, false, is_exact);
}

static uint8_t *in_file(const struct sled_site *site, uint8_t *file, uint64_t address)
{
    return file + (image_at(site->image, address).at - site->image->bytes);
}

static struct error *keep_sleds(const struct sled_site *site, const sled_list *sleds, uint8_t *file)
{
    struct copy copy;
    struct error *err = copy_read(&copy, site);
    vector_each (sled, sleds)
        if (!err && sled_is_idle(sled->kind, image_at(site->image, sled->address)))
            err = tracee_read(site->tracee, sled->address + bias_of(site),
                              in_file(site, file, sled->address), sled_size(sled->kind));
    vector_each (move, &site->plan->moves) {
        struct doored_sled sled;
        if (err || !find_sled(&copy, move, EVERYWHERE, &sled))
            continue;
        uint8_t *kept = in_file(site, file, sled.address - bias_of(site));
        if (*kept == NEAR_JUMP_OPCODE)
            memcpy(kept, bytes_under_door(&sled), NEAR_JUMP_SIZE);
    }
    copy_free(&copy);
    return err;
}

struct error *uninstall_keeping_sleds(const struct sled_site *site)
{
    const struct stub_area *area = site->area;
    struct image image = *site->image;
    auto_free uint8_t *file = NULL;
    auto_vector sled_list sleds = {0};
    struct error *err = NULL;
    if (area->has_lent_sleds) {
        sleds_read(&image, &sleds);
        image.bytes = file = memcpy(allocate(image.size, 1), image.bytes, image.size);
        err = keep_sleds(site, &sleds, file);
    }
    return err ? err
               : uninstall_stubs(site->tracee, &image, bias_of(site),
                                 (struct range){area->start, area->start + area->points});
}
