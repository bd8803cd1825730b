#include <linux/perf_event.h>

#include "agent/own_calls.h"
#include "source/kernel/records.h"
#include "support/test.h"

#define RING_BYTES 1024
#define PROCESSOR 3
#define TID 77
#define THREAD ((uint64_t)TID << 32 | 70)
#define NS 123456789012

static uint8_t bytes[RING_BYTES];
static struct perf_ring ring;
static buffer scratch;

static void start_at(uint64_t place)
{
    ring = (struct perf_ring){bytes, RING_BYTES, place, place, PROCESSOR, false};
}

static void put_bytes(const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        memcpy(&bytes[ring.head++ % RING_BYTES], (const uint8_t *)data + i, 1);
}

static void put_record(uint32_t type, uint16_t misc, const void *body, size_t size)
{
    struct perf_event_header header = {type, misc, sizeof header + size};
    put_bytes(&header, sizeof header);
    put_bytes(body, size);
}

#define put(type, misc, ...)                                                                       \
    put_record(type, misc, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static void put_call(uint64_t number, uint64_t mark)
{
    struct __attribute__((packed)) {
        uint64_t thread, ns, depth;
        uint32_t size;
        uint64_t common, number, arguments[6];
        uint32_t padding;
        uint64_t abi, mark;
    } call = {THREAD, NS, 0, 68, 0, number, {0}, 0, PERF_SAMPLE_REGS_ABI_64, mark};
    put_record(PERF_RECORD_SAMPLE, 0, &call, sizeof call);
}

static struct kernel_record assert_next(enum kernel_record_kind kind, uint64_t number)
{
    struct kernel_record record;
    assert_true(kernel_next_record(&ring, &scratch, &record));
    assert_int_equal(record.kind, kind);
    assert_int_equal(record.number, number);
    return record;
}

static struct kernel_record assert_next_of_thread(enum kernel_record_kind kind, uint64_t number)
{
    struct kernel_record record = assert_next(kind, number);
    assert_int_equal(record.tid, TID);
    assert_int_equal(record.ns, NS);
    return record;
}

static void assert_end(void)
{
    assert_false(kernel_next_record(&ring, &scratch, &(struct kernel_record){0}));
    assert_int_equal(ring.tail, ring.head);
}

TEST(every_kind_is_read_wherever_the_ring_wraps)
{
    const uint16_t out = PERF_RECORD_MISC_SWITCH_OUT;
    for (uint64_t place = -RING_BYTES; place; place += 8) {
        start_at(place);
        put(PERF_RECORD_SWITCH, out, THREAD, NS);
        put(PERF_RECORD_SWITCH, out | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT, THREAD, NS);
        put(PERF_RECORD_SWITCH, 0, THREAD, NS);
        put(PERF_RECORD_MMAP, 0, 1, 2, 3);
        put_call(110, own_call_tag(202));
        put_call(202, own_call_tag(202));
        put(PERF_RECORD_SAMPLE, 0, THREAD, NS);
        put(PERF_RECORD_SAMPLE, 0, THREAD, NS, 3, PERF_CONTEXT_KERNEL, 0x1111, 0x2222);
        put(PERF_RECORD_SAMPLE, 0, THREAD, NS, 0);
        put(PERF_RECORD_LOST, 0, 9, 500, THREAD, NS);
        put(PERF_RECORD_THROTTLE, 0, 1, 2, 3, THREAD, NS);

        assert_next_of_thread(KERNEL_BLOCKED, PROCESSOR);
        assert_next_of_thread(KERNEL_PREEMPTED, PROCESSOR);
        assert_next_of_thread(KERNEL_SCHEDULED, PROCESSOR);
        assert_next_of_thread(KERNEL_CALL, 110);
        assert_next_of_thread(KERNEL_OWN_CALL, 202);
        assert_next_of_thread(KERNEL_RETURN, 0);
        struct cursor stack = assert_next_of_thread(KERNEL_SAMPLE, 2).stack;
        assert_int_equal(cursor_unsigned(&stack, 8), 0x1111);
        assert_int_equal(cursor_unsigned(&stack, 8), 0x2222);
        assert_next_of_thread(KERNEL_SAMPLE, 0);
        assert_next_of_thread(KERNEL_LOST, 500);
        assert_next_of_thread(KERNEL_GAP, 0);
        assert_end();
    }
}

TEST(an_unsound_record_is_a_gap_and_the_next_is_read)
{
    start_at(0);
    put(PERF_RECORD_SAMPLE, 0, THREAD, NS, 1ULL << 61, 0x1111);
    put(PERF_RECORD_SWITCH, 0, THREAD);
    put(PERF_RECORD_SWITCH, 0, THREAD, NS);
    assert_next(KERNEL_GAP, 0);
    assert_next(KERNEL_GAP, 0);
    assert_next_of_thread(KERNEL_SCHEDULED, PROCESSOR);
    assert_end();
}

TEST(an_unsound_size_ends_the_reading)
{
    for (uint16_t size = 0; size <= 64; size += 64) {
        start_at(0);
        put_bytes(&(struct perf_event_header){PERF_RECORD_SWITCH, 0, size}, 8);
        put(PERF_RECORD_SWITCH, 0, THREAD, NS);
        assert_next(KERNEL_GAP, 0);
        assert_end();
    }
}

TEST(a_copy_of_the_stack_is_as_long_as_the_kernel_says_and_no_longer_than_its_room)
{
    start_at(RING_BYTES - 40);
    ring.holds_stacks = true;
    put(PERF_RECORD_SAMPLE, 0, THREAD, NS, 100, PERF_SAMPLE_REGS_ABI_64, 1, 2, 3, 16, 7, 8, 24);
    put(PERF_RECORD_SAMPLE, 0, THREAD, NS, 100, PERF_SAMPLE_REGS_ABI_64, 1, 2, 3, 16, 7, 8, 8);
    put(PERF_RECORD_LOST, 0, 0, 5, THREAD, NS);
    struct kernel_record record = assert_next_of_thread(KERNEL_STACK, 100);
    assert_memory_equal(&record.registers, ((uint64_t[]){1, 2, 3}), sizeof record.registers);
    assert_int_equal(cursor_left(&record.stack), 8);
    assert_int_equal(cursor_unsigned(&record.stack, 8), 7);
    assert_next(KERNEL_LOST_STACKS, 5);
    assert_end();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_is_read_wherever_the_ring_wraps),
        cmocka_unit_test(an_unsound_record_is_a_gap_and_the_next_is_read),
        cmocka_unit_test(
            a_copy_of_the_stack_is_as_long_as_the_kernel_says_and_no_longer_than_its_room),
        cmocka_unit_test(an_unsound_size_ends_the_reading),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
