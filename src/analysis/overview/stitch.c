#include "analysis/overview/stitch.h"

#include "analysis/walk.h"

/* A walk from a bookmark then reads at most some 20 ms of blocks in vain. */
#define BLOCKS_A_BOOKMARK 16
/* Where more are open, bookmarks are rarer, so that they take at most 1 kB a block. */
#define FRAMES_A_BLOCK 32
/* An empty stack, to which a thread moves so that the one it was on is suspended. */
#define SPARE_STACK UINT32_MAX

void stitch_init(struct stitch *stitch, const struct trace *trace)
{
    size_t count = trace->described.threads.count;
    *stitch = (struct stitch){.trace = trace, .threads = allocate(count, sizeof *stitch->threads)};
    for (uint32_t thread = 0; thread < count; thread++)
        vector_push(&stitch->lanes, (struct view_lane){.kind = LANE_THREAD, .thread = thread});
}

static uint32_t known_thread(const struct stitch *stitch, uint32_t thread)
{
    return MIN(thread, trace_unknown_thread(stitch->trace));
}

static enum lane_kind lane_kind_of(const struct stitch *stitch, const struct item *item)
{
    const struct stitched_thread *thread = &stitch->threads[known_thread(stitch, item->thread)];
    if (item->row == ROW_COUNTER)
        return LANE_COUNTER;
    return row_is_calls(item->row) && thread->has_run && thread->own_stack != item->stack
               ? LANE_COROUTINE
               : LANE_THREAD;
}

/* A counter belongs to a process. */
static uint64_t lane_key(const struct stitch *stitch, const struct item *item)
{
    uint32_t pid = stitch->trace->described.threads.items[known_thread(stitch, item->thread)].pid;
    return (item->row == ROW_COUNTER ? (uint64_t)(pid & INT32_MAX) + 1 : 0) << 32 | item->stack;
}

uint32_t stitch_lane_of(const struct stitch *stitch, const struct item *item)
{
    if (lane_kind_of(stitch, item) == LANE_THREAD)
        return known_thread(stitch, item->thread);
    const struct view_lane *lane = keyed_find(&stitch->lanes, lane_key(stitch, item));
    return lane ? lane - stitch->lanes.items : NO_LANE;
}

/* Makes room for such an item, and returns its lane. */
static uint32_t widen_lane(struct stitch *stitch, const struct item *item)
{
    enum lane_kind kind = lane_kind_of(stitch, item);
    uint32_t thread = known_thread(stitch, item->thread);
    struct view_lane *lane =
        kind == LANE_THREAD
            ? &stitch->lanes.items[thread]
            : keyed_item(&stitch->lanes, lane_key(stitch, item),
                         (struct view_lane){kind, thread, item->stack, .name = item->text});
    if (row_is_calls(item->row))
        lane->depth = MAX(lane->depth, item->row + 1U);
    else
        lane->marks |= 1U << (item->row - ROW_CALLS_END);
    return lane - stitch->lanes.items;
}

static void add_spanning(struct stitch *stitch, struct item item)
{
    item.thread = known_thread(stitch, item.thread);
    uint32_t lane = widen_lane(stitch, &item);
    struct spanning_row *row =
        keyed_item(&stitch->rows, item_key(&item), (struct spanning_row){.lane = lane});
    item.end = MAX(item.end, item.start);
    vector_push(&row->items, item);
}

static void close_frame(struct stitch *stitch, struct open_stack *stack, const struct item *end)
{
    if (!stack->frames.count) {
        stack->missing -= stack->missing > 0;
        return;
    }
    struct item call = vector_pop(&stack->frames);
    stitch->open_frames--;
    if (end->flags & CALL_HAS_ARGUMENT)
        call.value = end->value;
    if (end->flags & CALL_HAS_VALUES)
        call.text = vector_push(
            &stitch->texts, call_text(call.flags & CALL_HAS_VALUES ? call.text : NULL, end->text));
    call.end = end->end;
    call.flags |= end->flags & (CALL_END_MASK | CALL_HAS_ARGUMENT | CALL_HAS_VALUES);
    if (row_is_calls(call.row))
        add_spanning(stitch, call);
}

static void end_absence(struct stitch *stitch, struct open_stack *stack, uint64_t end)
{
    if (stack->away)
        add_spanning(stitch, (struct item){.start = stack->away_since,
                                           .end = end,
                                           .thread = stack->thread,
                                           .what = stack->away,
                                           .row = ROW_OFF_CPU});
    stack->away = 0;
}

static void close_stack(struct stitch *stitch, struct open_stack *stack)
{
    end_absence(stitch, stack, stack->reached);
    while (stack->frames.count)
        close_frame(stitch, stack, &(struct item){.end = stack->reached, .flags = END_MISSING});
    stack->missing = 0;
}

void stitch_close_all(struct stitch *stitch)
{
    vector_each (stack, &stitch->stacks)
        close_stack(stitch, stack);
}

static void take_stack(struct stitch *stitch, const struct stack_edge *edge)
{
    struct open_stack *stack =
        keyed_item(&stitch->stacks, edge->stack, (struct open_stack){.number = edge->stack});
    if (stack->missing + stack->frames.count != edge->depth) {
        close_stack(stitch, stack);
        stack->missing = edge->depth;
        stitch->has_gaps = true;
    }
    if (edge->woke != NEVER_WOKE) {
        end_absence(stitch, stack, edge->woke);
        stack->away = edge->away;
        stack->away_since = edge->away_since;
    }
    vector_each (end, &edge->closed)
        close_frame(stitch, stack, end);
    vector_each (call, &edge->opened) {
        call->row = MIN(stack->missing + stack->frames.count, ROW_CALLS_END);
        if (row_is_calls(call->row))
            widen_lane(stitch, call);
        vector_push(&stack->frames, *call);
        stitch->open_frames++;
    }
    stack->thread = known_thread(stitch, edge->thread);
    stack->reached = edge->reached;
}

static void take_digest(struct stitch *stitch, const struct block_digest *digest)
{
    struct cursor edges = digest->edges, last_items = digest->last_items;
    for (uint64_t left = cursor_varint(&edges); left && !edges.failed; left--) {
        struct thread_edge edge;
        fields_read(&edges, thread_edge_fields, &edge);
        struct stitched_thread *thread = &stitch->threads[known_thread(stitch, edge.thread)];
        *thread = (struct stitched_thread){
            true, thread->has_run ? thread->own_stack : edge.first_stack, edge.last_stack};
    }
    struct stack_edge edge = {0};
    while (cursor_left(&edges)) {
        digest_read_stack(&edges, &edge);
        take_stack(stitch, &edge);
    }
    vector_free(&edge.closed);
    vector_free(&edge.opened);

    auto_vector item_list items = {0};
    items_read(&last_items, 0, UINT64_MAX, &items);
    vector_each (item, &items) {
        if (item->row == ROW_COUNTER)
            add_spanning(stitch, *item);
        else
            widen_lane(stitch, item);
    }
}

static void add_event(struct bookmark *bookmark, enum event_symbol symbol)
{
    vector_push(&bookmark->symbols, symbol);
    vector_push(&bookmark->deltas, 0);
    vector_last(&bookmark->runs)->events++;
}

static void reopen(struct bookmark *bookmark, const struct open_stack *stack, bool is_running)
{
    vector_push(&bookmark->runs, (struct event_run){.thread = stack->thread,
                                                    .stack = stack->number,
                                                    .depth = stack->missing});
    vector_each (frame, &stack->frames) {
        add_event(bookmark, EVENT_INHERIT);
        buffer_varint(&bookmark->operands, frame->what);
    }
    if (!is_running) {
        vector_push(&bookmark->runs,
                    (struct event_run){.thread = stack->thread, .stack = SPARE_STACK});
    } else if (stack->away) {
        add_event(bookmark, EVENT_PAYLOAD);
        payload_write(&bookmark->operands, &(struct payload){.type = stack->away});
    }
}

static void add_bookmark_if_due(struct stitch *stitch)
{
    size_t since =
        stitch->blocks - (stitch->bookmarks.count ? vector_last(&stitch->bookmarks)->position : 0);
    if (since < BLOCKS_A_BOOKMARK || since * FRAMES_A_BLOCK < stitch->open_frames)
        return;
    struct bookmark bookmark = {.position = stitch->blocks, .reached = stitch->reached};
    /* The suspended stacks first, so that each thread ends up on its own. */
    for (int running = false; running <= true; running++)
        vector_each (stack, &stitch->stacks)
            if ((stack->frames.count || stack->missing) &&
                running == (stitch->threads[stack->thread].stack == stack->number))
                reopen(&bookmark, stack, running);
    vector_push(&stitch->bookmarks, bookmark);
}

void stitch_add(struct stitch *stitch, const struct block_digest *digest)
{
    const struct indexed_block *block = &stitch->trace->index.blocks.items[stitch->blocks];
    if (!digest || block->summary.number != (stitch->blocks ? block[-1].summary.number + 1 : 0)) {
        stitch_close_all(stitch);
        stitch->has_gaps = true;
    }
    if (digest)
        take_digest(stitch, digest);
    stitch->blocks++;
    stitch->reached = MAX(stitch->reached, block->summary.last_tick);
    add_bookmark_if_due(stitch);
}

const struct bookmark *stitch_bookmark_before(const struct stitch *stitch, uint64_t tick)
{
    size_t after = vector_lower_bound(&stitch->bookmarks, reached, tick);
    return after ? &stitch->bookmarks.items[after - 1] : NULL;
}

void stitch_free(struct stitch *stitch)
{
    vector_each (row, &stitch->rows)
        vector_free(&row->items);
    vector_each (stack, &stitch->stacks)
        vector_free(&stack->frames);
    vector_each (bookmark, &stitch->bookmarks) {
        vector_free(&bookmark->runs);
        vector_free(&bookmark->symbols);
        vector_free(&bookmark->deltas);
        vector_free(&bookmark->operands);
    }
    vector_free_all(&stitch->texts);
    keyed_free(&stitch->lanes);
    keyed_free(&stitch->rows);
    vector_free(&stitch->bookmarks);
    keyed_free(&stitch->stacks);
    free(stitch->threads);
}
