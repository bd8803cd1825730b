#include "record/calibration.h"

#include "arch/clock.h"
#include "os/process.h"
#include "patch/install.h"

#define CALLS 256
/* Samples are thinned out when there are this many, so that they stay spread over the run. */
#define MOST_SAMPLES 512
#define FS_IN_PS 1000

typedef void empty_function(void);

struct calibration {
    struct slot slot;
    struct raw_event events[2 * CALLS];
    uint8_t *code;
    size_t code_size;
    empty_function *traced, *untraced;
    uint64_t samples[MOST_SAMPLES]; /* the cycles that probes added to CALLS calls */
    size_t count, taken, stride;
};

struct calibration *calibration_open(void)
{
    const struct agent_header *header = agent_header();
    struct code code = {0};
    buffer_bytes(&code.bytes, agent_bytes, agent_bytes_end - agent_bytes);
    size_t untraced = code.bytes.count;
    emit_return(&code);
    size_t traced = code.bytes.count, door = emit_jump(&code, 0);
    emit_set_target(&code, door, code_here(&code));
    emit_probe(&code, header->record, SITE(SITE_ENTER, 0));
    emit_probe(&code, header->record, SITE(SITE_EXIT, 0));
    emit_return(&code);
    size_t size = code.bytes.count;
    uint8_t *mapped = own_code_map(code.bytes.items, size, size);
    vector_free(&code.bytes);
    struct calibration *calibration =
        mapped ? aligned_alloc(_Alignof(struct calibration), sizeof *calibration) : NULL;
    if (!calibration)
        return NULL;

    *calibration = (struct calibration){.code = mapped,
                                        .code_size = size,
                                        .traced = (empty_function *)(mapped + traced),
                                        .untraced = (empty_function *)(mapped + untraced),
                                        .stride = 1};
    calibration->slot.shared = (uint64_t)calibration->events;
    thread_register_set((uint64_t)&calibration->slot);
    return calibration;
}

void calibration_close(struct calibration *calibration)
{
    if (calibration)
        own_code_unmap(calibration->code, calibration->code_size);
    free(calibration);
}

__attribute__((no_sanitize("undefined"))) static uint64_t time_calls(empty_function *function)
{
    uint64_t start = cycles_now();
    for (int i = 0; i < CALLS; i++)
        function();
    return cycles_now() - start;
}

void calibration_sample(struct calibration *calibration)
{
    if (!calibration || calibration->taken++ % calibration->stride)
        return;
    /* The first rounds warm the caches. */
    uint64_t traced = UINT64_MAX, untraced = UINT64_MAX;
    for (int round = 0; round < 3; round++) {
        const uint32_t room = sizeof calibration->events;
        calibration->slot.position = (uint64_t)room << 32 | -room;
        uint64_t with = time_calls(calibration->traced),
                 without = time_calls(calibration->untraced);
        traced = MIN(traced, with);
        untraced = MIN(untraced, without);
    }
    calibration->samples[calibration->count++] = traced - MIN(untraced, traced);
    if (calibration->count < MOST_SAMPLES)
        return;
    calibration->count /= 2;
    calibration->stride *= 2;
    for (size_t i = 0; i < calibration->count; i++)
        calibration->samples[i] = calibration->samples[2 * i];
}

static int by_value(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

void calibration_result(const struct calibration *calibration, const struct timebase *timebase,
                        struct trace_clock *clock)
{
    clock->inner_ps = clock->outer_ps = 0;
    if (!calibration || !calibration->count)
        return;
    uint64_t sorted[MOST_SAMPLES];
    memcpy(sorted, calibration->samples, sizeof sorted);
    qsort(sorted, calibration->count, sizeof *sorted, by_value);
    uint64_t call_ps = sorted[calibration->count / 2] * clock->step_fs /
                       (timebase->cycles_per_step * CALLS * FS_IN_PS);
    /* The two probes are the same code, so one probe's worth lies on either side of each reading.
     */
    clock->inner_ps = call_ps / 2;
    clock->outer_ps = call_ps - clock->inner_ps;
}
