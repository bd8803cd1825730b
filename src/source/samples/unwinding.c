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

/* Takes the registers to the caller's frame, and says whether it found that. */
static bool step_out(const struct stack_copy *copy, const struct frame_rule *rule,
                     struct frame_registers *registers)
{
    const struct frame_registers own = *registers;
    uint64_t caller = address_of(rule->caller, &own, 0);
    if ((rule->is_caller_saved && !read_word(copy, caller, &caller)) || caller <= own.stack_pointer)
        return false;
    registers->stack_pointer = caller;
    /* After an epilogue has popped it, its place is below the copy. */
    read_word(copy, address_of(rule->frame_pointer, &own, caller), &registers->frame_pointer);
    return read_word(copy, address_of(rule->return_address, &own, caller), &registers->pc) &&
           registers->pc;
}

struct found_frame {
    struct sample_frame frame;
    struct sampled_function *function;
    const struct frame_rule *rule;
    bool follows_syscall;
    const struct sampled_function *callee; /* that it has called directly, or NULL */
};

/* A call that never returns may be its function's last instruction. */
static bool find_frame(struct sampled_space *space, struct sampled_code *code, struct sink sink,
                       int tid, uint64_t pc, bool is_in_call, struct found_frame *found)
{
    struct code_place place = space_find(space, code, tid, pc - is_in_call);
    const struct code_site *site =
        place.file ? sampled_site(code, sink, place.file, place.address) : NULL;
    if (!site || site->is_ours)
        return false;
    struct sampled_function *function = &place.file->functions.items[site->function];
    uint64_t offset = site->address ? site->address + is_in_call - function->code.start : 0;
    *found = (struct found_frame){
        {function->id, offset, false}, function, &site->rule, site->follows_syscall, NULL};
    if (is_in_call && site->callee != NO_INDEX)
        found->callee = &place.file->functions.items[site->callee];
    return true;
}

/* A function that has made a tail call is open, but has no frame. Where it jumped is not known, so
 * its offset is one that no instruction has. */
static void add_tail_caller(sample_stack *frames, const struct sampled_function *called)
{
    if (called && called->id != vector_last(frames)->function)
        vector_push(frames, (struct sample_frame){
                                called->id, called->code.end - called->code.start + 1, false});
}

static void reverse(sample_stack *frames)
{
    for (size_t low = 0, high = frames->count; low + 1 < high; low++) {
        struct sample_frame frame = frames->items[low];
        frames->items[low] = frames->items[--high];
        frames->items[high] = frame;
    }
}

uint8_t unwind_copy(struct sampled_space *space, struct sampled_code *code, struct sink sink,
                    int tid, const struct stack_copy *copy, uint64_t ns, sample_stack *frames)
{
    struct frame_registers registers = copy->registers;
    struct found_frame found;
    bool is_whole = false, follows_syscall = false;
    frames->count = 0;
    for (bool is_in_call = false;
         find_frame(space, code, sink, tid, registers.pc, is_in_call, &found);) {
        if (!frames->count) {
            found.function->self_ns += ns;
            follows_syscall = found.follows_syscall;
        }
        found.function->total_ns += ns;
        add_tail_caller(frames, found.callee);
        /* A handler was not called by the code that returns from it. */
        if (!frames->count || !found.rule->is_signal_frame)
            vector_push(frames, found.frame);
        is_whole = found.rule->caller.base && !found.rule->return_address.base;
        is_in_call = !found.rule->is_signal_frame;
        if (!step_out(copy, found.rule, &registers))
            break;
    }
    reverse(frames);
    if (!frames->count)
        return SAMPLE_IN_PROBE;
    return (is_whole ? SAMPLE_IS_WHOLE : 0) | (follows_syscall ? SAMPLE_AFTER_SYSCALL : 0);
}

bool unwind_return_address(struct sampled_space *space, struct sampled_code *code, struct sink sink,
                           int tid, uint64_t address, struct sample_frame *frame)
{
    struct found_frame found = {0};
    bool is_found = find_frame(space, code, sink, tid, address, true, &found);
    *frame = found.frame;
    return is_found;
}
