#include "analysis/anatomy.h"

#include "analysis/sprint.h"
#include "analysis/wording.h"
#include "base/map.h"

/* About 500 MB. A compiler's `main` has that many, and a screen shows thirty. */
#define MOST_NODES (1U << 22)
#define FEWEST_SAMPLES 3
#define NO_NODE UINT32_MAX
#define NO_TRACK UINT32_MAX

/* One call may lie within the other, so each keeps its own path, and frames have no marks. */
struct follower {
    uint64_t number;
    uint32_t track; /* NO_TRACK outside the call */
    uint64_t start;
    VECTOR(uint32_t) path; /* nodes */
};

struct dissector {
    struct visitor visitor;
    const struct trace *trace;
    const bool *wanted;
    struct cost cost;
    struct anatomy *anatomy;
    struct map children; /* from parent and function to the node */
    uint64_t entered;
    unsigned unfinished;
    struct sample_path path;
    struct follower followers[SUBJECT_COUNT];
};

static uint32_t child_of(struct dissector *dissector, uint32_t parent, uint32_t function,
                         bool is_sampled)
{
    struct anatomy *anatomy = dissector->anatomy;
    if (parent == NO_NODE)
        return NO_NODE;
    uint64_t key = (uint64_t)parent << 32 | function << 1 | is_sampled;
    const uint64_t *found = map_find(&dissector->children, key);
    if (found)
        return *found;
    if (anatomy->nodes.count == MOST_NODES) {
        anatomy->has_more_paths = true;
        return NO_NODE;
    }
    uint32_t child = *map_insert(&dissector->children, key) = anatomy->nodes.count;
    vector_push(&anatomy->nodes,
                (struct anatomy_node){function, is_sampled,
                                      .next_sibling = anatomy->nodes.items[parent].first_child});
    return anatomy->nodes.items[parent].first_child = child;
}

static void begin_call(struct dissector *dissector, enum subject subject, const struct track *track,
                       const struct frame *frame)
{
    struct follower *follower = &dissector->followers[subject];
    follower->track = track->number;
    follower->start = track->now;
    vector_push(&follower->path, ANATOMY_ROOT);
    dissector->anatomy->nodes.items[ANATOMY_ROOT].function = frame->function;
    const struct frame *caller = frame;
    while (caller[-1].function != NO_FUNCTION)
        caller--;
    for (; caller < frame; caller++)
        vector_push(&dissector->anatomy->calls[subject].callers, caller->function);
}

static void descend(struct dissector *dissector, struct follower *follower, uint32_t function)
{
    vector_push(&follower->path,
                child_of(dissector, *vector_last(&follower->path), function, false));
}

static void ascend(struct dissector *dissector, enum subject subject, const struct track *track,
                   const struct frame *frame)
{
    struct follower *follower = &dissector->followers[subject];
    uint32_t node = vector_pop(&follower->path);
    if (node == NO_NODE)
        return;
    struct anatomy_sums *sums = &dissector->anatomy->nodes.items[node].sums[subject];
    sums->calls++;
    sums->total_ns += cost_duration_ns(&dissector->cost, track, frame);
    sums->self_ns += cost_own_ns(&dissector->cost, frame);
    off_cpu_add(&sums->off_cpu, track->off_cpu);
    if (node != ANATOMY_ROOT)
        return;
    follower->track = NO_TRACK;
    dissector->anatomy->calls[subject].end = frame->end;
    dissector->visitor.stop = --dissector->unfinished == 0;
}

static inline void enter(struct visitor *visitor, const struct track *track, struct frame *frame)
{
    struct dissector *dissector = (struct dissector *)visitor;
    bool is_wanted = dissector->wanted[frame->function] && frame->is_call;
    dissector->entered += is_wanted;
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        struct follower *follower = &dissector->followers[subject];
        if (unlikely(follower->track == track->number))
            descend(dissector, follower, frame->function);
        else if (unlikely(is_wanted && follower->number == dissector->entered))
            begin_call(dissector, subject, track, frame);
    }
}

static inline void leave(struct visitor *visitor, const struct track *track,
                         const struct frame *frame)
{
    struct dissector *dissector = (struct dissector *)visitor;
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++)
        if (unlikely(dissector->followers[subject].track == track->number))
            ascend(dissector, subject, track, frame);
}

static void sprint(struct visitor *visitor, struct track *track, struct sprint *events)
{
    sprint_with(events, track, visitor, enter, leave);
}

static void take_sample(struct visitor *visitor, const struct track *track,
                        const struct frame *frame, size_t depth, const struct sample *sample)
{
    struct dissector *dissector = (struct dissector *)visitor;
    struct sample_path *path = &dissector->path;
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        const struct follower *follower = &dissector->followers[subject];
        if (follower->track != track->number || !sample_is_work(sample))
            continue;
        sample_path_join(path, dissector->trace, sample, OPEN_CALLS(frame, depth));
        if (path->leaf_end <= path->timed_end)
            continue;
        uint32_t node = child_of(dissector, *vector_last(&follower->path),
                                 path->steps.items[path->leaf_end - 1].function, true);
        if (node == NO_NODE)
            continue;
        struct anatomy_sums *sums = &dissector->anatomy->nodes.items[node].sums[subject];
        sums->calls++;
        sums->self_ns = sums->total_ns += as_real(sample->ns);
    }
}

static void take_payload(struct visitor *visitor, const struct track *track, struct frame *frame,
                         const struct payload *payload)
{
    (void)frame;
    struct dissector *dissector = (struct dissector *)visitor;
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        const struct follower *follower = &dissector->followers[subject];
        struct anatomy_call *call = &dissector->anatomy->calls[subject];
        if (follower->track != track->number)
            continue;
        if ((payload->type == PAYLOAD_ARGUMENT || payload->type == PAYLOAD_VALUES) &&
            follower->path.count == 1 && !call->argument)
            call->argument = payload_describe(payload);
        else if (payload->type == PAYLOAD_KERNEL_LOST)
            call->lost_events += payload->number;
        else if (payload_is_marker(payload) && call->marker_count++ < ANATOMY_MOST_MARKERS)
            vector_push(&call->markers, (struct anatomy_marker){track->now - follower->start,
                                                                payload_describe(payload)});
    }
}

static void lose_events(struct visitor *visitor, const struct track *track, uint64_t count)
{
    struct dissector *dissector = (struct dissector *)visitor;
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++)
        if (dissector->followers[subject].track == track->number)
            dissector->anatomy->calls[subject].lost_events += count;
}

/* A few samples that strayed into short calls would mislead. The kernel's are all there is of it.
 */
static void settle_samples(struct dissector *dissector)
{
    struct anatomy_node *nodes = dissector->anatomy->nodes.items;
    vector_each (parent, &dissector->anatomy->nodes) {
        for (uint32_t *link = &parent->first_child; *link;) {
            struct anatomy_node *node = &nodes[*link];
            bool has_share = node->is_sampled &&
                             !function_has_flag(dissector->trace, node->function, FUNCTION_KERNEL);
            if (has_share && MAX(node->sums[SUBJECT_SLOWEST].calls,
                                 node->sums[SUBJECT_TYPICAL].calls) < FEWEST_SAMPLES) {
                *link = node->next_sibling;
                memset(node->sums, 0, sizeof node->sums);
                continue;
            }
            for (enum subject subject = 0; subject < SUBJECT_COUNT && has_share; subject++)
                parent->sums[subject].self_ns -= node->sums[subject].total_ns;
            link = &node->next_sibling;
        }
    }
}

/* Taking out the probes' cost is right only on average, and can leave a part above the whole. */
static void keep_parts_within_wholes(struct dissector *dissector, enum subject subject)
{
    struct anatomy_node *nodes = dissector->anatomy->nodes.items;
    vector_each (parent, &dissector->anatomy->nodes) {
        for (uint32_t at = parent->first_child; at; at = nodes[at].next_sibling) {
            struct anatomy_sums *sums = &nodes[at].sums[subject];
            double off_cpu_ns = as_real(off_cpu_sum(sums->off_cpu)) * dissector->cost.tick_ns;
            sums->total_ns = MIN(MAX(sums->total_ns, off_cpu_ns), parent->sums[subject].total_ns);
        }
    }
}

struct error *anatomy_build(struct trace *trace, const struct selection *selection,
                            const bool *wanted, const struct durations *durations,
                            struct progress *progress, struct anatomy *anatomy)
{
    const struct found_call *slowest = &durations->slowest;
    uint64_t typical = durations_typical_call(&durations->functions.items[slowest->function]);
    *anatomy = (struct anatomy){.has_typical = typical != slowest->number};
    vector_resize(&anatomy->nodes, 1);
    struct dissector dissector = {
        .visitor = {.enter = enter,
                    .leave = leave,
                    .sprint = sprint,
                    .lose_events = lose_events,
                    .payload = take_payload,
                    .sample = take_sample},
        .trace = trace,
        .wanted = wanted,
        .cost = cost_of_trace(trace, selection->raw),
        .anatomy = anatomy,
        .unfinished = 1 + anatomy->has_typical,
        .followers = {[SUBJECT_SLOWEST] = {slowest->number, .track = NO_TRACK},
                      [SUBJECT_TYPICAL] = {anatomy->has_typical ? typical : 0, .track = NO_TRACK}},
    };
    struct error *error = walk_trace(trace, selection, &dissector.visitor, progress);
    settle_samples(&dissector);
    for (enum subject subject = 0; subject < SUBJECT_COUNT; subject++) {
        keep_parts_within_wholes(&dissector, subject);
        vector_free(&dissector.followers[subject].path);
    }
    map_free(&dissector.children);
    sample_path_free(&dissector.path);
    return error;
}

void anatomy_free(struct anatomy *anatomy)
{
    for (struct anatomy_call *call = anatomy->calls; call < anatomy->calls + SUBJECT_COUNT;
         call++) {
        vector_each (marker, &call->markers)
            free(marker->description);
        vector_free(&call->markers);
        vector_free(&call->callers);
        free(call->argument);
    }
    vector_free(&anatomy->nodes);
}
