/* Finds free addresses in another process. */
#include "target/linux/proc.h"
#include "target/process.h"

/* Above the usual vm.mmap_min_addr, and far enough that a null pointer's fields still fault. */
#define LOWEST_ADDRESS 0x100000
/* The position of start_brk in /proc/PID/stat, counted from the parenthesis that ends the name. */
#define BREAK_FIELD 45

/* As a last resort, one such share of the room that the stack may grow into. */
#define STACK_GAP_SHARES 8

struct rooms {
    mapping_list mappings;
    char *text;
    uint64_t heap;
};

static uint64_t first_break(int tid)
{
    auto_free char *text = proc_read(tid, "stat", NULL);
    return stat_number(text, BREAK_FIELD);
}

struct rooms *rooms_open(int tid)
{
    struct rooms *rooms = allocate(1, sizeof *rooms);
    rooms->text = proc_mappings(tid, &rooms->mappings);
    rooms->heap = ALIGN_DOWN(first_break(tid), PAGE_BYTES);
    return rooms;
}

void rooms_close(struct rooms *rooms)
{
    vector_free(&rooms->mappings);
    free(rooms->text);
    free(rooms);
}

void rooms_avoid(struct rooms *rooms, uint64_t start, uint64_t end)
{
    mapping_list *mappings = &rooms->mappings;
    struct mapping taken = {.start = start, .end = end, .path = ""};
    size_t at = vector_lower_bound(mappings, start, taken.start);
    vector_push(mappings, taken);
    memmove(mappings->items + at + 1, mappings->items + at,
            (mappings->count - 1 - at) * sizeof taken);
    mappings->items[at] = taken;
}

struct error *rooms_take(struct rooms *rooms, uint64_t low, uint64_t high, size_t size,
                         uint64_t reach, uint64_t *address)
{
    const mapping_list mappings = rooms->mappings;
    uint64_t heap = rooms->heap;
    uint64_t lowest = MAX(ALIGN_UP(high > reach ? high - reach : 0, PAGE_BYTES), LOWEST_ADDRESS);
    uint64_t highest = ALIGN_DOWN(low + reach, PAGE_BYTES);

    /* In order of preference: just below the image, below the heap's start, anywhere above the
     * image, and last as far from the heap's start as we can reach. */
    uint64_t below = 0, above = 0, in_heap = 0, under_stack = 0, gap_start = 0;
    vector_each (mapping, &mappings) {
        uint64_t start = MAX(gap_start, lowest), end = MIN(mapping->start, highest);
        bool heap_grows_here =
            (heap >= gap_start && heap < mapping->start) ||
            (mapping > mappings.items && strcmp(mapping[-1].path, "[heap]") == 0);
        gap_start = MAX(gap_start, mapping->end);
        if (end < start + size)
            continue;
        if (end <= low)
            below = end - size;
        else if (start < high)
            continue;
        else if (heap_grows_here && start + size > heap)
            in_heap = end - size;
        else if (!above && (heap_grows_here || strcmp(mapping->path, "[stack]") != 0))
            above = start;
        else if (!above && size < (mapping->start - start) / STACK_GAP_SHARES)
            under_stack = start;
    }
    *address = below ? below : above ? above : in_heap ? in_heap : under_stack;
    if (!*address)
        return error_new("no free address lies within a jump's reach of its code");
    rooms_avoid(rooms, *address, *address + size);
    return NULL;
}
