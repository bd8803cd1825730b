/* Finds the kernel's signal frames on a thread's stack by their looks: nothing lists them. */
#include <ucontext.h>

#include "target/held.h"
#include "target/linux/injection.h"
#include "target/process.h"

/* No handler is taken to use more stack than this. */
#define MOST_DEPTH (1 << 20)
#define READ_SIZE (4 * PAGE_BYTES)
/* Handlers on alternate stacks lead to further stacks. */
#define MOST_STACKS 8
/* What the kernel saves for 64-bit user code, around the two selectors that it ignores. */
#define SELECTORS 0x002b000000000033U
#define SELECTORS_MASK 0xffff00000000ffffU
/* The vector registers lie just above the frame. */
#define VECTORS_WITHIN 1024

/* A stack ends at a page that can't be read. */
void held_read_stack(const struct tracee *thread, uint64_t start, stack_words *words)
{
    int tid = tracee_id(thread);
    /* The C library puts a thread's own data at the top of its stack, and other memory may follow.
     */
    uint64_t depth = MIN(thread->registers.fs_base - start, MOST_DEPTH);
    for (uint64_t at = start, most = READ_SIZE; at - start < depth;) {
        size_t size = ALIGN_DOWN(at + most, PAGE_BYTES) - at;
        vector_reserve(words, words->count + size / sizeof *words->items);
        if (process_read(tid, at, words->items + words->count, size)) {
            words->count += size / sizeof *words->items;
            at += size;
        } else if (most > PAGE_BYTES) {
            most = PAGE_BYTES;
        } else {
            return;
        }
    }
}

void tracee_find_saved_pcs(const struct tracee *tracee, saved_pc_list *found)
{
    uint64_t stacks[MOST_STACKS] = {tracee_stack_pointer(tracee)};
    for (size_t count = 1, next = 0; next < count; next++) {
        uint64_t start = ALIGN_DOWN(stacks[next], sizeof start);
        auto_vector stack_words words = {0};
        held_read_stack(tracee, start, &words);
        for (size_t i = 0; i + NGREG < words.count; i++) {
            const uint64_t *saved = words.items + i, address = start + i * sizeof *saved;
            if ((saved[REG_CSGSFS] & SELECTORS_MASK) != SELECTORS ||
                saved[NGREG] - address > VECTORS_WITHIN)
                continue;
            vector_push(found,
                        (struct saved_pc){address + REG_RIP * sizeof *saved, saved[REG_RIP]});
            struct saved_pc behind = {
                resumption_saved_pc(tracee_id(tracee), saved[REG_RIP], saved[REG_RSP]), 0};
            if (behind.address &&
                process_read(tracee_id(tracee), behind.address, &behind.pc, sizeof behind.pc))
                vector_push(found, behind);
            if (saved[REG_RSP] - start >= words.count * sizeof *saved && count < MOST_STACKS)
                stacks[count++] = saved[REG_RSP];
        }
    }
}
