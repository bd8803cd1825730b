#include "patch/bystanders.h"

struct error *bystander_move(struct tracee *thread, pc_mover *mover, const void *context)
{
    auto_vector saved_pc_list saved = {0};
    struct error *err = NULL;
    tracee_find_saved_pcs(thread, &saved);
    vector_each (frame, &saved) {
        uint64_t pc = mover(context, frame->pc, 0);
        if (!err && pc != frame->pc)
            err = tracee_write(thread, frame->address, &pc, sizeof pc);
    }
    tracee_set_pc(thread, mover(context, tracee_pc(thread), tracee_restart_pc(thread)));
    return err;
}

uint64_t bystander_in_stubs(const struct plan *plan, const struct stubs *stubs, const bool *opening,
                            uint64_t code_start, uint64_t pc, uint64_t restart_pc)
{
    uint64_t offset = (restart_pc ? restart_pc : pc) - code_start;
    const struct move *move = offset < UINT32_MAX ? plan_move_at(plan, offset) : NULL;
    const struct labels *labels = move ? &stubs->labels[move - plan->moves.items] : NULL;
    if (!move || !move_has_stub(move) || !labels->start || (opening && !opening[move->group]))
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

void bystander_leave_island(struct tracee *thread, struct range stubs)
{
    uint8_t bytes[NEAR_JUMP_SIZE] = {0};
    uint64_t pc = tracee_pc(thread);
    error_free(tracee_read(thread, pc, bytes, sizeof bytes));
    if (bytes[0] == NEAR_JUMP_OPCODE &&
        range_contains(stubs, insn_target(bytes, sizeof bytes, pc)) && !tracee_restart_pc(thread))
        tracee_set_pc(thread, insn_target(bytes, sizeof bytes, pc));
}
