#include "tracy/samples.h"

#include "base/sort.h"
#include "base/text.h"

/* The viewer knows the kernel by the top bit, and accepts only canonical addresses. */
#define KERNEL_ADDRESSES UINT64_C(0xff00000000000000)
#define MADE_UP_KERNEL_ADDRESSES UINT64_C(0xffff800000000000)
#define MADE_UP_USER_ADDRESSES UINT64_C(0x100000000000)
/* The room for each function there. */
#define MADE_UP_BYTES (UINT64_C(1) << 20)
#define MOST_SAMPLE_FRAMES 512
#define MOST_REPEATS 64

static const struct trace *trace_of(const struct tracy_samples *samples)
{
    return samples->locations->source->trace;
}

static bool has_true_address(const struct trace_function *function)
{
    return function->flags & FUNCTION_KERNEL && function->address >= KERNEL_ADDRESSES &&
           function->address < UINT64_MAX - MADE_UP_BYTES;
}

static uint64_t size_of(const struct trace_function *function)
{
    return function->size ? MIN(function->size, MADE_UP_BYTES) : MADE_UP_BYTES;
}

static uint64_t address_of(const struct trace_function *function)
{
    if (has_true_address(function))
        return function->address;
    return (function->flags & FUNCTION_KERNEL ? MADE_UP_KERNEL_ADDRESSES : MADE_UP_USER_ADDRESSES) +
           function->id * MADE_UP_BYTES;
}

static void add_frame(struct tracy_samples *samples, uint32_t function, uint64_t offset)
{
    const struct trace *trace = trace_of(samples);
    if (function >= trace_unknown_function(trace)) {
        vector_push(&samples->addresses, MADE_UP_KERNEL_ADDRESSES - 1);
        return;
    }
    const struct trace_function *described = &trace->described.functions.items[function];
    /* A call that never returns has the next function's start for its return address. */
    uint64_t start = address_of(described), address = start + MIN(offset, size_of(described) - 1);
    *map_insert(&samples->sampled, start) = function;
    *map_insert(&samples->sampled, address) = function;
    vector_push(&samples->addresses, address);
}

void tracy_take_sample(struct tracy_samples *samples, struct tracy_lane *lane, uint64_t ns,
                       const struct sample *sample, struct open_calls calls)
{
    struct sample_path *path = &samples->path;
    sample_path_join(path, trace_of(samples), sample, calls);
    samples->addresses.count = 0;
    /* The innermost first. Only the kernel's code is in the trace, to be shown by the instruction.
     */
    for (size_t i = path->steps.count, own = sample_has_share(sample) ? 0 : sample->depth;
         i-- && samples->addresses.count < MOST_SAMPLE_FRAMES;) {
        uint32_t function = path->steps.items[i].function;
        if (own)
            add_frame(samples, function, sample->frames[--own].offset);
        else if (function != TRACY_UNKNOWN_FUNCTION)
            add_frame(samples, function, 0);
    }
    /* Where samples stand for different times, some are sent again and some not at all. */
    int64_t period = (int64_t)samples->period_ns;
    if (samples->addresses.count)
        lane->unsent_ns += (int64_t)MIN(sample->ns, MOST_REPEATS * samples->period_ns);
    for (; 2 * lane->unsent_ns >= period; lane->unsent_ns -= period) {
        /* Two at one time would be merged, and time 0 means none. */
        lane->sample_ns = MAX(ns, lane->sample_ns + 1);
        tracy_send_sample(samples->locations->wire, lane->sample_ns, lane->tid,
                          samples->addresses.items, samples->addresses.count);
    }
}

static void sort_new_functions(struct tracy_samples *samples)
{
    const struct trace *trace = trace_of(samples);
    size_t known = samples->by_address.count;
    while (samples->functions_seen < trace_unknown_function(trace)) {
        const struct trace_function *function =
            &trace->described.functions.items[samples->functions_seen++];
        if (has_true_address(function))
            vector_push(&samples->by_address,
                        (struct kernel_function){function->address, function->size, function->id});
    }
    if (samples->by_address.count > known)
        vector_sort_by(&samples->by_address, address);
}

/* The viewer asks about every instruction and branch target in the code that it gets. */
static uint32_t function_at(struct tracy_samples *samples, uint64_t address)
{
    if (address == UINT64_MAX)
        return TRACY_UNKNOWN_FUNCTION;
    const uint64_t *sampled = map_find(&samples->sampled, address);
    if (sampled)
        return *sampled;
    sort_new_functions(samples);
    size_t after = vector_lower_bound(&samples->by_address, address, address + 1);
    const struct kernel_function *before = after ? &samples->by_address.items[after - 1] : NULL;
    return before && address - before->address < before->size ? before->function
                                                              : TRACY_UNKNOWN_FUNCTION;
}

void tracy_answer_address(struct tracy_samples *samples, uint64_t address)
{
    const struct trace *trace = trace_of(samples);
    uint32_t id = function_at(samples, address);
    struct tracy_symbol symbol = {"[unknown]", .place = tracy_place_of(samples->locations, id)};
    auto_free char *module = NULL;
    if (id != TRACY_UNKNOWN_FUNCTION) {
        const struct trace_function *function = &trace->described.functions.items[id];
        symbol.module = module = text_printable(trace_module_path(trace, id));
        symbol.address = address_of(function);
        symbol.size = has_true_address(function) ? MIN(function->size, MADE_UP_BYTES) : 0;
    }
    tracy_send_address(samples->locations->wire, address, &symbol);
}

void tracy_answer_symbol(struct tracy_samples *samples, uint64_t address)
{
    struct tracy_place place = tracy_place_of(samples->locations, function_at(samples, address));
    tracy_send_symbol(samples->locations->wire, address, &place);
}

static const struct trace_attachment *code_at(struct tracy_samples *samples, uint64_t address)
{
    const struct descriptions *described = &trace_of(samples)->described;
    for (; samples->attachments_seen < described->attachments.count; samples->attachments_seen++) {
        const struct trace_attachment *piece =
            &described->attachments.items[samples->attachments_seen];
        if (piece->type == ATTACHMENT_CODE && piece->size && piece->number >= KERNEL_ADDRESSES &&
            piece->number != UINT64_MAX)
            *map_insert(&samples->code, piece->number) = samples->attachments_seen;
    }
    const uint64_t *place = address == UINT64_MAX ? NULL : map_find(&samples->code, address);
    return place ? &described->attachments.items[*place] : NULL;
}

void tracy_answer_code(struct tracy_samples *samples, uint64_t address, uint32_t size)
{
    auto_vector buffer code = {0};
    size = MIN(size, TRACY_MOST_CODE_BYTES);
    const struct trace_attachment *piece;
    while (code.count < size && (piece = code_at(samples, address + code.count)))
        buffer_bytes(&code, piece->bytes, MIN(piece->size, size - code.count));
    if (code.count)
        tracy_send_code(samples->locations->wire, address, code.items, code.count);
    else
        tracy_send(samples->locations->wire, ITEM_NO_CODE);
}

void tracy_samples_free(struct tracy_samples *samples)
{
    map_free(&samples->sampled);
    map_free(&samples->code);
    vector_free(&samples->by_address);
    vector_free(&samples->addresses);
    sample_path_free(&samples->path);
}
