#include "base/nearest.h"
#include "base/text.h"
#include "support/test.h"

static void assert_escapes(void (*append)(buffer *, const char *), const char *text,
                           const char *expected)
{
    auto_vector buffer out = {0};
    append(&out, text);
    vector_push(&out, 0);
    assert_string_equal((const char *)out.items, expected);
}

TEST(a_terminal_gets_no_control_characters)
{
    assert_escapes(text_append_printable, "a\033[2Jb\n\x7f", "a\\x1b[2Jb\\x0a\\x7f");
    assert_escapes(text_append_printable, "\xc2\x9b", "\\u009b");
    assert_escapes(text_append_printable, "\xe2\x80\xae", "\\u202e");
    assert_escapes(text_append_printable, "größe 名", "größe 名");
}

TEST(cut_overlong_and_surrogate_sequences_are_invalid)
{
    assert_escapes(text_append_printable, "\xe5\x90", "\\xe5\\x90");
    assert_escapes(text_append_printable, "\xc0\x9b", "\\xc0\\x9b");
    assert_escapes(text_append_printable, "\xed\xa0\x80", "\\xed\\xa0\\x80");
    assert_escapes(text_append_printable, "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80");
}

TEST(utf8_is_judged_within_its_size_and_past_a_nul)
{
    assert_true(text_is_utf8("a\0é", 4));
    assert_false(text_is_utf8("é", 1));
    assert_false(text_is_utf8("a\0\xff", 3));
}

TEST(formatted_text_of_any_length_is_appended_without_a_nul)
{
    auto_vector buffer out = {0};
    for (int width = 1; width < 300; width++) {
        out.count = 0;
        buffer_text(&out, "x");
        buffer_format(&out, "%*d", width, 7);
        assert_int_equal(out.count, 1 + width);
        assert_int_equal(*vector_last(&out), '7');
    }
}

TEST(json_strings_are_valid_whatever_the_bytes)
{
    assert_escapes(text_append_json, "\"\\\n\xff é", "\"\\\"\\\\\\u000a\\ufffd é\"");
}

TEST(csv_fields_are_quoted_and_never_formulas)
{
    assert_escapes(text_append_csv, "plain", "plain");
    assert_escapes(text_append_csv, "f(a, \"b\")", "\"f(a, \"\"b\"\")\"");
    assert_escapes(text_append_csv, "=1+1", "'=1+1");
    assert_escapes(text_append_csv, " @a,b", "\"' @a,b\"");
    assert_escapes(text_append_csv, "\t=1", "\\x09=1");
}

TEST(width_counts_columns_and_cuts_between_characters)
{
    assert_int_equal(text_width("µs"), 2);
    assert_int_equal(text_width("名前"), 4);
    assert_int_equal(text_width("e\xcc\x81"), 1);
    assert_int_equal(text_fitting_bytes("名前", 3), strlen("名"));
}

TEST(a_swap_of_neighbours_is_one_edit)
{
    assert_int_equal(edit_distance("reprot", "report", 5), 1);
    assert_int_equal(edit_distance("kitten", "sitting", 5), 3);
    assert_int_equal(edit_distance("Main", "main", 5), 0);
    assert_int_equal(edit_distance("abcdef", "uvwxyz", 2), 3);
}

TEST(the_nearest_words_come_first_and_far_ones_never)
{
    const char *const words[] = {"sqlite3_step_all", "malloc", "sqlite3_stop", "sqlite3_stop"};
    struct nearest nearest = {.typed = "sqlite3_step"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        nearest_offer(&nearest, words[i]);
    assert_int_equal(nearest.count, 2);
    assert_string_equal(nearest.words[0], "sqlite3_stop");
    assert_string_equal(nearest.words[1], "sqlite3_step_all");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_terminal_gets_no_control_characters),
        cmocka_unit_test(cut_overlong_and_surrogate_sequences_are_invalid),
        cmocka_unit_test(utf8_is_judged_within_its_size_and_past_a_nul),
        cmocka_unit_test(formatted_text_of_any_length_is_appended_without_a_nul),
        cmocka_unit_test(json_strings_are_valid_whatever_the_bytes),
        cmocka_unit_test(csv_fields_are_quoted_and_never_formulas),
        cmocka_unit_test(width_counts_columns_and_cuts_between_characters),
        cmocka_unit_test(a_swap_of_neighbours_is_one_edit),
        cmocka_unit_test(the_nearest_words_come_first_and_far_ones_never),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
