#include "support/test.h"
#include "target/linux/proc_text.h"

#define LIBRARY "7f10-7f20 r-xp 00002000 fe:01 4711      /opt/my [old] lib.so (deleted)\n"

TEST(mappings_keep_their_whole_paths)
{
    char maps[] = LIBRARY "8000-9000 rw-p 00000000 00:00 0 \n"
                          "a000-b000 rw-p 00000000 00:00 0   [stack]\n";
    auto_vector mapping_list mappings = {0};
    parse_mappings(maps, &mappings);
    assert_int_equal(mappings.count, 3);
    const struct mapping *library = &mappings.items[0];
    assert_int_equal(library->start, 0x7f10);
    assert_int_equal(library->end, 0x7f20);
    assert_int_equal(library->file_offset, 0x2000);
    assert_int_equal(library->inode, 4711);
    assert_true(library->is_executable);
    assert_string_equal(library->path, "/opt/my [old] lib.so (deleted)");
    assert_false(mappings.items[1].is_executable);
    assert_string_equal(mappings.items[1].path, "");
    assert_string_equal(mappings.items[2].path, "[stack]");
}

TEST(a_cut_line_is_not_read_past_its_end)
{
    for (size_t size = 0; size < strlen(LIBRARY); size++) {
        auto_free char *maps = strndup(LIBRARY, size);
        auto_vector mapping_list mappings = {0};
        parse_mappings(maps, &mappings);
        assert_int_equal(mappings.count, size >= strlen("7f10-7f20 r-xp "));
    }
}

TEST(a_name_is_not_taken_for_a_field)
{
    const char *status = "Name:\tNSpid:\t9\nNSpid:\t4100\t2\nNSpgid:\t4000\t1\n";
    assert_int_equal(status_number_from_end(status, "NSpid", 0), 2);
    assert_int_equal(status_number_from_end(status, "NSpid", 1), 4100);
    assert_int_equal(status_number_from_end(status, "NSpid", 2), 0);
    assert_null(status_field(status, "pid"));
    assert_int_equal(stat_number("7 (a) 1 (b) S 40 41", 2), 40);
    assert_int_equal(stat_number("7 (a) S 40", 3), 0);
}

TEST(the_schedulers_times_are_in_nanoseconds)
{
    const char *sched = "a (1, #threads: 1)\nse.exec_start  :  12.000034\nnr_switches  :  7\n";
    assert_int_equal(sched_number(sched, "se.exec_start"), 12000034);
    assert_int_equal(sched_number(sched, "nr_switches"), 7);
    assert_int_equal(sched_number(sched, "nr"), 0);
}

TEST(a_thread_that_is_gone_has_nothing)
{
    auto_vector mapping_list mappings = {0};
    parse_mappings(NULL, &mappings);
    assert_int_equal(mappings.count, 0);
    assert_int_equal(status_number_from_end(NULL, "NSpid", 0), 0);
    assert_int_equal(stat_number(NULL, 2), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mappings_keep_their_whole_paths),
        cmocka_unit_test(a_cut_line_is_not_read_past_its_end),
        cmocka_unit_test(a_name_is_not_taken_for_a_field),
        cmocka_unit_test(the_schedulers_times_are_in_nanoseconds),
        cmocka_unit_test(a_thread_that_is_gone_has_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
