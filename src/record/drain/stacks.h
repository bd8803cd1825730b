/* The open frames of each stack in a traced process, and the stacks that no thread is on.
 *
 * Stack pointers are as events hold them, a fixed distance below the program's. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "record/drain/likeness.h"

/* No frame is larger, so a callee's stack pointer is at most this far below its caller's. */
#define FRAME_MOST_BYTES (64ULL << 20)

/* A frame's `symbol` is the one that entered it, or EVENT_ENTER plus its function where that is too
 * large for a symbol. Two kinds of frame are no calls: a stack's root, and a signal's, under its
 * handler. Their stack pointer is odd, so that no exit matches it. */
#define FRAME_OF_NO_CALL 0

struct stack_frame {
    uint64_t stack_pointer; /* where its return address is */
    uint32_t symbol;
    bool has_ended; /* only for zones, which may have to wait for the calls inside them */
    /* A tail call's frame has its caller's stack pointer. The frames that share one are a chain. */
    uint8_t chaining;   /* an enum chaining */
    uint16_t heads_for; /* after a tail call whose target has no frame yet: see tail_calls.h */
};

enum chaining {
    CHAINING_NONE,
    CHAINING_JUMPED_TO,
    CHAINING_IN_LOOP, /* the chain came back to a function in it, and nests no deeper */
};

/* What a signal interrupted. */
struct interruption {
    uint64_t stack_pointer, left_at;
};

/* A frame that a trigger watches. */
struct timed_frame {
    size_t depth; /* the count of frames with it */
    uint64_t tick, segment;
};

/* A call into the runtime that -x leaves out. */
struct hidden_call {
    uint64_t stack_pointer;
    size_t depth; /* the count of frames around it */
};

/* The latest, which counts until the thread makes a call. Only --libcalls tells of them. */
struct tail_call {
    uint64_t stack_pointer, calls_before;
    bool is_inner;
};

struct stack {
    uint32_t id;
    VECTOR(struct stack_frame) frames;
    VECTOR(struct interruption) interruptions; /* one for each signal's frame */
    uint64_t left_at;         /* the stack pointer at which it is being left, or was; else 0 */
    struct likeness likeness; /* as it was then */
    uint64_t suspended_tick;
    uint64_t jumped_tick; /* of the latest tail call */
    VECTOR(struct timed_frame) timed;
    VECTOR(struct hidden_call) hidden;
    struct tail_call tail_call;
    size_t ended_zone; /* the index of the outermost zone that `has_ended`, or 0 */
    uint64_t ended_zone_tick;
    struct stack *next; /* suspended in the same page */
};

/* With the thread that is on the stack, and the tick that it has reached. */
typedef void stack_visitor(void *argument, const struct stack *stack, uint32_t thread,
                           uint64_t tick);

/* Numbers for the stacks of all processes. */
struct stack_ids {
    uint32_t count;
    VECTOR(uint32_t) unused;
};

struct stack *stack_new(struct stack_ids *ids);
/* `ids` is NULL for a stack that has no number. */
void stack_free(struct stack_ids *ids, struct stack *stack);

static inline uint32_t stack_depth(const struct stack *stack)
{
    return stack->frames.count - 1 - stack->interruptions.count;
}

/* How many frames lie outside the chain of which frame `count` - 1 is a part. */
static inline size_t stack_below_chain(const struct stack *stack, size_t count)
{
    const struct stack_frame *frames = stack->frames.items;
    while (frames[count - 1].chaining &&
           frames[count - 2].stack_pointer == frames[count - 1].stack_pointer)
        count--;
    return count - 1;
}

/* How many frames stay if execution is now at `stack_pointer`: all up to the innermost one that is
 * at or above it. 0 if it lies on no part of this stack. Frames of signals are passed only if
 * `crosses_signals`. */
size_t stack_frames_kept(const struct stack *stack, uint64_t stack_pointer, bool crosses_signals);

/* Keyed by the page that each was left in. */
typedef struct map suspended_stacks;

/* Coroutines that copy their frames are all left in one page, and so are those that end without
 * returning and whose memory is used again. Past a limit, this returns the oldest there, which is
 * no more. */
struct stack *suspended_add(suspended_stacks *suspended, struct stack *stack);

/* Where a thread goes on after its stack pointer was replaced. */
struct arrival {
    uint64_t stack_pointer;
    bool swaps;   /* the old stack pointer was saved */
    bool returns; /* from the frame just below */
    const struct likeness *likeness;
};

/* How far below its setjmp a coroutine may have been left by a longjmp. */
#define LONGJMP_MOST_BYTES (64 << 10)

/* The stack that is most like the one arrived at, and of those the one that was left nearest below.
 */
struct stack *suspended_find(const suspended_stacks *suspended, struct arrival arrival);
void suspended_remove(suspended_stacks *suspended, struct stack *stack);

/* Empties the set, and gives its stacks as a list. */
struct stack *suspended_take_all(suspended_stacks *suspended);

/* Code that changes stacks saves at most this much between the stack pointer that it stores and its
 * caller.
 */
#define STACK_CHANGE_MOST_BYTES 1024
