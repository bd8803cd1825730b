#include "record/stacks.h"

#include "os/process.h"

/* How far above a stack's outermost frame its untraced callers may reach. */
#define UNTRACED_MOST_BYTES (1ULL << 20)

struct stack *stack_new(struct stack_ids *ids)
{
    struct stack *stack = allocate(1, sizeof *stack);
    stack->id = ids->unused.count ? vector_pop(&ids->unused) : ids->count++;
    vector_push(&stack->frames, (struct frame){1, FRAME_OF_NO_CALL});
    return stack;
}

void stack_free(struct stack_ids *ids, struct stack *stack)
{
    vector_push(&ids->unused, stack->id);
    vector_free(&stack->frames);
    vector_free(&stack->interruptions);
    free(stack);
}

size_t stack_frames_kept(const struct stack *stack, uint64_t stack_pointer, bool crosses_signals)
{
    const struct frame *frames = stack->frames.items;
    size_t signals = stack->interruptions.count;
    /* Below where a handler's frames end, they are of another stack, such as an alternate one. */
    uint64_t floor = crosses_signals ? stack->left_at : 0;
    for (size_t count = stack->frames.count; count; count--) {
        const struct frame *frame = &frames[count - 1];
        if (frame->symbol != FRAME_OF_NO_CALL) {
            if (stack_pointer >= floor && frame->stack_pointer - stack_pointer <= FRAME_MOST_BYTES)
                return count;
        } else if (crosses_signals && signals) {
            floor = stack->interruptions.items[--signals].stack_pointer;
        } else {
            uint64_t outermost =
                count < stack->frames.count && frame[1].symbol ? frame[1].stack_pointer : floor;
            return stack_pointer - outermost <= UNTRACED_MOST_BYTES ? count : 0;
        }
    }
    return 0;
}

static struct stack **first_in_page(const suspended_stacks *suspended, uint64_t page)
{
    return (struct stack **)map_find(suspended, page);
}

void suspended_remove(suspended_stacks *suspended, struct stack *stack)
{
    uint64_t page = stack->left_at / PAGE_BYTES;
    struct stack **first = first_in_page(suspended, page), **link = first;
    while (*link != stack)
        link = &(*link)->next;
    *link = stack->next;
    if (!*first)
        map_remove(suspended, page);
}

struct stack *suspended_add(suspended_stacks *suspended, struct stack *stack)
{
    struct stack *replaced = suspended_find(suspended, stack->left_at, 0);
    if (replaced)
        suspended_remove(suspended, replaced);
    uint64_t *first = map_insert(suspended, stack->left_at / PAGE_BYTES);
    stack->next = (struct stack *)*first;
    *first = (uint64_t)stack;
    return replaced;
}

static bool spans(const struct stack *stack, uint64_t stack_pointer, uint64_t distance)
{
    uint64_t above = stack_pointer - stack->left_at;
    return above <= distance &&
           (above <= SWITCH_MOST_BYTES ||
            stack_pointer <= stack->frames.items[1].stack_pointer + sizeof(void *));
}

struct stack *suspended_find(const suspended_stacks *suspended, uint64_t stack_pointer,
                             uint64_t distance)
{
    struct stack *best = NULL;
    uint64_t last_page = (stack_pointer - MIN(distance, stack_pointer)) / PAGE_BYTES;
    for (uint64_t page = stack_pointer / PAGE_BYTES + 1;
         suspended->count && !best && page-- > last_page;) {
        struct stack **first = first_in_page(suspended, page);
        for (struct stack *stack = first ? *first : NULL; stack; stack = stack->next)
            if (spans(stack, stack_pointer, distance) && (!best || stack->left_at > best->left_at))
                best = stack;
    }
    return best;
}

struct stack *suspended_take_all(suspended_stacks *suspended)
{
    struct stack *all = NULL;
    for (size_t i = 0; i < suspended->capacity; i++) {
        for (struct stack *stack = (struct stack *)suspended->entries[i].value, *next; stack;
             stack = next) {
            next = stack->next;
            stack->next = all;
            all = stack;
        }
    }
    map_free(suspended);
    return all;
}
