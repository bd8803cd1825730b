#include "agent/linux/remapping.h"

#include "agent/linux/untraced.h"

/* Remappers take one step at a time, so ranges that touch are one, and others replace it. */
static uint64_t vacant_start, vacant_end;
/* Stands while the program can run that memory without another word to the kernel. */
static struct untraced_report *doubt;
static bool has_remapped;

bool has_remapped_code(void)
{
    return has_remapped;
}

static uint64_t whole_pages(uint64_t size)
{
    return (size + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
}

static bool has_code_in(const struct stub_area *area, uint64_t start, uint64_t size)
{
    return start < area->code_end && start + size > area->code_start && !area->is_restored;
}

bool touches_code(uint64_t start, uint64_t size)
{
    for (uint32_t i = 0; start && i < agent_settings.area_count; i++)
        if (has_code_in(&agent_settings.areas[i], start, size))
            return true;
    return false;
}

bool is_only_code(uint64_t start, uint64_t size)
{
    for (uint32_t i = 0; i < agent_settings.area_count; i++) {
        const struct stub_area *area = &agent_settings.areas[i];
        if (has_code_in(area, start, size) && start + PAGE_BYTES > area->code_start &&
            size <= whole_pages(area->code_end) - start)
            return !area->has_lent_sleds && !is_vacant(start, size);
    }
    return false;
}

void note_vacant(uint64_t start, uint64_t size)
{
    has_remapped = true;
    bool is_apart = start > vacant_end || start + size < vacant_start;
    vacant_start = is_apart || start < vacant_start ? start : vacant_start;
    vacant_end = is_apart || start + size > vacant_end ? start + size : vacant_end;
}

void note_runnable_vacancy(void)
{
    doubt = doubt ?: report_code(UNTRACED_WRITABLE_COPY);
}

bool is_vacant(uint64_t start, uint64_t size)
{
    return start < vacant_end && start + size > vacant_start;
}

void take_vacant(uint64_t *start, uint64_t *size)
{
    *start = vacant_start;
    *size = vacant_end - vacant_start;
    vacant_start = vacant_end = 0;
}

void after_remapping(uint64_t start, uint64_t size)
{
    has_remapped = true;
    size = whole_pages(size);
    if (start <= vacant_start && start + size >= vacant_end) {
        vacant_start = vacant_end = 0;
        retract_report(doubt);
        doubt = NULL;
    }
    for (uint32_t i = 0; i < agent_settings.area_count; i++) {
        const struct stub_area *area = &agent_settings.areas[i];
        if (has_code_in(area, start, size))
            request(REQUEST_REMAPPED, (const uint64_t[4]){area->start, start, size});
    }
}
