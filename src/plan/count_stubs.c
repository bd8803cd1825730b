/* The probes that mostly call nothing: counts, and the exits of calls that may have been counted.
 * agent/counters.h says how they work. What they do in the rare case lies after all the stubs.
 * Where the flags must be kept, they call the agent every time. */
#include "plan/builder.h"

void add_count(struct builder *builder, uint32_t original, uint32_t counter, uint64_t routine,
               bool ignores_flags)
{
    struct code *code = builder->code;
    uint32_t offset = counter_offset(builder->request->counters, counter);
    add_point(builder, original, !offset || !ignores_flags);
    if (offset && ignores_flags) {
        uint32_t after = emit_count(code, offset);
        vector_push(&builder->rare_probes,
                    (struct rare_probe){routine, after, code->bytes.count, original, counter,
                                        .counter_offset = offset});
    } else {
        emit_probe(code, routine, counter);
        add_point(builder, original, false);
        emit_counter_offset(code, offset, NULL);
    }
}

void add_exit_probe(const struct builder *builder, const struct rare_probe *probe)
{
    add_point(builder, probe->original, true);
    if (probe->jump.bytes)
        emit_target_probe(builder->code, probe->routine, &probe->jump);
    else
        emit_probe(builder->code, probe->routine, probe->site);
}

void add_watched_exit(struct builder *builder, const struct move *move, struct rare_probe probe)
{
    struct code *code = builder->code;
    /* Its callees may have left the watch on another stack. */
    if (builder->plan->functions.items[move->function].loads_stack) {
        add_point(builder, probe.original, false);
        emit_watch_every_exit(code);
    }
    if (move->exit_ignores_flags) {
        add_point(builder, probe.original, false);
        probe.after = probe.back = emit_branch_if_watched(code);
        vector_push(&builder->rare_probes, probe);
    } else {
        add_exit_probe(builder, &probe);
    }
}

void add_rare_probes(struct builder *builder)
{
    struct code *code = builder->code;
    vector_each (probe, &builder->rare_probes) {
        uint64_t back = code->address + probe->back;
        emit_set_target(code, probe->after, code_here(code));
        add_exit_probe(builder, probe);
        add_point(builder, probe->original, false);
        if (probe->counter_offset)
            emit_counter_offset(code, probe->counter_offset, &back);
        else
            emit_jump(code, back);
    }
    vector_free(&builder->rare_probes);
}
