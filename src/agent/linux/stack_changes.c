/* Says whose stack it is that a thread leaves or comes to. Its address doesn't: coroutines that
 * copy their frames in and out all run at the same one. The return addresses on it do. */
#include "agent/linux/confined.h"

struct code_range {
    uint64_t start, size;
};

static struct code_range code_of(const struct stub_area *area)
{
    uint64_t end = area ? area->code_end : 0;
    return (struct code_range){end ? area->code_start : 0, end ? end - area->code_start : 0};
}

/* Only the arrival needs a time. */
static void mark_untimed(enum mark kind, uint64_t value)
{
    agent_record_data(value, SITE(SITE_MARK, kind), 0);
}

static uint64_t words_in_sight(uint64_t stack_pointer)
{
    uint64_t in_page = PAGE_BYTES - stack_pointer % PAGE_BYTES;
    bool has_stack_above =
        agent_settings.options.first_stack - (stack_pointer + in_page) < FIRST_STACK_BYTES;
    if (in_page >= SIGHTING_WORDS * sizeof(uint64_t) || has_stack_above ||
        kernel_can_read(stack_pointer + in_page) == READABLE)
        return SIGHTING_WORDS;
    return in_page / sizeof(uint64_t);
}

void agent_on_stack_change(uint32_t site, const uint64_t *stack, uint64_t stub)
{
    if (!agent_settings.is_recording)
        return;
    /* Only the program's code and the changing code's own module count, which keeps the search
     * short. */
    struct code_range program = code_of(&agent_settings.areas[agent_settings.options.has_loader]);
    struct code_range own = code_of(area_with_stub(stub));
    watch_every_exit();
    uint64_t pair = 0;
    unsigned found = 0;
    for (uint64_t i = 0, words = words_in_sight((uint64_t)stack); i < words; i++) {
        if (__builtin_expect(
                stack[i] - program.start >= program.size && stack[i] - own.start >= own.size, true))
            continue;
        pair = pair << SIGHTING_BITS | sighting(i, stack[i]);
        if (++found % 2 == 0) {
            mark_untimed(MARK_SIGHTINGS, pair);
            pair = 0;
        }
        if (found == MOST_SIGHTINGS)
            break;
    }
    if (pair)
        mark_untimed(MARK_SIGHTINGS, pair);
    if (site >> SITE_KIND_BITS == MARK_LEAVE)
        mark_untimed(MARK_LEAVE, (uint64_t)stack - PROBE_DEPTH);
    else
        mark_stack(site >> SITE_KIND_BITS, (uint64_t)stack);
}
