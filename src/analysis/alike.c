#include "analysis/alike.h"

#include "base/map.h"

enum {
    /* It fits the L2 cache. */
    TABLE_BITS = 14,
    MOST_DEPTH = 256,
    /* Searched for a long delta at a time. */
    BATCH_EVENTS = 1024,
    /* A kind of call is one word: from the top, a bit for the outermost and then these. */
    READ_BITS = 11,
    TICK_BITS = 20,
    SYMBOL_BITS = 16,
};

/* A moment is the reads of the clock so far above the ticks, which one block can't make overflow.
 */
#define ONE_READ (1ULL << 32)
/* The bits that the difference of two moments may have, to fit in a kind. */
#define SHORT_SPAN (((1ULL << READ_BITS) - 1) * ONE_READ + (1ULL << TICK_BITS) - 1)

struct entry {
    uint64_t kind, count;
};

struct begun_call {
    uint64_t start;
    uint32_t symbols; /* its caller's above its own */
};

struct alike {
    void (*add)(void *context, const struct alike_calls *calls);
    void *context;
    struct begun_call stack[MOST_DEPTH + 1]; /* the first is the frame that it started in */
    struct entry table[1 << TABLE_BITS];
};

struct alike *alike_open(void (*add)(void *context, const struct alike_calls *calls), void *context)
{
    struct alike *alike = allocate(1, sizeof *alike);
    alike->add = add;
    alike->context = context;
    return alike;
}

static __attribute__((noinline)) void hand_on(const struct alike *alike, uint32_t symbols,
                                              uint64_t span, bool is_outermost, uint64_t count)
{
    alike->add(alike->context,
               &(struct alike_calls){.function = (uint16_t)symbols - EVENT_ENTER,
                                     .caller = (symbols >> SYMBOL_BITS) - EVENT_ENTER,
                                     .count = count,
                                     .ticks = span % ONE_READ,
                                     .reads_within = span / ONE_READ,
                                     .is_outermost = is_outermost});
}

static __attribute__((noinline)) void replace(const struct alike *alike, struct entry *entry,
                                              uint64_t kind)
{
    uint64_t span = entry->kind >> 2 * SYMBOL_BITS;
    if (entry->count)
        hand_on(alike, entry->kind,
                (span % (1 << TICK_BITS) + (span >> TICK_BITS) * ONE_READ) & SHORT_SPAN,
                entry->kind >> 63, entry->count);
    *entry = (struct entry){kind, 0};
}

static ALWAYS_INLINE void count_short(struct alike *alike, uint32_t symbols, uint64_t ticks,
                                      uint64_t reads_within, bool is_outermost)
{
    uint64_t kind = (uint64_t)is_outermost << 63 |
                    (reads_within << TICK_BITS | ticks) << 2 * SYMBOL_BITS | symbols;
    struct entry *entry = &alike->table[kind * HASH_SPREAD >> (64 - TABLE_BITS)];
    if (unlikely(entry->kind != kind))
        replace(alike, entry, kind);
    entry->count++;
}

struct position {
    struct begun_call *top;
    const struct begun_call *ceiling;
    uint64_t now;
};

/* No delta before `end` is long. Returns the place of the first event that it left. */
static size_t take_batch(struct alike *alike, struct position *position,
                         const struct sprint *sprint, size_t end, uint32_t stack,
                         struct open_frames *open_frames)
{
    const uint16_t *symbols = sprint->symbols;
    const uint8_t *deltas = sprint->deltas, *reads = sprint->function_reads;
    struct begun_call *top = position->top;
    uint64_t now = position->now;
    size_t at = sprint->at;
    for (; at < end; at++) {
        if (symbols[at] == EVENT_RETURN) {
            if (unlikely(top == alike->stack))
                break;
            now += deltas[at];
            uint64_t span = now - top->start;
            bool is_outermost = !--open_frames[(uint16_t)top->symbols - EVENT_ENTER].count;
            if (unlikely(span & ~SHORT_SPAN))
                hand_on(alike, top->symbols, span, is_outermost, 1);
            else
                count_short(alike, top->symbols, span % ONE_READ, span / ONE_READ, is_outermost);
            top--;
            continue;
        }
        uint32_t function = symbols[at] - EVENT_ENTER;
        if (unlikely(function >= sprint->function_count || open_frames[function].stack != stack))
            break;
        uint32_t both = top->symbols << SYMBOL_BITS | symbols[at];
        uint64_t entered = reads[function] * ONE_READ + deltas[at];
        if (at + 1 < end && symbols[at + 1] == EVENT_RETURN) {
            now += entered + deltas[at + 1];
            count_short(alike, both, deltas[++at], 0, !open_frames[function].count);
            continue;
        }
        if (unlikely(top == position->ceiling))
            break;
        now += entered;
        open_frames[function].count++;
        *++top = (struct begun_call){now, both};
    }
    position->top = top;
    position->now = now;
    return at;
}

void alike_sprint(struct alike *alike, struct sprint *sprint, struct track *track,
                  struct open_frames *open)
{
    /* NO_FUNCTION wraps around to a symbol that no function has. */
    struct begun_call *floor = alike->stack;
    floor->symbols = sprint->top->function + EVENT_ENTER;
    if (floor->symbols > UINT16_MAX)
        return;
    struct position position = {floor, floor + MIN(sprint->ceiling - sprint->top, MOST_DEPTH), 0};
    for (bool goes_on = sprint->at < sprint->count; goes_on;) {
        size_t end = MIN(sprint->at + BATCH_EVENTS, sprint->count);
        const uint8_t *first_long =
            memchr(sprint->deltas + sprint->at, DELTA_LONG, end - sprint->at);
        sprint->at = take_batch(alike, &position, sprint,
                                first_long ? (size_t)(first_long - sprint->deltas) : end,
                                track->stack, open);
        goes_on = sprint->at == end && end < sprint->count;
    }
    for (const struct begun_call *call = floor + 1; call <= position.top; call++) {
        struct frame *frame = ++sprint->top;
        frame->function = (uint16_t)call->symbols - EVENT_ENTER;
        frame->is_call = true;
        frame->reads = sprint->function_reads[frame->function];
        frame_start(frame, track->now - sprint->idle + call->start % ONE_READ,
                    sprint->reads + call->start / ONE_READ);
    }
    track->now += position.now % ONE_READ;
    sprint->reads += position.now / ONE_READ;
}

void alike_close(struct alike *alike)
{
    for (size_t i = 0; i < COUNT_OF(alike->table); i++)
        replace(alike, &alike->table[i], 0);
    free(alike);
}
