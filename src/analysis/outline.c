#include "analysis/outline.h"

#include "analysis/wording.h"
#include "base/map.h"

enum {
    /* A loop folds if two rounds of it fit in this many lines. */
    MOST_HELD_LINES = 4096,
    /* Two of the largest events, and room to spare. */
    MOST_HELD_PAYLOAD_BYTES = 16 << 20,
    /* Each finished call is tried against patterns up to this many siblings long. */
    LONGEST_PATTERN = 16,
};

struct open_call {
    uint32_t line;       /* its place in `held`, unless it was given out */
    uint32_t first_item; /* where its children start in `items` */
};

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * HASH_SPREAD;
    return hash ^ (hash >> 32);
}

static size_t first_sibling(const struct outline *outline)
{
    return outline->open.count > outline->given_out ? vector_last(&outline->open)->first_item : 0;
}

static struct outline_line *item(const struct outline *outline, size_t place)
{
    return &outline->held.items[outline->items.items[place]];
}

static size_t payload_bytes(const struct payload *payload)
{
    return payload ? sizeof *payload + payload->size : 0;
}

static struct payload *hold_payload(struct outline *outline, const struct payload *payload)
{
    struct payload *copy = payload_copy(payload);
    outline->payload_bytes += payload_bytes(copy);
    outline->held_payload_bytes += payload_bytes(copy);
    return copy;
}

static void free_payloads(struct outline *outline, struct outline_line *line)
{
    outline->payload_bytes -= payload_bytes(line->payload) + payload_bytes(line->result);
    free(take(line->payload));
    free(take(line->result));
}

static void drop_held_payload(struct outline *outline, struct outline_line *line)
{
    if (likely(!line->payload && !line->result))
        return;
    outline->held_payload_bytes -= payload_bytes(line->payload) + payload_bytes(line->result);
    free_payloads(outline, line);
}

static bool same_payload(const struct payload *a, const struct payload *b)
{
    if (!a || !b)
        return a == b;
    return a->type == b->type && a->number == b->number && a->size == b->size &&
           (!a->size || memcmp(a->bytes, b->bytes, a->size) == 0);
}

/* Fills in `length` and `shape` of a line whose children are the last lines that are held. */
static void seal(struct outline *outline, size_t place)
{
    struct outline_line *line = &outline->held.items[place];
    line->length = outline->held.count - place;
    line->shape = mix(mix(mix(line->kind + 1, line->function), line->end), line->is_call);
    for (const struct outline_line *child = line + 1; child < line + line->length;
         child += child->length)
        line->shape = mix(mix(line->shape, child->shape), child->repeats);
}

/* A shape is only a hash, so this looks at each line. */
static bool same_lines(const struct outline_line *a, const struct outline_line *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (a[i].shape != b[i].shape || a[i].repeats != b[i].repeats ||
            a[i].function != b[i].function || a[i].length != b[i].length ||
            !same_payload(a[i].payload, b[i].payload) || !same_payload(a[i].result, b[i].result))
            return false;
    return true;
}

/* Adds the times of the last `count` items to the equal lines at `earlier`, and drops the items. */
static void absorb(struct outline *outline, struct outline_line *earlier, size_t count)
{
    outline->items.count -= count;
    size_t first = outline->items.items[outline->items.count];
    for (size_t i = first; i < outline->held.count; i++) {
        earlier[i - first].ns += outline->held.items[i].ns;
        off_cpu_add(&earlier[i - first].off_cpu, outline->held.items[i].off_cpu);
        drop_held_payload(outline, &outline->held.items[i]);
    }
    outline->held.count = first;
}

static double time_of_items(const struct outline *outline, size_t count)
{
    double ns = 0;
    for (size_t i = outline->items.count - count; i < outline->items.count; i++)
        ns += item(outline, i)->ns;
    return ns;
}

/* A A becomes A×2. */
static bool fold_repeat(struct outline *outline)
{
    struct outline_line *before = item(outline, outline->items.count - 2);
    const struct outline_line *last = item(outline, outline->items.count - 1);
    if (before->shape != last->shape || before->function != last->function ||
        before->length != last->length || !same_payload(before->payload, last->payload) ||
        !same_lines(before + 1, last + 1, last->length - 1))
        return false;
    before->repeats += last->repeats;
    absorb(outline, before, 1);
    return true;
}

/* (A B)×n A B becomes (A B)×n+1, where the pattern is `count` items long. */
static bool extend_pattern(struct outline *outline, size_t count)
{
    size_t first = outline->items.count - count;
    struct outline_line *pattern = item(outline, first - 1);
    size_t lines = outline->held.count - outline->items.items[first];
    if (pattern->kind != LINE_PATTERN || pattern->length != lines + 1 ||
        !same_lines(pattern + 1, item(outline, first), lines))
        return false;
    pattern->repeats++;
    pattern->ns += time_of_items(outline, count);
    absorb(outline, pattern + 1, count);
    return true;
}

/* A B A B becomes (A B)×2. */
static bool start_pattern(struct outline *outline, size_t count)
{
    size_t second = outline->items.count - count;
    size_t place = outline->items.items[second - count];
    size_t lines = outline->held.count - outline->items.items[second];
    struct outline_line *round = &outline->held.items[place];
    if (outline->items.items[second] - place != lines || !same_lines(round, round + lines, lines))
        return false;
    absorb(outline, round, count);
    struct outline_line pattern = {
        .kind = LINE_PATTERN, .repeats = 2, .ns = time_of_items(outline, count)};
    /* Into the room that the second round left. */
    memmove(round + 1, round, lines * sizeof *round);
    *round = pattern;
    outline->held.count++;
    outline->items.count -= count - 1;
    seal(outline, place);
    return true;
}

static bool fold_once(struct outline *outline)
{
    size_t siblings = outline->items.count - first_sibling(outline);
    if (siblings > 1 && fold_repeat(outline))
        return true;
    for (size_t count = 2; count <= LONGEST_PATTERN && count < siblings; count++)
        if (extend_pattern(outline, count) ||
            (2 * count <= siblings && start_pattern(outline, count)))
            return true;
    return false;
}

/* The line at `place` and those after it are a finished child of the innermost open call. */
static void add_item(struct outline *outline, size_t place)
{
    seal(outline, place);
    vector_push(&outline->items, place);
    while (fold_once(outline))
        continue;
    size_t held_open = outline->open.count - outline->given_out;
    if (outline->held.count - held_open > MOST_HELD_LINES ||
        outline->held_payload_bytes > MOST_HELD_PAYLOAD_BYTES)
        outline_flush(outline);
}

void outline_enter(struct outline *outline, const struct frame *frame)
{
    vector_push(&outline->open, (struct open_call){outline->held.count, outline->items.count});
    vector_push(&outline->held, (struct outline_line){.kind = LINE_OPEN,
                                                      .is_call = frame->is_call,
                                                      .function = frame->function,
                                                      .repeats = 1});
}

void outline_leave(struct outline *outline, const struct frame *frame, double ns,
                   struct off_cpu off_cpu, bool wanted)
{
    struct outline_line line = {.kind = LINE_CALL,
                                .end = frame->end,
                                .is_call = frame->is_call,
                                .function = frame->function,
                                .repeats = 1,
                                .ns = ns,
                                .off_cpu = off_cpu};
    if (outline->open.count == outline->given_out) {
        outline_flush(outline);
        line.kind = LINE_CLOSE;
        line.depth = outline->given_out = --outline->open.count;
        vector_push(&outline->ready, line);
        return;
    }
    struct open_call call = vector_pop(&outline->open);
    outline->items.count = call.first_item;
    if (!wanted && call.line + 1 == outline->held.count) {
        drop_held_payload(outline, &vector_pop(&outline->held));
        return;
    }
    line.payload = outline->held.items[call.line].payload;
    line.result = outline->held.items[call.line].result;
    outline->held.items[call.line] = line;
    add_item(outline, call.line);
}

void outline_lose_events(struct outline *outline, uint64_t count)
{
    vector_push(&outline->held, (struct outline_line){.kind = LINE_LOST, .repeats = count});
    add_item(outline, outline->held.count - 1);
}

void outline_add_payload(struct outline *outline, const struct payload *payload)
{
    struct payload *copy = hold_payload(outline, payload);
    if ((payload->type == PAYLOAD_ARGUMENT || payload_is_values(payload)) &&
        outline->open.count > outline->given_out) {
        struct outline_line *call = &outline->held.items[vector_last(&outline->open)->line];
        struct payload **place = payload->type == PAYLOAD_RESULT ? &call->result : &call->payload;
        if (!*place) {
            *place = copy;
            return;
        }
    }
    vector_push(&outline->held,
                (struct outline_line){.kind = LINE_PAYLOAD, .repeats = 1, .payload = copy});
    add_item(outline, outline->held.count - 1);
}

void outline_drop_ready(struct outline *outline)
{
    vector_each (line, &outline->ready)
        free_payloads(outline, line);
    outline->ready.count = 0;
}

void outline_flush(struct outline *outline)
{
    auto_vector VECTOR(size_t) ends = {0}; /* of the lines that span the one at hand */
    for (size_t i = 0; i < outline->held.count; i++) {
        while (ends.count && *vector_last(&ends) == i)
            ends.count--;
        struct outline_line line = outline->held.items[i];
        line.depth = outline->given_out + ends.count;
        vector_push(&outline->ready, line);
        if (line.kind == LINE_OPEN)
            outline->given_out++;
        else if (line.length > 1)
            vector_push(&ends, i + line.length);
    }
    outline->held.count = 0;
    outline->items.count = 0;
    outline->held_payload_bytes = 0;
}

size_t outline_bytes(const struct outline *outline)
{
    return (outline->ready.capacity + outline->held.capacity) * sizeof(struct outline_line) +
           outline->items.capacity * sizeof(uint32_t) +
           outline->open.capacity * sizeof(struct open_call) + outline->payload_bytes;
}

void outline_free(struct outline *outline)
{
    outline_drop_ready(outline);
    vector_each (line, &outline->held)
        free_payloads(outline, line);
    vector_free(&outline->ready);
    vector_free(&outline->held);
    vector_free(&outline->items);
    vector_free(&outline->open);
}
