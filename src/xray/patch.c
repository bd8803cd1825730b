#include "xray/patch.h"

#include <sys/mman.h>
#include <unistd.h>

#include "xray/machine.h"
#include "xray/system.h"

/* LLVM's runtime names the range up to this far past the start of its last sled, and so does this
 * one: by that, `fluoro record` knows that only sleds will change. See patch/sleds.h. */
#define BYTES_OF_LAST_SLED 12

struct pages {
    void *start;
    size_t size;
};

static struct pages pages_of(uint32_t first, uint32_t last)
{
    uintptr_t lowest = UINTPTR_MAX, named_end = 0, true_end = 0;
    const struct function *functions = xray_table.functions;
    const struct sled *end = functions[last].sleds + functions[last].sled_count;
    for (const struct sled *sled = functions[first].sleds; sled < end; sled++) {
        uintptr_t start = xray_sled_address(sled);
        lowest = start < lowest ? start : lowest;
        if (start + BYTES_OF_LAST_SLED > named_end) {
            named_end = start + BYTES_OF_LAST_SLED;
            true_end = start + xray_sled_bytes(sled);
        }
    }
    size_t page = getpagesize();
    lowest -= lowest % page;
    bool reaches_further = (true_end - 1) / page > (named_end - 1) / page;
    return (struct pages){(void *)lowest, (reaches_further ? true_end : named_end) - lowest};
}

static bool is_intact(uint32_t id)
{
    const struct function *function = &xray_table.functions[id];
    for (uint32_t i = 0; i < function->sled_count; i++)
        if (!xray_sled_is_intact(&function->sleds[i], id))
            return false;
    return true;
}

static bool fill(uint32_t id)
{
    const struct function *function = &xray_table.functions[id];
    bool has_written = false;
    for (uint32_t i = 0; i < function->sled_count; i++)
        has_written |= xray_sled_fill(&function->sleds[i], id);
    return has_written;
}

/* The entry, which is the first sled, goes on last and off first. */
static void toggle_sleds(uint32_t id, bool is_on)
{
    const struct function *function = &xray_table.functions[id];
    for (uint32_t i = 0; i < function->sled_count; i++)
        xray_sled_toggle(&function->sleds[is_on ? function->sled_count - 1 - i : i], id, is_on);
}

bool xray_toggle_functions(uint32_t first, uint32_t last, bool is_on)
{
    if (!xray_prepare_trampolines(xray_table.lowest, xray_table.highest))
        return false;
    /* This comes before any look at the bytes: it makes `fluoro record` lend us the sleds. */
    struct pages pages = pages_of(first, last);
    if (mprotect(pages.start, pages.size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return false;

    bool has_written = false, is_whole = true;
    for (uint32_t id = first; is_on && id <= last; id++)
        has_written |= is_intact(id) && fill(id);
    if (has_written)
        xray_synchronise_processors();
    for (uint32_t id = first; id <= last; id++) {
        if (is_intact(id))
            toggle_sleds(id, is_on);
        else
            is_whole = false;
    }
    mprotect(pages.start, pages.size, PROT_READ | PROT_EXEC);
    return is_whole;
}
