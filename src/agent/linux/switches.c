/* Says whose stack it is that a thread leaves or comes to. Its address doesn't: coroutines that
 * copy their frames in and out all run at the same one. The return addresses on it do. */
#include "agent/linux/signals.h"

/* Only the program's code and the switch's own module count, which keeps the search short. */
static bool is_in(const struct stub_area *area, uint64_t address)
{
    return area && address >= area->code_start && address < area->code_end;
}

static uint64_t words_in_sight(uint64_t stack_pointer)
{
    uint64_t in_page = PAGE_BYTES - stack_pointer % PAGE_BYTES;
    if (in_page >= SIGHTING_WORDS * sizeof(uint64_t) ||
        (may_call_kernel() && is_readable(stack_pointer + in_page)))
        return SIGHTING_WORDS;
    return in_page / sizeof(uint64_t);
}

void agent_on_switch(uint32_t site, const uint64_t *stack, uint64_t stub)
{
    if (!agent_settings.is_recording)
        return;
    const struct stub_area *program = &agent_settings.areas[agent_settings.options.has_loader];
    const struct stub_area *own = area_with_stub(stub);
    uint64_t pair = 0;
    unsigned found = 0;
    for (uint64_t i = 0, words = words_in_sight((uint64_t)stack);
         i < words && found < MOST_SIGHTINGS; i++) {
        if (!is_in(program, stack[i]) && !is_in(own, stack[i]))
            continue;
        pair = pair << SIGHTING_BITS | sighting(i, stack[i]);
        if (++found % 2 == 0) {
            mark(MARK_SIGHTINGS, pair);
            pair = 0;
        }
    }
    if (pair)
        mark(MARK_SIGHTINGS, pair);
    mark_stack(site >> SITE_KIND_BITS, (uint64_t)stack);
}
