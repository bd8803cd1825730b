#include "patch/sleds.h"

#include "isa/sleds.h"
#include "patch/edits.h"

/* LLVM's range ends this far past the start of its last sled. */
#define RUNTIME_SLED_SIZE 12

bool sleds_can_be_lent(const struct installation *installation, struct range range)
{
    const struct image *image = installation->patch->image;
    if (installation->patch->plan->blocks.count)
        return false;
    auto_vector sled_list sleds = {0};
    sleds_read(image, &sleds);
    bool ends_right = false;
    vector_each (sled, &sleds) {
        uint64_t address = sled->address + installation->bias;
        if (range_contains(range, address) &&
            !sled_is_idle(sled->kind, image_at(image, sled->address)))
            return false;
        ends_right |= address + RUNTIME_SLED_SIZE == range.end;
    }
    return ends_right;
}

struct found_sled {
    struct cursor idle;
    unsigned head_size;
    uint32_t copy; /* where the stubs have its head; see add_sled in plan/stubs.c */
    uint8_t bytes[SLED_HEAD_MOST_BYTES];
};

static bool find_sled(const struct installation *installation, int tid, const struct move *move,
                      struct found_sled *sled)
{
    const struct stubs *stubs = &installation->built->stubs;
    sled->idle = installation_original(installation, move->address);
    sled->head_size = sled_head_size(sled->idle);
    __auto_type in_order = stubs->points;
    in_order.count = vector_lower_bound(&stubs->points, is_aside, 1);
    size_t rest = vector_lower_bound(&in_order, original, move->address + sled->head_size);
    if (rest == in_order.count)
        return false;
    sled->copy = in_order.items[rest].stub - sled->head_size;
    return process_read(tid, installation_code(installation) + move->address, sled->bytes,
                        sled->head_size);
}

void sled_hand_over(struct installation *installation, int tid, const struct move *move)
{
    struct found_sled sled;
    if (find_sled(installation, tid, move, &sled) && sled.bytes[0] == NEAR_JUMP_OPCODE &&
        process_read(tid, installation->area.start + sled.copy, sled.bytes, sled.head_size))
        edits_add(&installation->doors, move->address,
                  sled_is_on(sled.idle, sled.bytes) ? sled.bytes : sled.idle.at, NEAR_JUMP_SIZE);
}

void sled_take_back(struct installation *installation, int tid, const struct move *move)
{
    struct found_sled sled;
    bool is_found = find_sled(installation, tid, move, &sled);
    if (is_found && sled.bytes[0] == NEAR_JUMP_OPCODE)
        return;
    bool is_on = is_found && sled_is_on(sled.idle, sled.bytes);
    if (!is_on && !(is_found && sled_is_off(sled.idle, sled.bytes))) {
        installation->has_lost_sleds = true;
        return;
    }
    const struct stubs *stubs = &installation->built->stubs;
    struct code door = {.address = installation_code(installation) + move->address};
    emit_jump(&door, stubs->code.address +
                         stubs->labels[move - installation->patch->plan->moves.items].door);
    edits_add(&installation->toggles, sled.copy,
              is_on ? sled.bytes : stubs->code.bytes.items + sled.copy, sled.head_size);
    edits_add(&installation->doors, move->address, door.bytes.items, door.bytes.count);
    vector_push(&installation->moved_heads,
                (struct moved_head){door.address, stubs->code.address + sled.copy});
    vector_free(&door.bytes);
}
