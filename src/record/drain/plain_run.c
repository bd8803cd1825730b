#include "record/drain/plain_run.h"

#include "source/timebase.h"

/* Its symbol, and above that all that makes its end need care. */
static inline uint64_t last_word(const struct stack_frame *frame)
{
    _Static_assert(sizeof *frame == offsetof(struct stack_frame, symbol) + sizeof(uint64_t), "");
    uint64_t word;
    memcpy(&word, (const char *)frame + offsetof(struct stack_frame, symbol), sizeof word);
    return word;
}

/* Whether a call or a return comes next can't be predicted, so no branch asks: the only ones are
 * for the rare event that needs care. The index counts up to 0, which spares a register and a test.
 */
static inline __attribute__((always_inline)) size_t take_events(struct plain_run *run,
                                                                const struct raw_event *event,
                                                                size_t count, bool has_brief_calls)
{
    const struct plain_run fixed = *run;
    uint16_t *symbols_end = fixed.symbols + count;
    uint8_t *deltas_end = fixed.deltas + count;
    struct stack_frame *top = fixed.top;
    uint64_t elapsed = 0;
    ptrdiff_t at = -(ptrdiff_t)count;
    for (; at; at++, event++) {
        __builtin_prefetch(event + EVENTS_AHEAD);
        uint64_t site = event->site, clock;
        uint32_t symbol;
        if (unlikely(site >= fixed.known_count) ||
            unlikely(__builtin_sub_overflow((uint32_t)fixed.known[site], 1U, &symbol)))
            break;
        memcpy(&clock, (const char *)event + offsetof(struct raw_event, site) - sizeof clock,
               sizeof clock);
        /* Masks, of all ones or none. */
        uint64_t enters = (site & SITE_EXIT) - 1;
        uint64_t is_untimed =
            has_brief_calls ? -(uint64_t)(clock >> (64 - EVENT_CLOCK_BITS) == 0) & ~enters : 0;
        uint64_t tick = (unsigned __int128)(clock - fixed.edge) * fixed.reciprocal >> 64;
        uint64_t delta = (tick - elapsed) & ~is_untimed, stack_pointer = event->stack;
        if (unlikely(delta >= DELTA_LONG) || unlikely(last_word(top) >> 32 & ~enters) ||
            unlikely(top->stack_pointer - stack_pointer + enters > (enters & FRAME_MOST_BYTES)))
            break;
        top[1].stack_pointer = stack_pointer;
        memcpy((char *)&top[1] + offsetof(struct stack_frame, symbol), &(uint64_t){symbol},
               sizeof(uint64_t));
        top = (struct stack_frame *)((char *)(top - 1) + (enters & 2 * sizeof *top));
        symbols_end[at] = symbol | (EVENT_AT_ONCE & is_untimed);
        deltas_end[at] = delta;
        elapsed = has_brief_calls ? elapsed + delta : tick;
    }
    run->top = top;
    run->elapsed = elapsed;
    return count + at;
}

size_t plain_run_take(struct plain_run *run, const struct raw_event *events, size_t count)
{
    return run->has_brief_calls ? take_events(run, events, count, true)
                                : take_events(run, events, count, false);
}
