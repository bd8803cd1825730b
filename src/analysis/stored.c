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

/* The numbers of each kind of row, in the file's order. */
static const struct field profile_fields[] = {FIELD(profile, calls),
                                              FIELD(profile, self_ns),
                                              FIELD(profile, off_cpu_ns.blocked),
                                              FIELD(profile, off_cpu_ns.preempted),
                                              FIELD(profile, kernel_samples),
                                              FIELD(profile, kernel_lost),
                                              FIELD(profile, samples),
                                              {0}};
static const struct field function_fields[] = {FIELD(function_profile, calls),
                                               FIELD(function_profile, untimed_calls),
                                               FIELD(function_profile, inferred_ends),
                                               FIELD(function_profile, self_ns),
                                               FIELD(function_profile, total_ns),
                                               FIELD(function_profile, min_ns),
                                               FIELD(function_profile, p50_ns),
                                               FIELD(function_profile, p99_ns),
                                               FIELD(function_profile, max_ns),
                                               FIELD(function_profile, probe_ns),
                                               FIELD(function_profile, off_cpu_ns.blocked),
                                               FIELD(function_profile, off_cpu_ns.preempted),
                                               FIELD(function_profile, self_off_cpu_ns.blocked),
                                               FIELD(function_profile, self_off_cpu_ns.preempted),
                                               FIELD(function_profile, kernel_samples),
                                               FIELD(function_profile, self_error_ns),
                                               FIELD(function_profile, samples),
                                               FIELD(function_profile, inlined_ns),
                                               {0}};
static const struct field kernel_fields[] = {FIELD(kernel_profile, samples),
                                             FIELD(kernel_profile, total_ns),
                                             FIELD(kernel_profile, self_samples),
                                             FIELD(kernel_profile, self_ns),
                                             {0}};
static const struct field clock_fields[] = {
    FIELD(trace_clock, tick_fs), FIELD(trace_clock, inner_ps), FIELD(trace_clock, outer_ps), {0}};

void stored_profile_write(buffer *out, const struct trace_clock *clock,
                          const struct profile *profile)
{
    fields_write(out, clock_fields, clock);
    fields_write(out, profile_fields, profile);
    buffer_varint(out, (profile->is_estimated ? PROFILE_IS_ESTIMATED : 0) |
                           (profile->knows_cpu ? PROFILE_KNOWS_CPU : 0));
    buffer_varint(out, profile->functions.count);
    vector_each (row, &profile->functions) {
        buffer_varint(out, row->function);
        buffer_varint(out, (row->is_timed ? ROW_IS_TIMED : 0) |
                               (row->mostly_probes ? ROW_IS_MOSTLY_PROBES : 0));
        fields_write(out, function_fields, row);
    }
    buffer_varint(out, profile->kernel.count);
    vector_each (row, &profile->kernel) {
        buffer_varint(out, row->function);
        fields_write(out, kernel_fields, row);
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
    fields_read(&in, clock_fields, &its_clock);
    if (memcmp(&its_clock, clock, sizeof *clock) != 0)
        return false;
    *profile = (struct profile){0};
    fields_read(&in, profile_fields, profile);
    uint64_t profile_flags = cursor_varint(&in);
    profile->is_estimated = profile_flags & PROFILE_IS_ESTIMATED;
    profile->knows_cpu = profile_flags & PROFILE_KNOWS_CPU;
    for (uint64_t left = cursor_varint(&in), least = 0; left && !in.failed; left--) {
        struct function_profile row = {.function = read_function(&in, function_count, &least)};
        uint64_t flags = cursor_varint(&in);
        row.is_timed = flags & ROW_IS_TIMED;
        row.mostly_probes = flags & ROW_IS_MOSTLY_PROBES;
        fields_read(&in, function_fields, &row);
        vector_push(&profile->functions, row);
    }
    for (uint64_t left = cursor_varint(&in), least = 0; left && !in.failed; left--) {
        struct kernel_profile row = {.function = read_function(&in, function_count, &least)};
        fields_read(&in, kernel_fields, &row);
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
