#include "record/drain/stacks.h"

#include "target/process.h"

/* How far above a stack's outermost frame its untraced callers may reach. */
#define UNTRACED_MOST_BYTES (1ULL << 20)
/* Each change of stack looks at them all. */
#define MOST_IN_PAGE 1024

struct stack *stack_new(struct stack_ids *ids)
{
    struct stack *stack = allocate(1, sizeof *stack);
    if (ids)
        stack->id = ids->unused.count ? vector_pop(&ids->unused) : ids->count++;
    vector_push(&stack->frames, (struct stack_frame){.stack_pointer = 1});
    return stack;
}

void stack_free(struct stack_ids *ids, struct stack *stack)
{
    if (ids)
        vector_push(&ids->unused, stack->id);
    vector_free(&stack->frames);
    vector_free(&stack->interruptions);
    vector_free(&stack->timed);
    vector_free(&stack->hidden);
    free(stack);
}

size_t stack_frames_kept(const struct stack *stack, uint64_t stack_pointer, bool crosses_signals)
{
    const struct stack_frame *frames = stack->frames.items;
    size_t signals = stack->interruptions.count;
    /* Below where a handler's frames end, they are of another stack, such as an alternate one. */
    uint64_t floor = crosses_signals ? stack->left_at : 0;
    for (size_t count = stack->frames.count; count; count--) {
        const struct stack_frame *frame = &frames[count - 1];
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
    uint64_t *first = map_insert(suspended, stack->left_at / PAGE_BYTES);
    stack->next = (struct stack *)*first;
    *first = (uint64_t)stack;
    for (size_t count = 1; stack->next; stack = stack->next)
        if (++count > MOST_IN_PAGE)
            return take(stack->next);
    return NULL;
}

/* A swap comes back to the innermost frame, and a longjmp to any. */
static bool spans(const struct stack *stack, struct arrival arrival, uint64_t distance)
{
    const struct stack_frame *frame =
        arrival.swaps ? vector_last(&stack->frames) : &stack->frames.items[1];
    uint64_t above = arrival.stack_pointer - stack->left_at;
    bool is_here = frame->symbol != FRAME_OF_NO_CALL &&
                   frame->stack_pointer - stack->left_at <= FRAME_MOST_BYTES;
    if (!is_here || (!arrival.swaps && above <= STACK_CHANGE_MOST_BYTES))
        return above <= STACK_CHANGE_MOST_BYTES;
    return above <= distance && arrival.stack_pointer <= frame->stack_pointer + sizeof(void *);
}

struct stack *suspended_find(const suspended_stacks *suspended, struct arrival arrival)
{
    struct stack *best = NULL;
    int best_common = 0;
    uint64_t distance = arrival.swaps ? STACK_CHANGE_MOST_BYTES : LONGJMP_MOST_BYTES;
    uint64_t last_page =
        (arrival.stack_pointer - MIN(distance, arrival.stack_pointer)) / PAGE_BYTES;
    for (uint64_t page = arrival.stack_pointer / PAGE_BYTES + 1;
         suspended->count && page-- > last_page;) {
        struct stack **first = first_in_page(suspended, page);
        for (struct stack *stack = first ? *first : NULL; stack; stack = stack->next) {
            if (!spans(stack, arrival, distance))
                continue;
            int common = likeness_compare(&stack->likeness, arrival.likeness);
            if (!best || common > best_common ||
                (common == best_common && stack->left_at > best->left_at)) {
                best = stack;
                best_common = common;
            }
        }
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
