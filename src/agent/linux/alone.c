#include "agent/linux/alone.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "agent/linux/remapping.h"
#include "agent/linux/signals.h"
#include "agent/linux/untraced.h"

static bool has_doors(const struct stub_area *area)
{
    return area->code_end && !area->is_restored;
}

static bool discard(const struct stub_area *area)
{
    uint64_t start = area->code_start / PAGE_BYTES * PAGE_BYTES, size = area->code_end - start;
    return !kernel_call(SYS_madvise, start, size, MADV_DONTNEED) ||
           !kernel_call(SYS_madvise, start, size, ADVICE_DONTNEED_LOCKED);
}

bool leave_alone(void)
{
    bool is_done = !has_remapped_code();
    for (uint32_t i = 0; i < agent_settings.area_count; i++) {
        const struct stub_area *area = &agent_settings.areas[i];
        is_done &= !has_doors(area) || (area->is_from_file && !area->has_lent_sleds);
    }
    for (uint32_t i = 0; is_done && i < agent_settings.area_count; i++) {
        struct stub_area *area = &agent_settings.areas[i];
        is_done = !has_doors(area) || discard(area);
        area->is_restored |= is_done;
    }
    if (!is_done)
        return false;
    report_process(UNTRACED_ALONE);
    stop_recording();
    agent_settings.options.is_left = true;
    unwrap_handlers();
    return true;
}
