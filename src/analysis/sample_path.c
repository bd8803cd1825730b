#include "analysis/sample_path.h"

/* Of the open calls, from either end. It bounds the work for a sample. */
#define MOST_CALLS_AT_EACH_END 256
#define NO_MATCH SIZE_MAX

static uint32_t function_at(struct open_calls calls, size_t depth)
{
    return *(const uint32_t *)((const char *)calls.innermost -
                               (calls.depth - depth) * calls.stride);
}

static const struct trace_function *described(const struct trace *trace, uint32_t function)
{
    static const struct trace_function unknown = {0};
    const struct descriptions *all = &trace->described;
    return function < all->functions.count ? &all->functions.items[function] : &unknown;
}

/* How many of the sample's frames belong in its path. */
static size_t frames_of_use(const struct trace *trace, const struct sample *sample,
                            struct open_calls calls)
{
    if (!sample_has_share(sample))
        return sample->depth;
    /* A system call is a leaf, beneath the frames that made it. */
    if (calls.depth && described(trace, *calls.innermost)->flags & FUNCTION_SYSTEM_CALL)
        return 0;
    size_t count = sample->depth;
    while (count && described(trace, sample->frames[count - 1].function)->flags & FUNCTION_KERNEL)
        count--;
    return count;
}

static size_t last_match(const struct sample *sample, size_t end, uint32_t function)
{
    while (end--)
        if (sample->frames[end].function == function && !sample->frames[end].is_inlined)
            return end;
    return NO_MATCH;
}

/* A timed call has no frame if it is a zone, has made a tail call, or is beyond the sample's end.
 */
static void match_calls(struct sample_path *path, const struct trace *trace,
                        const struct sample *sample, size_t end, struct open_calls calls)
{
    size_t leaf = end;
    while (leaf && sample->frames[leaf - 1].is_inlined)
        leaf--;
    path->matches.count = 0;
    for (size_t depth = calls.depth; depth; depth--) {
        if (depth > MOST_CALLS_AT_EACH_END && calls.depth - depth == MOST_CALLS_AT_EACH_END)
            depth = MOST_CALLS_AT_EACH_END;
        uint32_t function = function_at(calls, depth);
        size_t match = last_match(sample, end, function);
        /* Then the call is over, though its end was not seen. */
        if (match == NO_MATCH && sample->flags & SAMPLE_IS_WHOLE && leaf)
            continue;
        vector_push(&path->matches, match);
        vector_push(&path->matches, depth);
        /* Code that runs within this call is no call that is outside it. */
        if (match == NO_MATCH && leaf && described(trace, function)->size)
            end = MIN(end, leaf - 1);
        end = MIN(end, match);
    }
}

static void add_frames(struct sample_path *path, const struct sample *sample, size_t first,
                       size_t end)
{
    for (size_t i = first; i < end; i++)
        vector_push(&path->steps, (struct path_step){sample->frames[i].function, 0,
                                                     sample->frames[i].is_inlined});
}

void sample_path_join(struct sample_path *path, const struct trace *trace,
                      const struct sample *sample, struct open_calls calls)
{
    size_t count = frames_of_use(trace, sample, calls), next = 0;
    match_calls(path, trace, sample, count, calls);
    path->steps.count = 0;
    while (path->matches.count) {
        size_t depth = vector_pop(&path->matches), match = vector_pop(&path->matches);
        if (match != NO_MATCH) {
            add_frames(path, sample, next, match);
            next = match + 1;
        }
        vector_push(&path->steps, (struct path_step){function_at(calls, depth), depth, false});
    }
    path->timed_end = path->steps.count;
    add_frames(path, sample, next, count);
    path->leaf_end = path->steps.count;
    while (path->leaf_end && path->steps.items[path->leaf_end - 1].is_inlined)
        path->leaf_end--;
}

void sample_path_free(struct sample_path *path)
{
    vector_free(&path->steps);
    vector_free(&path->matches);
}
