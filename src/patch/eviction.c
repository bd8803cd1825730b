#include "patch/eviction.h"

#include "target/held.h"

/* The agent takes less of a stack than this, so the probe that called it shows there. */
#define AGENT_STACK_WORDS 256

static bool is_in_agent(uint64_t agent, uint64_t pc)
{
    return pc - agent < agent_header()->settings;
}

static bool was_called_from(const struct tracee *thread, const struct stub_area *area)
{
    uint64_t registers[HELD_REGISTERS];
    auto_vector stack_words words = {0};
    held_registers(thread, registers);
    vector_append(&words, registers, HELD_REGISTERS);
    held_read_stack(thread, ALIGN_DOWN(tracee_stack_pointer(thread), sizeof(uint64_t)), &words);
    for (size_t i = 0; i < MIN(words.count, HELD_REGISTERS + AGENT_STACK_WORDS); i++)
        if (area_has_stub(area, words.items[i]))
            return true;
    return false;
}

static uint64_t first_stub(int tid, const struct stub_area *area)
{
    struct point first = {0};
    process_read(tid, area->start + area->points, &first, sizeof first);
    return area->start + first.stub;
}

/* Where a thread at `pc` in the stubs can go on, or 0. Stubs of one shape differ only in their
 * start. */
static uint64_t way_out(int tid, const area_list *areas, const struct stub_area *old, uint64_t pc)
{
    uint64_t original = stub_original_at(tid, old, pc);
    uint8_t opcode;
    vector_each (area, areas)
        if (original && area_is_current(area) && !area->is_restored &&
            area->code_start == old->code_start)
            return area->shape == old->shape && area->point_count == old->point_count
                       ? pc - first_stub(tid, old) + first_stub(tid, area)
                       : 0;
    /* The point at a jump may be only that of the way not taken. */
    return process_read(tid, pc, &opcode, 1) && opcode != NEAR_JUMP_OPCODE ? original : 0;
}

static bool lead_out(struct tracee *thread, uint64_t agent, const area_list *areas,
                     const struct stub_area *old)
{
    uint64_t pc = tracee_pc(thread), restart_pc = tracee_restart_pc(thread);
    uint64_t at = restart_pc ? restart_pc : pc;
    if (is_in_agent(agent, pc))
        return !was_called_from(thread, old);
    if (!area_has_stub(old, at))
        return true;
    uint64_t elsewhere = way_out(tracee_id(thread), areas, old, at);
    if (elsewhere)
        tracee_set_pc(thread, elsewhere + pc - at);
    return elsewhere;
}

/* `area` may be NULL, for all. The agent shows a handler the program's own address where it can. */
static bool has_handler_over(const struct tracee *thread, uint64_t agent, const area_list *areas,
                             const struct stub_area *area)
{
    auto_vector saved_pc_list saved = {0};
    tracee_find_saved_pcs(thread, &saved);
    vector_each (frame, &saved)
        if (is_in_agent(agent, frame->pc) ||
            (area ? area_has_stub(area, frame->pc) : !!stub_area_at(areas, frame->pc)))
            return true;
    return false;
}

struct error *evict_stubs(const tracee_list *threads, uint64_t agent, uint64_t stubs)
{
    struct tracee *first = threads->items[0];
    auto_vector area_list areas = {0};
    stub_areas_read(tracee_id(first), agent, &areas);
    const struct stub_area *old = stub_area_at(&areas, stubs);
    bool is_free = old && old->start == stubs && old->is_restored;
    for (size_t i = 0; is_free && i < threads->count; i++)
        is_free = (!i || lead_out(threads->items[i], agent, &areas, old)) &&
                  !has_handler_over(threads->items[i], agent, &areas, old);
    if (!is_free)
        return NULL;
    /* Its entry stays, as the first two say where the loader and the program are. */
    struct stub_area empty = {.code_start = old->code_start,
                              .code_end = old->code_end,
                              .is_restored = true,
                              .is_superseded = true};
    struct error *err = area_register(first, agent, old - areas.items, areas.count, &empty);
    return err ? err : held_unmap(first, old->start, old->size);
}

bool agent_is_deserted(const tracee_list *threads, uint64_t agent)
{
    auto_vector area_list areas = {0};
    stub_areas_read(tracee_id(threads->items[0]), agent, &areas);
    for (size_t i = 0; i < threads->count; i++) {
        uint64_t pc = tracee_pc(threads->items[i]);
        if ((i && (is_in_agent(agent, pc) || stub_area_at(&areas, pc))) ||
            has_handler_over(threads->items[i], agent, &areas, NULL))
            return false;
    }
    return true;
}
