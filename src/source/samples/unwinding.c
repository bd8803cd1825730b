#include "source/samples/unwinding.h"

static uint64_t address_of(struct frame_place place, const struct frame_registers *registers,
                           uint64_t caller)
{
    const uint64_t bases[] = {[BASE_STACK_POINTER] = registers->stack_pointer,
                              [BASE_FRAME_POINTER] = registers->frame_pointer,
                              [BASE_CALLER] = caller};
    return place.base == BASE_NONE ? 0 : bases[place.base] + place.offset;
}

/* Leaves `word` alone if the copy doesn't hold it. */
static bool read_word(const struct stack_copy *copy, uint64_t address, uint64_t *word)
{
    uint64_t offset = address - copy->registers.stack_pointer;
    if (offset >= copy->size || copy->size - offset < sizeof *word)
        return false;
    memcpy(word, copy->bytes + offset, sizeof *word);
    return true;
}

/* Takes the registers to the caller's frame, and says whether it found that. `caller` may be known
 * all the same. */
static bool step_out(const struct stack_copy *copy, const struct frame_rule *rule,
                     struct frame_registers *registers, uint64_t *caller)
{
    const struct frame_registers own = *registers;
    uint64_t found = address_of(rule->caller, &own, 0);
    if ((rule->is_caller_saved && !read_word(copy, found, &found)) || found <= own.stack_pointer)
        return false;
    *caller = registers->stack_pointer = found;
    /* After an epilogue has popped it, its place is below the copy. */
    read_word(copy, address_of(rule->frame_pointer, &own, found), &registers->frame_pointer);
    return read_word(copy, address_of(rule->return_address, &own, found), &registers->pc) &&
           registers->pc;
}

void unwind_copy(struct sampled_space *space, struct sampled_code *code, struct sink sink, int tid,
                 const struct stack_copy *copy, uint64_t ns, found_frame_list *frames)
{
    struct frame_registers registers = copy->registers;
    frames->count = 0;
    /* A call that never returns may be its function's last instruction. */
    for (bool is_in_call = false, goes_on = true; goes_on;) {
        struct code_place place = space_find(space, code, tid, registers.pc - is_in_call);
        const struct code_site *site =
            place.file ? sampled_site(code, sink, place.file, place.address) : NULL;
        if (!site || site->is_ours)
            return;
        struct sampled_function *function = &place.file->functions.items[site->function];
        function->self_ns += frames->count ? 0 : ns;
        uint64_t offset = site->address ? site->address + is_in_call - function->code.start : 0;
        struct found_frame found = {{function->id, offset, false},
                                    .is_signal_frame = site->rule.is_signal_frame};
        goes_on = step_out(copy, &site->rule, &registers, &found.callers_stack_pointer);
        is_in_call = !found.is_signal_frame;
        vector_push(frames, found);
    }
}
