/* Any ring is read to its end, from any place, and each sample has the addresses that it claims. */
#include "source/kernel/records.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, size);
    struct perf_ring ring = {.tail = cursor_signed(&input, 2)};
    ring.head = ring.tail + cursor_unsigned(&input, 2);
    ring.holds_stacks = size % 2;
    if (!cursor_left(&input))
        return 0;
    ring.size = 1ULL << (63 - __builtin_clzll(cursor_left(&input)));
    ring.bytes = input.end - ring.size;
    auto_vector buffer scratch = {0}, stack = {0};
    for (struct kernel_record record; kernel_next_record(&ring, &scratch, &record);)
        if (record.kind == KERNEL_SAMPLE)
            buffer_bytes(&stack, record.stack.at, record.number * sizeof(uint64_t));
        else if (record.kind == KERNEL_STACK)
            buffer_bytes(&stack, record.stack.at, cursor_left(&record.stack));
    if (ring.tail != ring.head)
        abort();
    return 0;
}
