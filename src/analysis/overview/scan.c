#include "analysis/overview/scan.h"

#include <stdatomic.h>
#include <xxhash.h>

#include "analysis/sample_path.h"
#include "analysis/wording.h"
#include "base/parallel.h"

/* More than a tooltip shows. */
#define MOST_TEXT_BYTES 256
#define CELLS_IN_BLOCK 64
/* A block of no more events is kept whole. */
#define FEW_EVENTS 2048
/* In a frame's symbol, a call's flags are above its function. */
#define FLAGS_SHIFT 24
/* As many as parallel_for has workers at most. */
#define MOST_SCANS 16

/* One depth of a stack. */
struct local_frame {
    uint64_t start, argument;
    uint64_t cell;   /* in which a call at this depth last ended, plus the salt */
    uint32_t symbol; /* EVENT_ENTER + the function, and flags */
};

/* What --args says of a call. The type is 0 of a part that has not come. */
struct call_values {
    struct payload arguments, result;
};

struct local_stack {
    VECTOR(struct local_frame)
    frames; /* the first stands for the innermost frame of earlier blocks */
    VECTOR(struct call_values) values; /* for the frames that have CALL_HAS_VALUES */
    size_t top;
    uint64_t base; /* frames of earlier blocks that are still open */
    uint64_t salt; /* rises when the cells in the frames no longer apply */
};

struct scanner {
    struct scan *scan;
    const struct trace *trace;
    struct window window;
    struct map last_marks;             /* key -> 1 + the place of its last item */
    KEYED(const char *) counter_names; /* by hash */
    VECTOR(struct local_stack) locals; /* in the order of the scan's stacks */

    /* Of the run at hand. */
    struct stack_edge *edge;
    struct local_stack *local;
    uint64_t now;
};

/* Keeps the start of a long text, or else its end. */
static const char *keep_text(struct scanner *scanner, char *text, bool keeps_end)
{
    size_t length = strlen(text);
    if (length > MOST_TEXT_BYTES) {
        auto_free char *whole = text;
        text = keeps_end ? string_format("…%s", whole + length - MOST_TEXT_BYTES)
                         : string_format("%.*s…", MOST_TEXT_BYTES, whole);
    }
    return vector_push(&scanner->scan->texts, text);
}

static const char *keep_values(struct scanner *scanner, const struct local_frame *frame)
{
    const struct local_stack *local = scanner->local;
    const struct call_values *values = &local->values.items[frame - local->frames.items];
    char *arguments = payload_describe(&values->arguments);
    char *result = payload_describe(&values->result);
    /* Each is cut by itself, so that long arguments don't hide the result. */
    char *both = call_text(arguments ? keep_text(scanner, arguments, false) : NULL,
                           result ? keep_text(scanner, result, false) : NULL);
    return vector_push(&scanner->scan->texts, both);
}

static struct item call_of(struct scanner *scanner, const struct local_frame *frame, uint64_t depth)
{
    uint32_t function = frame->symbol % (1U << FLAGS_SHIFT) - EVENT_ENTER;
    unsigned flags = frame->symbol >> FLAGS_SHIFT;
    return (struct item){.start = frame->start,
                         .end = frame->start,
                         .value = flags & CALL_HAS_ARGUMENT ? frame->argument : 0,
                         .thread = scanner->edge->thread,
                         .stack = scanner->edge->stack,
                         .what = MIN(function, trace_unknown_function(scanner->trace)),
                         .row = MIN(depth, ROW_CALLS_END - 1),
                         .flags = flags,
                         .text = flags & CALL_HAS_VALUES ? keep_values(scanner, frame) : NULL};
}

static __attribute__((noinline)) void
keep_call(struct scanner *scanner, const struct local_frame *frame, uint64_t end, unsigned how)
{
    uint64_t depth = scanner->local->base + (frame - scanner->local->frames.items) - 1;
    if (depth >= ROW_CALLS_END || end < scanner->window.from || frame->start > scanner->window.to)
        return;
    struct item call = call_of(scanner, frame, depth);
    call.end = MAX(end, call.start);
    call.flags |= how;
    vector_push(&scanner->scan->items, call);
}

/* The new item. NULL if it is outside the window, or another stands for it. */
static struct item *keep_item(struct scanner *scanner, struct item mark)
{
    item_list *items = &scanner->scan->items;
    struct window window = scanner->window;
    if (mark.end < window.from || mark.start > window.to)
        return NULL;
    uint64_t *last = map_insert(&scanner->last_marks, item_key(&mark));
    if (*last && window.level != LEVEL_EVERYTHING &&
        cell_of(items->items[*last - 1].end, window.level) == cell_of(mark.end, window.level)) {
        items->items[*last - 1].merged++;
        return NULL;
    }
    vector_push(items, mark);
    *last = items->count;
    return vector_last(items);
}

/* It ends now. */
static struct item *keep_mark(struct scanner *scanner, enum row row, uint64_t start, uint32_t what)
{
    return keep_item(scanner, (struct item){.start = MIN(start, scanner->now),
                                            .end = scanner->now,
                                            .thread = scanner->edge->thread,
                                            .what = what,
                                            .row = row});
}

static void keep_sample(struct scanner *scanner, const struct sample *sample)
{
    if (!sample_is_work(sample) || !sample->depth)
        return;
    struct item *mark = keep_item(
        scanner, (struct item){.start = sample->tick,
                               .end = sample->tick,
                               .value = sample->ns,
                               .thread = MIN(sample->thread, trace_unknown_thread(scanner->trace)),
                               .what = sample->sampler,
                               .row = ROW_SAMPLE});
    if (mark)
        mark->text = keep_text(scanner, sample_text(scanner->trace, sample), true);
}

/* Those before the window too, since the last of them holds at its start. */
static void keep_counter(struct scanner *scanner, const struct payload *payload)
{
    if (scanner->now > scanner->window.to)
        return;
    uint32_t hash = XXH3_64bits(payload->bytes, payload->size);
    const char *name = *keyed_item(&scanner->counter_names, hash,
                                   keep_text(scanner, counter_name(payload), false));
    vector_push(&scanner->scan->items, (struct item){.start = scanner->now,
                                                     .end = scanner->now,
                                                     .value = payload->number,
                                                     .thread = scanner->edge->thread,
                                                     .stack = hash,
                                                     .row = ROW_COUNTER,
                                                     .low = (float)payload->value,
                                                     .high = (float)payload->value,
                                                     .text = name});
}

static void keep_payload(struct scanner *scanner, const struct payload *payload, enum row row)
{
    struct item *mark = keep_mark(scanner, row, scanner->now, payload->type);
    if (!mark)
        return;
    bool is_text;
    mark->value = payload->number;
    if (row == ROW_EVENT)
        mark->text = keep_text(scanner, event_content(payload, &is_text), false);
}

static void take_values(struct local_stack *local, const struct payload *payload)
{
    struct local_frame *top = &local->frames.items[local->top];
    struct call_values *values = vector_at(&local->values, local->top);
    if (!(top->symbol >> FLAGS_SHIFT & CALL_HAS_VALUES))
        *values = (struct call_values){0};
    top->symbol |= CALL_HAS_VALUES << FLAGS_SHIFT;
    struct payload *part = payload->type == PAYLOAD_VALUES ? &values->arguments : &values->result;
    *part = *payload;
}

static void take_payload(struct scanner *scanner, struct payload payload)
{
    struct local_frame *top = &scanner->local->frames.items[scanner->local->top];
    switch (payload.type) {
    case PAYLOAD_EVENT:
    case PAYLOAD_TYPED_EVENT:
        keep_payload(scanner, &payload, ROW_EVENT);
        break;
    case PAYLOAD_COUNTER:
        keep_counter(scanner, &payload);
        break;
    case PAYLOAD_FRAME:
        keep_payload(scanner, &payload, ROW_FRAME);
        break;
    case PAYLOAD_FLOW_BEGIN:
    case PAYLOAD_FLOW_STEP:
    case PAYLOAD_FLOW_END:
        keep_payload(scanner, &payload, ROW_FLOW);
        break;
    case PAYLOAD_KERNEL_LOST:
        keep_payload(scanner, &payload, ROW_LOST);
        break;
    case PAYLOAD_ARGUMENT:
        top->symbol |= CALL_HAS_ARGUMENT << FLAGS_SHIFT;
        top->argument = payload.number;
        break;
    case PAYLOAD_VALUES:
    case PAYLOAD_RESULT:
        take_values(scanner->local, &payload);
        break;
    case PAYLOAD_BLOCKED:
    case PAYLOAD_PREEMPTED:
        scanner->edge->away = payload.type;
        scanner->edge->away_since = scanner->now;
        break;
    default:
        break;
    }
}

static void open_frame(struct scanner *scanner, uint64_t function, unsigned flags)
{
    function = MIN(function, trace_unknown_function(scanner->trace));
    struct local_frame *frame = &scanner->local->frames.items[++scanner->local->top];
    frame->start = scanner->now;
    frame->symbol = (function + EVENT_ENTER) | flags << FLAGS_SHIFT;
    scanner->scan->seen[scan_symbol(function)] = true;
}

static void close_frame(struct scanner *scanner, unsigned how)
{
    struct local_stack *local = scanner->local;
    if (!local->top) {
        struct item end = call_of(scanner, local->frames.items, 0);
        end.end = scanner->now;
        end.flags |= how;
        vector_push(&scanner->edge->closed, end);
        local->frames.items[0].symbol = 0;
        local->base -= local->base > 0;
        local->salt++;
        return;
    }
    struct local_frame *frame = &local->frames.items[local->top--];
    local->salt += scanner->window.level == LEVEL_EVERYTHING;
    uint64_t cell = cell_of(scanner->now, scanner->window.level) + local->salt;
    if (frame->cell != cell)
        keep_call(scanner, frame, scanner->now, how);
    frame->cell = cell;
}

/* Any event of a run. */
static void take_event(struct scanner *scanner, const struct event *event)
{
    struct stack_edge *edge = scanner->edge;
    scanner->now = MAX(scanner->now, event->tick);
    if (event->type == EVENT_IS_PAUSE) {
        keep_mark(scanner, ROW_PAUSE, event->since, 0);
        return;
    }
    edge->woke = MIN(edge->woke, scanner->now);
    if (edge->away)
        keep_mark(scanner, ROW_OFF_CPU, edge->away_since, edge->away);
    edge->away = 0;
    if (event->type == EVENT_IS_ENTRY)
        open_frame(scanner, event->entry.function, event->entry.is_call ? 0 : CALL_IS_INHERITED);
    else if (event->type == EVENT_IS_END)
        close_frame(scanner, event->how);
    else if (event->type == EVENT_IS_PAYLOAD)
        take_payload(scanner, event->payload);
    else
        keep_payload(scanner, &(struct payload){.number = event->lost}, ROW_LOST);
}

/* Takes the cursor's next events for as long as they are plain calls and returns. Which of the two
 * comes next is hard to predict, so no branch asks: a return too fills the frame above the top,
 * where that does no harm. */
static void take_plain_events(struct scanner *scanner, struct event_cursor *cursor)
{
    const uint16_t *symbols = cursor->packed.symbols;
    const uint8_t *deltas = cursor->packed.deltas;
    size_t at = cursor->packed.at, end = cursor->packed.end;
    uint8_t *seen = scanner->scan->seen;
    struct local_stack *local = scanner->local;
    struct local_frame *floor = local->frames.items, *top = floor + local->top;
    const unsigned shift = scanner->window.level - 1;
    const uint64_t salt = local->salt;
    uint64_t now = scanner->now;
    for (; at < end; at++) {
        uint32_t symbol = symbols[at], delta = deltas[at];
        if (unlikely(symbol - 1 < EVENT_ENTER - 1 || delta == DELTA_LONG || top == floor))
            break;
        now += delta;
        uint64_t cell = (now >> shift) + salt;
        uint64_t returns = -(uint64_t)(symbol == EVENT_RETURN);
        if (unlikely((top->cell ^ cell) & returns)) {
            top->cell = cell;
            keep_call(scanner, top, now, EVENT_RETURN);
        }
        seen[symbol] = true;
        top[1].start = now;
        top[1].symbol = symbol;
        top += (int64_t)returns | 1;
    }
    local->top = top - floor;
    scanner->now = now;
    event_cursor_skip(cursor, at, now);
}

static void start_run(struct scanner *scanner, const struct event_run *run)
{
    struct scan *scan = scanner->scan;
    uint32_t thread = MIN(run->thread, trace_unknown_thread(scanner->trace));
    keyed_item(&scan->threads, thread, (struct thread_edge){thread, .first_stack = run->stack})
        ->last_stack = run->stack;
    scanner->edge = keyed_item(
        &scan->stacks, run->stack,
        (struct stack_edge){.stack = run->stack, .depth = run->depth, .woke = NEVER_WOKE});
    struct local_stack *local = scanner->local =
        vector_at(&scanner->locals, scanner->edge - scan->stacks.items);
    if (!local->salt)
        *local = (struct local_stack){.base = run->depth, .salt = 1};
    scanner->edge->thread = thread;
    scanner->now = MAX(run->start, scanner->edge->reached);
    /* The stack's number may have gone to another thread, and so to another lane. */
    local->salt += !run->depth;
    vector_resize(&local->frames, MAX(local->frames.count, local->top + run->events + 2));
}

/* Long deltas count as short ones, so that a thread that slept doesn't blur the others. */
static unsigned level_of_block(const struct event_block *block)
{
    enum {
        STRIDE = 61 /* a prime, to stay out of tick with loops */
    };
    if (block->event_count <= FEW_EVENTS)
        return LEVEL_EVERYTHING;
    uint64_t busy = 0;
    for (size_t i = 0; i < block->event_count; i += STRIDE)
        busy += (uint64_t)block->deltas[i] * STRIDE;
    return LEVEL_COARSEST - __builtin_clzll(busy / CELLS_IN_BLOCK | 1);
}

/* False if there was no block. */
static bool take_events(struct scanner *scanner, struct event_cursor *cursor)
{
    bool has_block = false;
    for (struct event event; event_next(cursor, &event);) {
        if (event.type == EVENT_IS_BLOCK) {
            has_block = true;
            if (scanner->scan->level == LEVEL_OF_BLOCK)
                scanner->scan->level = scanner->window.level = level_of_block(event.block.events);
        } else if (event.type == EVENT_IS_RUN) {
            start_run(scanner, event.run);
        } else if (event.type == EVENT_IS_SAMPLE) {
            keep_sample(scanner, &event.sample);
        } else if (!scanner->edge) {
            continue;
        } else if (event.type == EVENT_IS_RUN_END) {
            scanner->edge->reached = scanner->now;
            scanner->edge = NULL;
        } else {
            take_event(scanner, &event);
        }
        if (scanner->edge && scanner->window.level != LEVEL_EVERYTHING && !scanner->edge->away &&
            scanner->now == cursor->packed.tick)
            take_plain_events(scanner, cursor);
    }
    return has_block;
}

static void forget_block(struct scan *scan)
{
    vector_free_all(&scan->texts);
    vector_each (edge, &scan->stacks) {
        vector_free(&edge->closed);
        vector_free(&edge->opened);
    }
    keyed_free(&scan->stacks);
    keyed_free(&scan->threads);
    scan->items.count = 0;
}

static void finish(struct scanner *scanner)
{
    for (size_t i = 0; i < scanner->locals.count; i++) {
        struct local_stack *local = scanner->local = &scanner->locals.items[i];
        scanner->edge = &scanner->scan->stacks.items[i];
        for (size_t k = 1; k <= local->top; k++)
            vector_push(&scanner->edge->opened, call_of(scanner, &local->frames.items[k], 0));
        vector_free(&local->frames);
        vector_free(&local->values);
    }
    vector_free(&scanner->locals);
    map_free(&scanner->last_marks);
    keyed_free(&scanner->counter_names);
}

bool scan_block(struct scan *scan, const struct trace *trace, size_t position, struct window window)
{
    forget_block(scan);
    scan->seen = scan->seen ? memset(scan->seen, 0, SCAN_SYMBOLS) : allocate(SCAN_SYMBOLS, 1);
    scan->level = window.level;
    const struct indexed_block *block = &trace->index.blocks.items[position];
    struct trace_part part = WHOLE_TRACE;
    part.first_offset = position ? block[-1].offset + 1 : TRACE_HEADER_SIZE;
    part.end_offset = position + 1 < trace->index.blocks.count ? block->offset + 1 : UINT64_MAX;
    event_cursor_start(&scan->cursor, trace, part);
    struct scanner scanner = {.scan = scan, .trace = trace, .window = window};
    /* Samples may come before the block says what its level is. */
    scanner.window.level = window.level == LEVEL_OF_BLOCK ? LEVEL_EVERYTHING : window.level;
    bool has_block = take_events(&scanner, &scan->cursor);
    finish(&scanner);
    items_thin(&scan->items, scanner.window.level);
    return has_block;
}

void scan_free(struct scan *scan)
{
    forget_block(scan);
    vector_free(&scan->items);
    event_cursor_free(&scan->cursor);
    free(scan->seen);
}

struct scanning {
    void (*job)(void *context, size_t index, struct scan *scan);
    void *context;
    size_t count;
    atomic_size_t next;
};

static void scan_until_done(void *context, size_t worker)
{
    (void)worker;
    struct scanning *work = context;
    struct scan scan = {0};
    for (size_t index; (index = work->next++) < work->count;)
        work->job(work->context, index, &scan);
    scan_free(&scan);
}

void scan_in_parallel(size_t count, void (*job)(void *context, size_t index, struct scan *scan),
                      void *context)
{
    struct scanning work = {.job = job, .context = context, .count = count};
    parallel_for(MIN(count, MOST_SCANS), scan_until_done, &work);
}
