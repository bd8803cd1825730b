#include "source/kernel/records.h"

#include <linux/perf_event.h>

#include "agent/own_calls.h"

#define WORD_BYTES 8
/* Every tracepoint's data starts with its type, some flags and the thread. */
#define TRACEPOINT_HEADER_BYTES 8

static struct cursor bytes_at_tail(const struct perf_ring *ring, size_t size, buffer *scratch)
{
    size_t start = ring->tail & (ring->size - 1), before_end = ring->size - start;
    if (likely(size <= before_end))
        return cursor_over(ring->bytes + start, size);
    scratch->count = 0;
    buffer_bytes(scratch, ring->bytes + start, before_end);
    buffer_bytes(scratch, ring->bytes, size - before_end);
    return cursor_over(scratch->items, size);
}

static struct perf_event_header read_header(struct cursor bytes)
{
    struct perf_event_header header = {.type = cursor_unsigned(&bytes, sizeof header.type)};
    header.misc = cursor_unsigned(&bytes, sizeof header.misc);
    header.size = cursor_unsigned(&bytes, sizeof header.size);
    return header;
}

static void read_thread_and_time(struct cursor *body, struct kernel_record *record)
{
    cursor_unsigned(body, sizeof(uint32_t)); /* the process */
    record->tid = cursor_unsigned(body, sizeof(uint32_t));
    record->ns = cursor_unsigned(body, WORD_BYTES);
}

static bool read_call(struct cursor *body, struct kernel_record *record)
{
    struct cursor data = cursor_slice(body, cursor_unsigned(body, sizeof(uint32_t)));
    cursor_bytes(&data, TRACEPOINT_HEADER_BYTES);
    record->number = (uint32_t)cursor_unsigned(&data, WORD_BYTES);
    bool has_registers = cursor_unsigned(body, WORD_BYTES) != PERF_SAMPLE_REGS_ABI_NONE;
    uint64_t mark = has_registers ? cursor_unsigned(body, WORD_BYTES) : 0;
    record->kind = mark == own_call_tag(record->number) ? KERNEL_OWN_CALL : KERNEL_CALL;
    return !data.failed;
}

/* The three kinds differ in how far they go on. */
static bool read_sample(struct cursor *body, struct kernel_record *record)
{
    read_thread_and_time(body, record);
    record->kind = KERNEL_RETURN;
    if (!cursor_left(body))
        return true;
    uint64_t depth = cursor_unsigned(body, WORD_BYTES);
    record->stack = cursor_slice(body, MIN(depth, UINT32_MAX) * WORD_BYTES);
    if (cursor_left(body))
        return read_call(body, record);
    struct cursor after_first = record->stack;
    if (cursor_unsigned(&after_first, WORD_BYTES) == PERF_CONTEXT_KERNEL)
        record->stack = after_first;
    record->kind = KERNEL_SAMPLE;
    record->number = cursor_left(&record->stack) / WORD_BYTES;
    return true;
}

static bool read_stack_copy(struct cursor *body, struct kernel_record *record)
{
    read_thread_and_time(body, record);
    record->kind = KERNEL_STACK;
    record->number = cursor_unsigned(body, WORD_BYTES);
    if (cursor_unsigned(body, WORD_BYTES) != PERF_SAMPLE_REGS_ABI_64)
        return false;
    record->registers.frame_pointer = cursor_unsigned(body, WORD_BYTES);
    record->registers.stack_pointer = cursor_unsigned(body, WORD_BYTES);
    record->registers.pc = cursor_unsigned(body, WORD_BYTES);
    struct cursor room = cursor_slice(body, cursor_unsigned(body, WORD_BYTES));
    record->stack = cursor_slice(&room, cursor_left(&room) ? cursor_unsigned(body, WORD_BYTES) : 0);
    return !room.failed;
}

static bool read_in_stacks_ring(uint32_t type, struct cursor *body, struct kernel_record *record)
{
    if (type != PERF_RECORD_LOST)
        return type == PERF_RECORD_SAMPLE && read_stack_copy(body, record) && !body->failed;
    cursor_unsigned(body, WORD_BYTES); /* the event */
    record->kind = KERNEL_LOST_STACKS;
    record->number = cursor_unsigned(body, WORD_BYTES);
    return !body->failed;
}

/* False for a record of no use. */
static bool read_body(struct perf_event_header header, struct cursor *body, uint32_t processor,
                      struct kernel_record *record)
{
    switch (header.type) {
    case PERF_RECORD_SAMPLE:
        if (!read_sample(body, record))
            cursor_fail(body);
        return true;
    case PERF_RECORD_SWITCH:
        record->kind = !(header.misc & PERF_RECORD_MISC_SWITCH_OUT)        ? KERNEL_SCHEDULED
                       : header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? KERNEL_PREEMPTED
                                                                           : KERNEL_BLOCKED;
        record->number = processor;
        break;
    case PERF_RECORD_LOST:
        cursor_unsigned(body, WORD_BYTES); /* the event */
        record->kind = KERNEL_LOST;
        record->number = cursor_unsigned(body, WORD_BYTES);
        break;
    case PERF_RECORD_THROTTLE:
        cursor_bytes(body, 3 * WORD_BYTES); /* the time, and two numbers for the event */
        record->kind = KERNEL_GAP;
        break;
    default:
        return false;
    }
    read_thread_and_time(body, record);
    return true;
}

bool kernel_next_record(struct perf_ring *ring, buffer *scratch, struct kernel_record *record)
{
    while (ring->tail != ring->head) {
        uint64_t unread = ring->head - ring->tail;
        struct perf_event_header header = {0};
        if (unread >= sizeof header && unread <= ring->size)
            header = read_header(bytes_at_tail(ring, sizeof header, scratch));
        *record = (struct kernel_record){.kind = KERNEL_GAP};
        if (header.size < sizeof header || header.size > unread) {
            ring->tail = ring->head;
            return true;
        }
        struct cursor body = bytes_at_tail(ring, header.size, scratch);
        cursor_bytes(&body, sizeof header);
        ring->tail += header.size;
        if (ring->holds_stacks ? !read_in_stacks_ring(header.type, &body, record)
                               : !read_body(header, &body, ring->processor, record))
            continue;
        if (body.failed)
            *record = (struct kernel_record){.kind = KERNEL_GAP};
        return true;
    }
    return false;
}
