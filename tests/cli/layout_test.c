#include "base/text.h"
#include "cli/print/json.h"
#include "cli/print/shorten.h"
#include "cli/print/table.h"
#include "cli/print/units.h"
#include "support/test.h"

#define LONG_NAME "void std::vector<int, std::allocator<int> >::_M_realloc_insert(int const&, long)"

static void assert_figure(struct figure figure, const char *expected)
{
    assert_string_equal(figure.text, expected);
}

TEST(figures_have_three_digits_also_where_rounding_carries)
{
    assert_figure(format_duration(999), "999ns");
    assert_figure(format_duration(1234), "1.23µs");
    assert_figure(format_duration(9996), "10.0µs");
    assert_figure(format_duration(999600), "1.00ms");
    assert_figure(format_duration(4000000000000), "4000s");
    assert_figure(format_size(1500000), "1.50 MB");
    assert_figure(format_short_count(12345), "12.3k");
    assert_figure(format_count(UINT64_MAX), "18,446,744,073,709,551,615");
    assert_figure(format_share(9999, 10000), "100%");
    assert_figure(format_share(0, 0), "0.0%");
}

static void assert_shortens(const char *name, size_t width, const char *expected)
{
    auto_free char *shortened = shorten_name(name, width);
    assert_string_equal(shortened, expected);
}

TEST(a_name_loses_parameters_then_templates_then_scopes)
{
    assert_shortens(LONG_NAME, 70,
                    "void std::vector<int, std::allocator<int> >::_M_realloc_insert(…)");
    assert_shortens(LONG_NAME, 50, "void std::vector<…>::_M_realloc_insert(…)");
    assert_shortens(LONG_NAME, 35, "…vector<…>::_M_realloc_insert(…)");
    assert_shortens(LONG_NAME, 22, "…_M_realloc_insert(…)");
    assert_shortens("a<long, long>::operator<<(int, int)", 20, "a<…>::operator<<(…)");
    assert_shortens("libsqlite3.so.0+0x12345", 15, "libsq…0+0x12345");
}

TEST(a_shortened_name_always_fits)
{
    const char *const names[] = {LONG_NAME, "名前::関数<型>(引数)", "((((<<<<", ")>::::", "x"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        for (size_t width = 0; width < 90; width++) {
            auto_free char *shortened = shorten_name(names[i], width);
            assert_in_range(text_width(shortened), 0, width);
        }
    }
}

static void assert_table_prints(size_t width, bool colour, const char *expected)
{
    static const struct table_column columns[] = {
        {"n", COLUMN_NUMBER, 0, 0}, {"extra", COLUMN_NUMBER, 0, 1}, {"name", COLUMN_TEXT, 6, 0}};
    struct table table = {.columns = columns, .column_count = COUNT_OF(columns)};
    table_add(&table, STYLE_PLAIN, "1µs");
    table_add(&table, STYLE_PLAIN, "2");
    table_add_between(&table, "", STYLE_RED, "abcde\033", " ~");
    auto_free char *text = NULL;
    size_t size;
    struct terminal terminal = {open_memstream(&text, &size), width, colour};
    table_print(&table, &terminal);
    fclose(terminal.stream);
    assert_string_equal(text, expected);
}

TEST(a_table_shortens_then_narrows_then_drops)
{
    assert_table_prints(WIDTH_UNLIMITED, false, "  n  extra  name\n1µs      2  abcde\\x1b ~\n");
    assert_table_prints(18, false, "  n  extra  name\n1µs      2  abc… ~\n");
    assert_table_prints(16, false, "  n extra name\n1µs     2 abc… ~\n");
    assert_table_prints(12, false, "  n name\n1µs abcde… ~\n");
}

TEST(colour_takes_no_room)
{
    assert_table_prints(12, true,
                        "  \033[1mn\033[0m \033[1mname\033[0m\n"
                        "1µs \033[31mabcde…\033[0m\033[2m ~\033[0m\n");
}

TEST(json_has_a_line_for_each_row)
{
    auto_free char *text = NULL;
    size_t size;
    struct json json = {.out = open_memstream(&text, &size)};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "none");
    json_end_array(&json);
    json_begin_array(&json, "rows");
    json_begin_object(&json, NULL);
    json_number(&json, "a", 1);
    json_string(&json, "b", NULL);
    json_end_object(&json);
    json_bool(&json, NULL, true);
    json_end_array(&json);
    json_end_object(&json);
    fclose(json.out);
    assert_string_equal(
        text,
        "{\n  \"none\": [],\n  \"rows\": [\n    {\"a\": 1, \"b\": null},\n    true\n  ]\n}\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(figures_have_three_digits_also_where_rounding_carries),
        cmocka_unit_test(a_name_loses_parameters_then_templates_then_scopes),
        cmocka_unit_test(a_shortened_name_always_fits),
        cmocka_unit_test(a_table_shortens_then_narrows_then_drops),
        cmocka_unit_test(colour_takes_no_room),
        cmocka_unit_test(json_has_a_line_for_each_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
