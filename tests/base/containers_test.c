#include <errno.h>
#include <stdatomic.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/fields.h"
#include "base/keyed.h"
#include "base/map.h"
#include "base/parallel.h"
#include "base/sort.h"
#include "support/test.h"

struct keyed {
    int key;
};

TEST(vector_keeps_its_items_as_it_grows)
{
    auto_vector VECTOR(int) numbers = {0};
    for (int i = 0; i < 1000; i++)
        vector_push(&numbers, i);
    int expected = 0;
    vector_each (number, &numbers)
        assert_int_equal(*number, expected++);
    assert_int_equal(expected, 1000);
}

TEST(vector_can_push_its_own_item_while_it_moves)
{
    auto_vector VECTOR(int) numbers = {0};
    vector_push(&numbers, 7);
    for (int i = 0; i < 100; i++)
        vector_push(&numbers, numbers.items[0]);
    assert_int_equal(*vector_last(&numbers), 7);
}

TEST(resizing_zeroes_items_that_were_used_before)
{
    auto_vector VECTOR(int) numbers = {0};
    vector_push(&numbers, 1);
    vector_push(&numbers, 2);
    vector_resize(&numbers, 1);
    vector_resize(&numbers, 3);
    assert_memory_equal(numbers.items, ((int[]){1, 0, 0}), 3 * sizeof(int));
}

TEST(lower_bound_finds_the_first_of_equal_keys)
{
    auto_vector VECTOR(struct keyed) items = {0};
    assert_int_equal(vector_lower_bound(&items, key, 3), 0);
    vector_append(&items, ((struct keyed[]){{1}, {3}, {3}, {5}}), 4);
    assert_int_equal(vector_lower_bound(&items, key, 3), 1);
    assert_int_equal(vector_lower_bound(&items, key, 4), 3);
    assert_int_equal(vector_lower_bound(&items, key, 6), 4);
}

TEST(map_agrees_with_an_array_through_insertions_and_removals)
{
    uint64_t model[500] = {0}; /* 0 where the key is absent */
    struct map map = {0};
    uint64_t seed = 1;
    for (uint64_t step = 1; step < 50000; step++) {
        uint64_t key = random_below(&seed, COUNT_OF(model));
        if (random_below(&seed, 2)) {
            assert_int_equal(*map_insert(&map, key << 32), model[key]);
            *map_insert(&map, key << 32) = model[key] = step;
        } else {
            map_remove(&map, key << 32);
            model[key] = 0;
        }
        key = random_below(&seed, COUNT_OF(model));
        const uint64_t *found = map_find(&map, key << 32);
        assert_int_equal(found ? *found : 0, model[key]);
    }
    map_free(&map);
}

TEST(cursor_reads_back_what_a_buffer_was_given)
{
    const uint64_t numbers[] = {0, 127, 128, UINT32_MAX, UINT64_MAX};
    auto_vector buffer out = {0};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        buffer_varint(&out, numbers[i]);
    buffer_unsigned(&out, 0xfffe, 2);
    buffer_string(&out, "text");

    struct cursor in = cursor_over(out.items, out.count);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        assert_int_equal(cursor_varint(&in), numbers[i]);
    assert_int_equal(cursor_signed(&in, 2), -2);
    assert_string_equal(cursor_string(&in), "text");
    assert_false(in.failed || cursor_left(&in));
}

TEST(cursor_fails_for_good_at_the_end_of_its_bytes)
{
    struct cursor in = cursor_over("abc", 3);
    assert_int_equal(cursor_unsigned(&in, 4), 0);
    assert_int_equal(cursor_unsigned(&in, 1), 0);
    assert_true(in.failed);

    in = cursor_over("abc", 3);
    assert_string_equal(cursor_string(&in), "");
    assert_true(in.failed);

    in = cursor_over("\x80\x80", 2);
    cursor_varint(&in);
    assert_true(in.failed);
}

TEST(an_error_gains_context_and_keeps_its_cause)
{
    errno = ENOENT;
    auto_error struct error *error = error_wrap(error_from_errno("open %d", 1), "load %s", "x");
    assert_string_equal(error->message, "load x: open 1: No such file or directory");
    assert_int_equal(error->number, ENOENT);
}

static void count_visit(void *visits, size_t index)
{
    ((atomic_int *)visits)[index]++;
}

TEST(parallel_jobs_run_once_each)
{
    atomic_int visits[300] = {0};
    parallel_for(COUNT_OF(visits), count_visit, visits);
    for (size_t i = 0; i < COUNT_OF(visits); i++)
        assert_int_equal(visits[i], 1);
}

struct placed {
    uint64_t place, key;
};

TEST(sorting_by_a_key_keeps_equal_items_in_order)
{
    uint64_t seed = 1;
    for (unsigned shift = 0; shift <= 52; shift += 13) {
        auto_vector VECTOR(struct placed) items = {0};
        uint64_t sum = 0;
        vector_resize(&items, 5000);
        vector_each (item, &items) {
            item->place = item - items.items;
            item->key = (uint64_t)random_below(&seed, 2000) << shift | 1;
            sum += item->place * item->key;
        }
        vector_sort_by(&items, key);
        vector_each (item, &items) {
            sum -= item->place * item->key;
            assert_true(item == items.items || item[-1].key < item->key ||
                        (item[-1].key == item->key && item[-1].place < item->place));
        }
        assert_int_equal(sum, 0);
    }
}

TEST(keyed_items_are_made_once_and_stay_in_order)
{
    KEYED(int) items = {0};
    int made = 0;
    for (uint64_t i = 0; i < 300; i++) {
        const int *item = keyed_item(&items, i % 100 * 7, made++);
        assert_int_equal(*item, i % 100);
    }
    assert_int_equal(made, 100);
    assert_ptr_equal(keyed_find(&items, 21), &items.items[3]);
    assert_null(keyed_find(&items, 22));
    keyed_free(&items);
}

struct members {
    uint64_t wide;
    const char *text;
    uint32_t narrow;
    bool flag;
};

static const struct field member_fields[] = {
    FIELD(members, wide), FIELD(members, text), FIELD(members, narrow), FIELD(members, flag), {0}};

TEST(fields_read_back_and_fail_when_cut)
{
    auto_vector buffer bytes = {0};
    fields_write(&bytes, member_fields, &(struct members){UINT64_MAX, NULL, 300, true});
    struct members read;
    struct cursor in = cursor_over(bytes.items, bytes.count);
    assert_true(fields_read(&in, member_fields, &read));
    assert_true(read.wide == UINT64_MAX && !*read.text && read.narrow == 300 && read.flag);
    in = cursor_over(bytes.items, bytes.count - 1);
    assert_false(fields_read(&in, member_fields, &read));
}

TEST(a_number_too_large_for_its_field_does_not_wrap_around)
{
    static const uint8_t bytes[] = {0, 0, 0x81, 0x80, 0x80, 0x80, 0x10, 2};
    struct members read;
    struct cursor in = cursor_over(bytes, sizeof bytes);
    assert_true(fields_read(&in, member_fields, &read));
    assert_int_equal(read.narrow, UINT32_MAX);
    assert_int_equal(read.flag, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vector_keeps_its_items_as_it_grows),
        cmocka_unit_test(vector_can_push_its_own_item_while_it_moves),
        cmocka_unit_test(resizing_zeroes_items_that_were_used_before),
        cmocka_unit_test(lower_bound_finds_the_first_of_equal_keys),
        cmocka_unit_test(map_agrees_with_an_array_through_insertions_and_removals),
        cmocka_unit_test(cursor_reads_back_what_a_buffer_was_given),
        cmocka_unit_test(cursor_fails_for_good_at_the_end_of_its_bytes),
        cmocka_unit_test(an_error_gains_context_and_keeps_its_cause),
        cmocka_unit_test(keyed_items_are_made_once_and_stay_in_order),
        cmocka_unit_test(fields_read_back_and_fail_when_cut),
        cmocka_unit_test(a_number_too_large_for_its_field_does_not_wrap_around),
        cmocka_unit_test(parallel_jobs_run_once_each),
        cmocka_unit_test(sorting_by_a_key_keeps_equal_items_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
