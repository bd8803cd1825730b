/* Moves every instruction of a function whose blocks are to be probed.
 *
 * That frees all its bytes. What stays in them is a door wherever execution can still arrive, and
 * the calls: made from their own places, they push the right return address, and the processor
 * predicts the return. A call gives up its place only to a door that is itself a call, so that a
 * shadow stack still gets that address. */
#include "isa/emit.h"
#include "isa/system_calls.h"
#include "plan/ladder.h"

struct doorway {
    uint32_t address;
    uint32_t call;    /* that ends its block, or NO_INDEX */
    unsigned room;    /* up to the next door, and at most a near jump's size */
    bool is_only_way; /* into its block, and nothing is kept below the stack pointer there */
    bool takes_edges; /* its probe can stand for those of the block's edges */
};

struct mover {
    struct ladder *ladder;
    struct code_map *map;
    const struct plan_function *function;
    const struct plan_block *blocks;
    size_t block_count;
    VECTOR(struct doorway) doorways; /* by address */
    offset_list calls;               /* that have kept their places, by address */
};

static bool returns_from_signal(const struct code_map *map, uint32_t at)
{
    struct insn_bytes run[RUN_MOST];
    return kind_at(map, at) == INSN_SYSCALL &&
           syscall_returns_from_signal(idiom_syscall_number(run, run_before(map, at, run)));
}

/* Landing marks stay, and so does what aligns a sled after the entry. */
static bool stays(const struct mover *mover, uint32_t at)
{
    uint32_t entry = mover->function->address;
    return kind_at(mover->map, at) == INSN_LANDING ||
           (at >= entry && at < entry_probe_place(mover->map, entry));
}

/* A block with nothing to move leaves its probes to the next, whose door it must have to itself. */
static bool next_can_stand_in(const struct mover *mover, const struct plan_block *block)
{
    const struct plan_block *next = block + 1;
    return next < mover->blocks + mover->block_count &&
           next->address == block->address + block->size && !(next->flags & BLOCK_IS_ARRIVED_AT) &&
           !stays(mover, next->address);
}

static enum block_refusal check_block(const struct mover *mover, const struct plan_block *block)
{
    const struct code_map *map = mover->map;
    uint32_t end = block->address + block->size;
    if (region_at(map, block->address)->is_opaque)
        return REFUSAL_HIDDEN_TARGETS;
    for (size_t i = vector_lower_bound(&map->wanted, address, block->address);
         i < map->wanted.count && map->wanted.items[i].address < end; i++)
        if (map->wanted.items[i].probes & PROBES_OF_SYSTEM)
            return REFUSAL_SYSTEM;
    bool has_move = false;
    for (uint32_t at = block->address; at < end; at += length_at(map, at)) {
        if (returns_from_signal(map, at))
            return REFUSAL_SYSTEM;
        if (has(map, at, MOVED))
            return REFUSAL_NO_ROOM;
        bool is_last = at + length_at(map, at) == end;
        if (stays(mover, at) ? is_last && (has_move || !next_can_stand_in(mover, block))
                             : !can_move(map, at))
            return REFUSAL_FIXED;
        has_move |= !stays(mover, at);
    }
    return REFUSAL_NONE;
}

static void move_block(struct mover *mover, const struct plan_block *block)
{
    const struct code_map *map = mover->map;
    uint32_t end = block->address + block->size, last = block->address;
    while (last + length_at(map, last) < end)
        last += length_at(map, last);
    const struct plan_block *before = block == mover->blocks ? NULL : block - 1;
    bool follows = before && before->address + before->size == block->address;
    bool is_entry = block->address == mover->function->address;
    bool is_return = follows && insn_is_call(before->last_kind) && !(block->flags & BLOCK_IS_CASE);
    bool is_looped_to = is_entry && entry_is_looped_to(map, block->address);
    uint32_t previous = predecessor(map, block->address);
    bool needs_door =
        (block->flags & BLOCK_IS_ARRIVED_AT) || (previous != NO_INDEX && stays(mover, previous));
    for (uint32_t at = block->address; at < end; at += length_at(map, at)) {
        if (needs_door && !stays(mover, at))
            vector_push(&mover->doorways,
                        (struct doorway){
                            .address = at,
                            .call = insn_is_call(block->last_kind) ? last : NO_INDEX,
                            .is_only_way = is_entry
                                               ? !is_looped_to
                                               : is_return && !has(map, block->address, TARGET),
                            .takes_edges = !is_entry && at == block->address &&
                                           block->flags & BLOCK_IS_ARRIVED_AT,
                        });
        needs_door = stays(mover, at);
        if (!needs_door)
            move(mover->ladder, at);
    }
}

static unsigned first_bytes(const struct doorway *doorway)
{
    return MIN(doorway->room, SHORT_JUMP_SIZE);
}

/* Each door gets the least that it needs, and the calls get what they can of the rest. */
static void share_out(struct mover *mover)
{
    const struct code_map *map = mover->map;
    for (size_t i = mover->doorways.count; i--;) {
        struct doorway *doorway = &mover->doorways.items[i];
        for (uint32_t at = doorway->address;
             doorway->room < NEAR_JUMP_SIZE && has(map, at, FREE) &&
             (at == doorway->call || !has(map, at, LIVE) || !insn_is_call(kind_at(map, at)));
             at++)
            doorway->room++;
        take_bytes(mover->ladder, doorway->address, first_bytes(doorway));
    }
    for (const struct plan_block *block = mover->blocks; block < mover->blocks + mover->block_count;
         block++) {
        uint32_t end = block->address + block->size;
        uint32_t call = insn_is_call(block->last_kind) ? predecessor(map, end) : NO_INDEX;
        if (call != NO_INDEX && take_bytes(mover->ladder, call, end - call)) {
            change(mover->ladder, call, KEPT, 0);
            vector_push(&mover->calls, call);
        }
    }
}

static void release_call(struct mover *mover, uint32_t call)
{
    for (unsigned i = length_at(mover->map, call); i-- && has(mover->map, call, KEPT);)
        change(mover->ladder, call + i, FREE, KEPT);
}

static bool widen(struct mover *mover, const struct doorway *doorway, enum door kind, unsigned size)
{
    unsigned taken = first_bytes(doorway);
    if (!take_bytes(mover->ladder, doorway->address + taken, size - taken))
        return false;
    add_door(mover->ladder, (struct door_choice){.address = doorway->address,
                                                 .kind = kind,
                                                 .detail = kind == DOOR_CALL ? size : 0});
    return true;
}

/* A call to the stub, which ends where the block's own call did, keeps the prediction right. A door
 * of one byte before it could not use its first byte. */
static bool try_call_door(struct mover *mover, const struct doorway *doorway)
{
    const struct code_map *map = mover->map;
    if (doorway->call == NO_INDEX || doorway->call >= doorway->address + NEAR_JUMP_SIZE ||
        doorway->room < NEAR_JUMP_SIZE ||
        (doorway != mover->doorways.items && doorway[-1].address + 1 == doorway->address))
        return false;
    unsigned size = doorway->call + length_at(map, doorway->call) - doorway->address;
    if (size < NEAR_JUMP_SIZE || size > INSN_MOST_BYTES || !is_real_call(map, doorway->call))
        return false;
    struct checkpoint before = checkpoint(mover->ladder);
    release_call(mover, doorway->call);
    return widen(mover, doorway, DOOR_CALL, size) || roll_back(mover->ladder, before);
}

/* Such a door writes below the stack pointer before the instructions that it covers have run. */
static bool may_lead_edges_to_call_door(const struct mover *mover, const struct doorway *doorway)
{
    if (!doorway->takes_edges || doorway->call >= doorway->address + NEAR_JUMP_SIZE)
        return false;
    for (uint32_t at = doorway->address; at <= doorway->call; at += length_at(mover->map, at))
        if (idiom_data_flow(insn_at(mover->map, at), 0).reads_memory)
            return false;
    return true;
}

/* Where the call has lost its place to the door's first two bytes, there is no other way. */
static bool prefers_call_door(const struct mover *mover, const struct doorway *doorway)
{
    return doorway->is_only_way || (doorway->call < doorway->address + SHORT_JUMP_SIZE &&
                                    may_lead_edges_to_call_door(mover, doorway));
}

static bool try_island(struct mover *mover, const struct doorway *doorway)
{
    int64_t from = doorway->address + SHORT_JUMP_SIZE;
    for (int64_t place = from - SHORT_JUMP_BACK; place <= from + SHORT_JUMP_FORWARD; place++) {
        if (!claim_island(mover->ladder, place, (struct licence){0}))
            continue;
        add_door(mover->ladder, (struct door_choice){doorway->address, place, DOOR_SHORT, 0});
        return true;
    }
    return false;
}

static bool make_small_door(struct mover *mover, const struct doorway *doorway)
{
    return doorway->room < SHORT_JUMP_SIZE
               ? overlap_next_byte(mover->ladder, doorway->address, (struct licence){0})
               : try_island(mover, doorway) ||
                     (may_lead_edges_to_call_door(mover, doorway) && try_call_door(mover, doorway));
}

static bool has_lost_its_call(const struct mover *mover, const struct plan_block *block)
{
    const struct code_map *map = mover->map;
    uint32_t end = block->address + block->size;
    uint32_t call = insn_is_call(block->last_kind) ? predecessor(map, end) : NO_INDEX;
    if (call == NO_INDEX || has(map, call, KEPT) || !is_real_call(map, call))
        return false;
    for (uint32_t at = block->address; at < end; at += length_at(map, at))
        if (has(map, at, DOOR) && door_at(mover->ladder, at)->kind == DOOR_CALL)
            return false;
    return true;
}

static bool make_doors(struct mover *mover)
{
    share_out(mover);
    vector_each (doorway, &mover->doorways)
        if (!prefers_call_door(mover, doorway) || !try_call_door(mover, doorway))
            widen(mover, doorway, DOOR_NEAR, NEAR_JUMP_SIZE);
    /* These have no choice of island. */
    vector_each (doorway, &mover->doorways)
        if (doorway->room == 1 && has(mover->map, doorway->address + 1, KEPT) &&
            !make_small_door(mover, doorway))
            return false;
    /* From the end, as a door of one byte depends on the door after it. */
    for (size_t i = mover->doorways.count; i--;) {
        const struct doorway *doorway = &mover->doorways.items[i];
        if (!doorway->room ||
            (!has(mover->map, doorway->address, DOOR) && !make_small_door(mover, doorway)))
            return false;
    }
    for (size_t i = 0; i < mover->block_count; i++)
        if (has_lost_its_call(mover, &mover->blocks[i]))
            return false;
    vector_each (call, &mover->calls)
        if (has(mover->map, *call, KEPT))
            add_door(mover->ladder, (struct door_choice){.address = *call, .kind = DOOR_IN_PLACE});
    return true;
}

static enum block_refusal move_function(struct mover *mover)
{
    if (reason_status(mover->function->reason) == STATUS_REFUSED)
        return REFUSAL_NOT_TRACED;
    if (mover->function->reason != REASON_NONE)
        return REFUSAL_HIDDEN_TARGETS;
    for (size_t i = 0; i < mover->block_count; i++) {
        enum block_refusal refusal = check_block(mover, &mover->blocks[i]);
        if (refusal)
            return refusal;
    }
    struct checkpoint before = checkpoint(mover->ladder);
    for (size_t i = 0; i < mover->block_count; i++)
        move_block(mover, &mover->blocks[i]);
    if (!make_doors(mover)) {
        roll_back(mover->ladder, before);
        return REFUSAL_NO_ROOM;
    }
    commit(mover->ladder, mover->function->address);
    return REFUSAL_NONE;
}

/* From the end, as a function's last door may depend on the next function's first. */
void move_whole_functions(struct ladder *ladder, struct plan *plan)
{
    struct mover mover = {.ladder = ladder, .map = ladder->map};
    for (size_t end = plan->blocks.count; end; end -= mover.block_count) {
        uint32_t index = plan->blocks.items[end - 1].function;
        mover.function = &plan->functions.items[index];
        mover.blocks = plan_blocks_of(plan, index, &mover.block_count);
        mover.doorways.count = mover.calls.count = 0;
        plan->functions.items[index].block_refusal = move_function(&mover);
    }
    vector_free(&mover.doorways);
    vector_free(&mover.calls);
}
