/* speedscope's own JSON: an evented profile for each lane, and one for each kind of its samples. */
#include <inttypes.h>

#include "base/text.h"
#include "export/spool.h"
#include "export/timeline.h"

/* Frames that are no function are numbered after those that are. */
enum extra_frame {
    FRAME_BLOCKED,
    FRAME_PREEMPTED,
    EXTRA_FRAMES,
};

struct profile {
    size_t part; /* 1 + its part of the spool; 0 until it has an event */
    uint64_t last_ns;
};

struct lane_profiles {
    struct profile calls, samples, kernel_samples;
};

struct speedscope {
    struct timeline_writer writer;
    const struct trace *trace;
    struct spool spool;
    size_t parts;
    VECTOR(struct lane_profiles) lanes;
    uint32_t *places;        /* by function or extra frame: 1 + its index in `frames`, or 0 */
    VECTOR(uint32_t) frames; /* those that were used */
};

static void add_lane(struct timeline_writer *writer, const struct timeline_lane *lane)
{
    vector_resize(&((struct speedscope *)writer)->lanes, lane->number + 1);
}

static buffer *begin_profile(struct speedscope *speedscope, const struct timeline_lane *lane,
                             struct profile *profile, uint64_t ns)
{
    profile->part = ++speedscope->parts;
    buffer *out = spool_part(&speedscope->spool, profile->part - 1);
    const struct lane_profiles *own = &speedscope->lanes.items[lane->number];
    const char *kind = profile == &own->calls     ? ""
                       : profile == &own->samples ? "samples of "
                                                  : "kernel samples of ";
    auto_free char *name = lane_name(lane);
    auto_free char *title =
        string_format("%s%s%s(%s %" PRIu32 ")", kind, name, *name ? " " : "",
                      lane->is_coroutine ? "process" : "thread",
                      lane->is_coroutine ? lane->thread->pid : lane->thread->tid);
    buffer_text(out, profile->part > 1 ? ",\n" : "\n");
    append_literal(out, "{\"type\":\"evented\",\"unit\":\"nanoseconds\",\"name\":");
    text_append_json(out, title);
    append_literal(out, ",\"startValue\":");
    buffer_decimal(out, ns);
    append_literal(out, ",\"events\":[");
    return out;
}

static void write_event(struct speedscope *speedscope, const struct timeline_lane *lane,
                        struct profile *profile, char type, uint32_t frame, uint64_t ns)
{
    buffer *out;
    if (likely(profile->part)) {
        out = spool_part(&speedscope->spool, profile->part - 1);
        vector_push(out, ',');
    } else {
        out = begin_profile(speedscope, lane, profile, ns);
    }
    if (unlikely(!speedscope->places[frame])) {
        vector_push(&speedscope->frames, frame);
        speedscope->places[frame] = speedscope->frames.count;
    }
    profile->last_ns = MAX(profile->last_ns, ns);
    append_literal(out, "\n{\"type\":\"");
    vector_push(out, type);
    append_literal(out, "\",\"frame\":");
    buffer_decimal(out, speedscope->places[frame] - 1);
    append_literal(out, ",\"at\":");
    buffer_decimal(out, profile->last_ns);
    vector_push(out, '}');
}

static void write_call_event(struct timeline_writer *writer, const struct timeline_lane *lane,
                             char type, uint32_t frame, uint64_t ns)
{
    struct speedscope *speedscope = (struct speedscope *)writer;
    write_event(speedscope, lane, &speedscope->lanes.items[lane->number].calls, type, frame, ns);
}

static void begin(struct timeline_writer *writer, const struct timeline_lane *lane,
                  const struct slice *slice)
{
    write_call_event(writer, lane, 'O', slice->function, slice->start_ns);
}

static void end(struct timeline_writer *writer, const struct timeline_lane *lane,
                const struct slice_end *end)
{
    write_call_event(writer, lane, 'C', end->slice->function, end->ns);
}

static void off_cpu(struct timeline_writer *writer, const struct timeline_lane *lane,
                    const struct stretch *stretch)
{
    uint32_t frame = ((struct speedscope *)writer)->trace->names.count +
                     (stretch->departure == PAYLOAD_BLOCKED ? FRAME_BLOCKED : FRAME_PREEMPTED);
    write_call_event(writer, lane, 'O', frame, stretch->start_ns);
    write_call_event(writer, lane, 'C', frame, stretch->end_ns);
}

/* A sample lasts as long as it stands for, so it cannot lie among the calls. */
static void write_sample(struct timeline_writer *writer, const struct timeline_lane *lane,
                         const struct stretch *stretch, const struct sample *sample,
                         const struct sample_path *path)
{
    struct speedscope *speedscope = (struct speedscope *)writer;
    struct lane_profiles *own = &speedscope->lanes.items[lane->number];
    struct profile *profile = sample_has_share(sample) ? &own->samples : &own->kernel_samples;
    uint64_t start_ns = MAX(stretch->end_ns, profile->last_ns);
    uint64_t end_ns = start_ns + MIN(sample->ns, UINT32_MAX);
    vector_each (step, &path->steps)
        write_event(speedscope, lane, profile, 'O', step->function, start_ns);
    for (size_t i = path->steps.count; i--;)
        write_event(speedscope, lane, profile, 'C', path->steps.items[i].function, end_ns);
}

static void end_profile(struct speedscope *speedscope, const struct profile *profile)
{
    if (profile->part)
        buffer_format(spool_part(&speedscope->spool, profile->part - 1),
                      "\n],\"endValue\":%" PRIu64 "}", profile->last_ns);
}

static void write_frame(buffer *out, const struct trace *trace, uint32_t frame)
{
    static const char *const extra_names[] = {
        [FRAME_BLOCKED] = "[blocked]", [FRAME_PREEMPTED] = "[preempted]"};
    append_literal(out, "\n{\"name\":");
    if (frame >= trace->names.count) {
        text_append_json(out, extra_names[frame - trace->names.count]);
    } else {
        const struct trace_function *function = &trace->described.functions.items[frame];
        auto_free char *name = string_format("%s%s", trace_function_name(trace, frame),
                                             function->flags & FUNCTION_KERNEL ? "_[k]" : "");
        text_append_json(out, name);
        append_literal(out, ",\"file\":");
        text_append_json(out, *function->file ? function->file : trace_module_name(trace, frame));
        if (function->line)
            buffer_format(out, ",\"line\":%" PRIu32, function->line);
    }
    vector_push(out, '}');
}

struct error *export_speedscope(struct export_job *job)
{
    auto_free uint32_t *places = allocate(job->trace->names.count + EXTRA_FRAMES, sizeof *places);
    struct speedscope speedscope = {
        .writer = {.sink.fd = job->fd,
                   .add_lane = add_lane,
                   .begin = begin,
                   .end = end,
                   .off_cpu = job->off_cpu ? off_cpu : NULL,
                   .sample = write_sample,
                   .nests_off_cpu = true},
        .trace = job->trace,
        .places = places,
    };
    struct sink *sink = speedscope.spool.sink = &speedscope.writer.sink;
    append_literal(&sink->pending,
                   "{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
                   "\"exporter\":\"fluoro\",\"name\":");
    text_append_json(&sink->pending, basename(job->trace->path));
    append_literal(&sink->pending, ",\"profiles\":[");
    struct error *error = timeline_write(job, &speedscope.writer);
    vector_each (lane, &speedscope.lanes) {
        end_profile(&speedscope, &lane->calls);
        end_profile(&speedscope, &lane->samples);
        end_profile(&speedscope, &lane->kernel_samples);
    }
    spool_close(&speedscope.spool);

    append_literal(&sink->pending, "\n],\"shared\":{\"frames\":[");
    vector_each (frame, &speedscope.frames) {
        buffer_text(&sink->pending, frame > speedscope.frames.items ? "," : "");
        write_frame(&sink->pending, job->trace, *frame);
        sink_drain(sink);
    }
    append_literal(&sink->pending, "\n]}}\n");
    vector_free(&speedscope.lanes);
    vector_free(&speedscope.frames);
    return sink_close(sink, error, &job->bytes);
}
