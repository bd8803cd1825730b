#include "record/drain/plain_run.h"

#include "record/drain/tail_calls.h"
#include "source/timebase.h"

/* Its symbol, and above that all that makes its end need care. */
static inline uint64_t last_word(const struct stack_frame *frame)
{
    _Static_assert(sizeof *frame == offsetof(struct stack_frame, symbol) + sizeof(uint64_t), "");
    uint64_t word;
    memcpy(&word, (const char *)frame + offsetof(struct stack_frame, symbol), sizeof word);
    return word;
}

/* In the top bits of a word. */
static inline uint64_t clock_of(const struct raw_event *event)
{
    uint64_t clock;
    memcpy(&clock, (const char *)event + offsetof(struct raw_event, site) - sizeof clock,
           sizeof clock);
    return clock;
}

static inline uint64_t tick_of(const struct plain_run *run, uint64_t clock)
{
    return (unsigned __int128)(clock - run->edge) * run->reciprocal >> 64;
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
    uint64_t elapsed = fixed.elapsed;
    ptrdiff_t at = -(ptrdiff_t)count;
    for (; at; at++, event++) {
        __builtin_prefetch(event + EVENTS_AHEAD);
        uint64_t site = event->site, clock = clock_of(event);
        uint32_t symbol;
        if (unlikely(site >= fixed.known_count) ||
            unlikely(__builtin_sub_overflow((uint32_t)fixed.known[site], 1U, &symbol)))
            break;
        /* Masks, of all ones or none. */
        uint64_t enters = (site & SITE_EXIT) - 1;
        uint64_t is_untimed =
            has_brief_calls ? -(uint64_t)(clock >> (64 - EVENT_CLOCK_BITS) == 0) & ~enters : 0;
        uint64_t tick = tick_of(&fixed, clock);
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
    run->symbols = symbols_end + at;
    run->deltas = deltas_end + at;
    return count + at;
}

static inline void add_symbol(struct plain_run *run, uint16_t symbol, uint8_t delta)
{
    *run->symbols++ = symbol;
    *run->deltas++ = delta;
    run->elapsed += delta;
}

/* Takes a tail call with the event that it led to, or the return that ends a chain, as
 * tail_calls.c would. It leaves loops and all that is inferred to that. */
static inline size_t take_chain(struct plain_run *run, const struct raw_event *events, size_t count)
{
    struct stack_frame *top = run->top, *first = top;
    bool jumps = event_is_mark(events, MARK_TAIL_CALL);
    if (count <= jumps || (!jumps && top->heads_for))
        return 0;
    struct raw_event event = events[jumps];
    uint32_t number = event.site >> SITE_KIND_BITS, kind = event.site % (1 << SITE_KIND_BITS);
    uint32_t known = event.site < run->known_count ? run->known[event.site] : 0;
    uint64_t clock = clock_of(&event);
    uint64_t delta = clock >> (64 - EVENT_CLOCK_BITS) ? tick_of(run, clock) - run->elapsed : 0;
    if (events->stack != top->stack_pointer || event.stack != top->stack_pointer ||
        event.stack & 1 || top->has_ended || delta >= DELTA_LONG ||
        (jumps && (number >= run->entry_count ||
                   !tail_call_reaches(tail_call_heading(events), run->entries[number]))))
        return 0;
    bool loops = top->chaining == CHAINING_IN_LOOP || top->symbol == known - 1;
    while (first->chaining && first[-1].stack_pointer == event.stack)
        loops |= (--first)->symbol == known - 1;
    if (kind == SITE_ENTER && jumps && known && !loops) {
        top->heads_for = 0;
        *++run->top = (struct stack_frame){event.stack, known - 1, .chaining = CHAINING_JUMPED_TO};
        add_symbol(run, known - 1, delta);
    } else if (kind == SITE_EXIT && (size_t)(top - first) <= run->spare_symbols) {
        run->spare_symbols -= top - first;
        add_symbol(run, EVENT_RETURN, delta);
        while (--run->top >= first)
            add_symbol(run, EVENT_AT_ONCE, 0);
    } else {
        return 0;
    }
    return 1 + jumps;
}

size_t plain_run_take(struct plain_run *run, const struct raw_event *events, size_t count)
{
    size_t taken = 0;
    for (size_t more = 1; more; taken += more) {
        taken += run->has_brief_calls ? take_events(run, events + taken, count - taken, true)
                                      : take_events(run, events + taken, count - taken, false);
        more =
            run->entry_count && taken < count ? take_chain(run, events + taken, count - taken) : 0;
    }
    return taken;
}
