/* The stacks of a trace are interleaved. In one pass over it, the first stack that is not done goes
 * straight to the reader, and later ones wait in memory. When they take too much, the last of them
 * are put off to another pass. So 10,000 small threads need one pass, and huge ones no memory. */
#include "analysis/replay.h"

#include "analysis/cost.h"
#include "analysis/wording.h"

struct section {
    struct track track;
    struct outline outline;
    struct last_stack last;
    VECTOR(struct block_position) positions; /* by depth, as far as frames have had blocks */
    size_t bytes;                            /* as counted in `waiting_bytes` */
    bool begun, finished;
};

struct pass {
    struct visitor visitor;
    const struct trace *trace;
    const struct replay_options *options;
    struct replay_reader *reader;
    struct cost cost;
    bool reader_is_done;
    uint64_t wanted_calls; /* so far */
    /* Numbers of tracks: the pass began at `first`, has come to `current` and ends before `limit`.
     */
    uint32_t first, current, limit;
    VECTOR(struct section *) sections; /* from `first` on; NULL before and after their time */
    size_t waiting_bytes;
};

static void drop_section(struct pass *pass, struct section **section)
{
    if (!*section)
        return;
    pass->waiting_bytes -= (*section)->bytes;
    outline_free(&(*section)->outline);
    vector_free(&(*section)->positions);
    free(take(*section));
}

static struct section *section_of(struct pass *pass, const struct track *track)
{
    if (track->number < pass->current || track->number >= pass->limit)
        return NULL;
    struct section **section = vector_at(&pass->sections, track->number - pass->first);
    if (!*section) {
        *section = allocate(1, sizeof **section);
        (*section)->track = *track;
    }
    return *section;
}

static void begin(struct pass *pass, struct section *section)
{
    if (!section->begun && pass->reader->begin_track)
        pass->reader->begin_track(pass->reader, &section->track);
    section->begun = true;
}

static void hand_over(struct pass *pass, struct section *section)
{
    line_list *ready = &section->outline.ready;
    if (!ready->count || pass->reader_is_done)
        return;
    begin(pass, section);
    pass->reader_is_done = !pass->reader->take_lines(pass->reader, ready);
    pass->visitor.stop |= pass->reader_is_done;
    outline_drop_ready(&section->outline);
}

/* After each change to a section, which this may drop. */
static void settle(struct pass *pass, struct section *section)
{
    bool is_current = section->track.number == pass->current;
    if (is_current)
        hand_over(pass, section);
    size_t bytes = is_current ? 0 : sizeof *section + outline_bytes(&section->outline);
    pass->waiting_bytes += bytes - section->bytes;
    section->bytes = bytes;
    while (pass->waiting_bytes > pass->options->most_waiting_bytes &&
           pass->first + pass->sections.count - 1 > pass->current) {
        drop_section(pass, &vector_pop(&pass->sections));
        pass->limit = pass->first + pass->sections.count;
    }
}

static bool is_too_deep(const struct pass *pass, uint64_t depth)
{
    return pass->options->most_depth && depth > pass->options->most_depth;
}

static void end_finished_sections(struct pass *pass)
{
    for (; pass->current - pass->first < pass->sections.count; pass->current++) {
        struct section **place = &pass->sections.items[pass->current - pass->first];
        struct section *section = *place;
        if (!section || !section->finished)
            return;
        outline_flush(&section->outline);
        hand_over(pass, section);
        if ((section->begun || section->last.depth) && !pass->reader_is_done) {
            begin(pass, section);
            if (pass->reader->end_track)
                pass->reader->end_track(pass->reader, &section->track, &section->last);
        }
        drop_section(pass, place);
    }
    pass->visitor.stop |= pass->current == pass->limit;
}

/* Until the one call that is wanted begins, the pass has no tracks. */
static bool is_chosen_call(struct pass *pass, const struct track *track, const struct frame *frame)
{
    if (!pass->options->wanted[frame->function] || !frame->is_call ||
        ++pass->wanted_calls != pass->options->call)
        return false;
    pass->first = pass->current = track->number;
    pass->limit = track->number + 1;
    return true;
}

static void enter(struct visitor *visitor, const struct track *track, struct frame *frame)
{
    struct pass *pass = (struct pass *)visitor;
    frame->mark = frame[-1].mark + 1; /* its depth */
    if (pass->options->call && frame->mark == 1 && !is_chosen_call(pass, track, frame))
        frame->mark = 0;
    struct section *section = is_too_deep(pass, frame->mark) ? NULL : section_of(pass, track);
    if (!section)
        return;
    section->positions.count = MIN(section->positions.count, frame->mark);
    outline_enter(&section->outline, frame);
}

static void leave(struct visitor *visitor, const struct track *track, const struct frame *frame)
{
    struct pass *pass = (struct pass *)visitor;
    struct section *section = section_of(pass, track);
    if (!section)
        return;
    if (frame->end == END_CUT && section->last.depth++ < LAST_STACK_MOST_FRAMES)
        section->last.functions[section->last.depth - 1] = frame->function;
    if (is_too_deep(pass, frame->mark))
        return;
    double ns = cost_duration_ns(&pass->cost, track, frame);
    outline_leave(&section->outline, frame, ns, track->off_cpu,
                  whole_ns(ns) >= pass->options->least_ns);
    settle(pass, section);
    if (pass->options->call && frame->mark == 1) {
        section->finished = true;
        end_finished_sections(pass);
    }
}

static void lose_events(struct visitor *visitor, const struct track *track, uint64_t count)
{
    struct pass *pass = (struct pass *)visitor;
    struct section *section = section_of(pass, track);
    if (section) {
        section->positions.count = 0;
        outline_lose_events(&section->outline, count);
        settle(pass, section);
    }
}

static bool is_wanted(const struct pass *pass, const struct frame *frame,
                      const struct payload *payload)
{
    switch (payload->type) {
    case PAYLOAD_ARGUMENT:
    case PAYLOAD_VALUES:
    case PAYLOAD_RESULT:
        return !is_too_deep(pass, frame->mark);
    case PAYLOAD_BLOCKS:
        return pass->options->graphs && !is_too_deep(pass, frame->mark);
    case PAYLOAD_KERNEL_LOST:
        return true;
    default:
        return payload_is_marker(payload) && !pass->options->no_markers;
    }
}

static void add_blocks(struct pass *pass, struct section *section, size_t depth,
                       const struct payload *payload)
{
    enum {
        BLOCKS_AT_ONCE = 256
    };
    vector_resize(&section->positions, depth + 1);
    struct block_reader reader =
        block_reader_over(pass->options->graphs, payload, &section->positions.items[depth]);
    struct payload line = {.type = PAYLOAD_BLOCKS};
    uint32_t ran[BLOCKS_AT_ONCE];
    for (size_t count; (count = block_reader_next(&reader, ran, COUNT_OF(ran)));) {
        for (size_t i = 0; i < count; i++) {
            line.number = (uint64_t)reader.graph->function << 32 | ran[i];
            outline_add_payload(&section->outline, &line);
        }
        if (section->track.number == pass->current)
            hand_over(pass, section);
    }
    line.number = BLOCKS_MISSING;
    if (reader.has_gap)
        outline_add_payload(&section->outline, &line);
}

static void take_payload(struct visitor *visitor, const struct track *track, struct frame *frame,
                         const struct payload *payload)
{
    struct pass *pass = (struct pass *)visitor;
    struct section *section = is_wanted(pass, frame, payload) ? section_of(pass, track) : NULL;
    if (!section)
        return;
    if (payload->type == PAYLOAD_BLOCKS)
        add_blocks(pass, section, frame->mark, payload);
    else
        outline_add_payload(&section->outline, payload);
    settle(pass, section);
}

/* Other samples fall at random among the calls, which would no longer fold. */
static void take_sample(struct visitor *visitor, const struct track *track,
                        const struct frame *frame, size_t depth __attribute__((unused)),
                        const struct sample *sample)
{
    struct pass *pass = (struct pass *)visitor;
    if (sample_has_share(sample) || track->number == TRACK_OF_NO_STACK ||
        is_too_deep(pass, frame->mark + 1) || pass->options->least_ns)
        return;
    struct section *section = section_of(pass, track);
    if (!section)
        return;
    auto_free char *text = sample_text(pass->trace, sample);
    outline_add_payload(
        &section->outline,
        &(struct payload){PAYLOAD_SAMPLE, .bytes = (uint8_t *)text, .size = strlen(text) + 1});
    settle(pass, section);
}

static void finish_track(struct visitor *visitor, const struct track *track)
{
    struct pass *pass = (struct pass *)visitor;
    struct section *section = section_of(pass, track);
    if (!section)
        return;
    section->finished = true;
    settle(pass, section);
    end_finished_sections(pass);
}

struct error *replay_trace(struct trace *trace, const struct selection *selection,
                           const struct replay_options *options, struct replay_reader *reader,
                           struct progress *progress)
{
    for (uint32_t first = 0;;) {
        struct pass pass = {
            .visitor = {.enter = enter,
                        .leave = leave,
                        .lose_events = lose_events,
                        .payload = take_payload,
                        .sample = take_sample,
                        .finish_track = finish_track},
            .trace = trace,
            .options = options,
            .reader = reader,
            .cost = cost_of_trace(trace, selection->raw),
            .first = first,
            .current = first,
            .limit = options->call ? 0 : UINT32_MAX,
        };
        struct error *error = walk_trace(trace, selection, &pass.visitor, progress);
        vector_each (section, &pass.sections)
            drop_section(&pass, section);
        vector_free(&pass.sections);
        if (error || pass.reader_is_done || pass.limit == UINT32_MAX || options->call)
            return error;
        first = pass.limit;
    }
}
