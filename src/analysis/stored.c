#include "analysis/stored.h"

#include "analysis/inlined_rows.h"

enum row_flag {
    ROW_IS_TIMED = 1,
    ROW_IS_MOSTLY_PROBES = 2,
};

enum profile_flag {
    PROFILE_IS_ESTIMATED = 1,
    PROFILE_KNOWS_CPU = 2,
};

/* Where the numbers of each kind of row are, in the file's order. */
#define IN_PROFILE(member) offsetof(struct profile, member)
static const size_t profile_numbers[] = {
    IN_PROFILE(calls),
    IN_PROFILE(self_ns),
    IN_PROFILE(off_cpu_ns.blocked),
    IN_PROFILE(off_cpu_ns.preempted),
    IN_PROFILE(kernel_samples),
    IN_PROFILE(kernel_lost),
    IN_PROFILE(samples),
};

#define IN_FUNCTION(member) offsetof(struct function_profile, member)
static const size_t function_numbers[] = {
    IN_FUNCTION(calls),
    IN_FUNCTION(untimed_calls),
    IN_FUNCTION(inferred_ends),
    IN_FUNCTION(self_ns),
    IN_FUNCTION(total_ns),
    IN_FUNCTION(min_ns),
    IN_FUNCTION(p50_ns),
    IN_FUNCTION(p99_ns),
    IN_FUNCTION(max_ns),
    IN_FUNCTION(probe_ns),
    IN_FUNCTION(off_cpu_ns.blocked),
    IN_FUNCTION(off_cpu_ns.preempted),
    IN_FUNCTION(self_off_cpu_ns.blocked),
    IN_FUNCTION(self_off_cpu_ns.preempted),
    IN_FUNCTION(kernel_samples),
    IN_FUNCTION(self_error_ns),
    IN_FUNCTION(samples),
    IN_FUNCTION(inlined_ns),
};

#define IN_KERNEL(member) offsetof(struct kernel_profile, member)
static const size_t kernel_numbers[] = {
    IN_KERNEL(samples),
    IN_KERNEL(total_ns),
    IN_KERNEL(self_samples),
    IN_KERNEL(self_ns),
};

#define IN_CLOCK(member) offsetof(struct trace_clock, member)
static const size_t clock_numbers[] = {IN_CLOCK(tick_fs), IN_CLOCK(inner_ps), IN_CLOCK(outer_ps)};

static void write_numbers(buffer *out, const void *row, const size_t *offsets, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_varint(out, *(const uint64_t *)((const char *)row + offsets[i]));
}

static void read_numbers(struct cursor *in, void *row, const size_t *offsets, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *(uint64_t *)((char *)row + offsets[i]) = cursor_varint(in);
}

void stored_profile_write(buffer *out, const struct trace_clock *clock,
                          const struct profile *profile)
{
    write_numbers(out, clock, clock_numbers, COUNT_OF(clock_numbers));
    write_numbers(out, profile, profile_numbers, COUNT_OF(profile_numbers));
    buffer_varint(out, (profile->is_estimated ? PROFILE_IS_ESTIMATED : 0) |
                           (profile->knows_cpu ? PROFILE_KNOWS_CPU : 0));
    buffer_varint(out, profile->functions.count);
    vector_each (row, &profile->functions) {
        buffer_varint(out, row->function);
        buffer_varint(out, (row->is_timed ? ROW_IS_TIMED : 0) |
                               (row->mostly_probes ? ROW_IS_MOSTLY_PROBES : 0));
        write_numbers(out, row, function_numbers, COUNT_OF(function_numbers));
    }
    buffer_varint(out, profile->kernel.count);
    vector_each (row, &profile->kernel) {
        buffer_varint(out, row->function);
        write_numbers(out, row, kernel_numbers, COUNT_OF(kernel_numbers));
    }
}

/* Ids rise, and `*least` is the least that the next may be. */
static uint32_t read_function(struct cursor *in, size_t function_count, uint64_t *least)
{
    uint64_t function = cursor_varint(in);
    if (function < *least || function >= function_count)
        cursor_fail(in);
    *least = function + 1;
    return function;
}

bool stored_profile_read(struct cursor in, const struct trace_clock *clock, size_t function_count,
                         struct profile *profile)
{
    struct trace_clock its_clock = *clock;
    read_numbers(&in, &its_clock, clock_numbers, COUNT_OF(clock_numbers));
    if (memcmp(&its_clock, clock, sizeof *clock) != 0)
        return false;
    *profile = (struct profile){0};
    read_numbers(&in, profile, profile_numbers, COUNT_OF(profile_numbers));
    uint64_t profile_flags = cursor_varint(&in);
    profile->is_estimated = profile_flags & PROFILE_IS_ESTIMATED;
    profile->knows_cpu = profile_flags & PROFILE_KNOWS_CPU;
    for (uint64_t left = cursor_varint(&in), least = 0; left && !in.failed; left--) {
        struct function_profile row = {.function = read_function(&in, function_count, &least)};
        uint64_t flags = cursor_varint(&in);
        row.is_timed = flags & ROW_IS_TIMED;
        row.mostly_probes = flags & ROW_IS_MOSTLY_PROBES;
        read_numbers(&in, &row, function_numbers, COUNT_OF(function_numbers));
        vector_push(&profile->functions, row);
    }
    for (uint64_t left = cursor_varint(&in), least = 0; left && !in.failed; left--) {
        struct kernel_profile row = {.function = read_function(&in, function_count, &least)};
        read_numbers(&in, &row, kernel_numbers, COUNT_OF(kernel_numbers));
        vector_push(&profile->kernel, row);
    }
    if (in.failed)
        profile_free(profile);
    return !in.failed;
}

bool stored_profile_load(struct trace *trace, struct progress *progress, struct profile *profile)
{
    const struct trace_attachment *stored = NULL;
    vector_each (attachment, &trace->described.attachments)
        if (attachment->type == ATTACHMENT_PROFILE && attachment->number == trace->calls)
            stored = attachment;
    if (!stored || trace->cut || trace->damaged)
        return false;
    trace_check_records(trace, progress);
    if (trace->damaged ||
        !stored_profile_read(cursor_over(stored->bytes, stored->size), &trace->described.clock,
                             trace->described.functions.count, profile))
        return false;
    /* Only open frames can make a walk fail, and this one has none. */
    error_free(inlined_rows_add(trace, &SELECT_ALL, profile));
    return true;
}
