#include "source/modules/filter.h"
#include "support/test.h"

static bool wants(struct filter *filter, const char *name)
{
    return filter_wants_function(filter, (char *const[]){(char *)name}, 1);
}

TEST(name_matches_with_or_without_its_signature)
{
    struct filter filter = {0};
    filter_add_pattern(&filter, PATTERN_ONLY, "shop::pay");
    filter_add_pattern(&filter, PATTERN_ONLY, "Row::operator[](int)");
    filter_add_pattern(&filter, PATTERN_EXCEPT, "*(long)");
    assert_true(wants(&filter, "shop::pay(int)"));
    assert_true(wants(&filter, "Row::operator[](int)"));
    assert_false(wants(&filter, "shop::pay(long)"));
    assert_false(wants(&filter, "shop::payment(int)"));
    assert_null(filter_check(&filter));
    filter_free(&filter);
}

TEST(pattern_without_a_match_suggests_the_nearest_names)
{
    struct filter filter = {0};
    filter_add_pattern(&filter, PATTERN_ONLY, "prase_line*");
    const char *names[] = {"main",        "parse_lines", "parse_lint",
                           "parse_linen", "parse_line",  "parse_line"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_false(wants(&filter, names[i]));
    auto_error struct error *err = filter_check(&filter);
    assert_non_null(err);
    assert_non_null(strstr(err->hint, "did you mean parse_line,"));
    filter_free(&filter);
}

TEST(runtime_is_left_out_unless_it_is_named)
{
    struct filter filter = {0};
    assert_false(filter_wants_module(&filter, "/lib/libstdc++.so.6.0.30", "libstdc++.so.6", false));
    assert_true(filter_wants_module(&filter, "/lib/libcrypto.so.3", "libcrypto.so.3", false));
    filter_add_pattern(&filter, PATTERN_MODULE, "libc");
    assert_true(filter_wants_module(&filter, "/lib/libc.so.6", "libc.so.6", false));
    assert_false(filter_wants_module(&filter, "/lib/libcrypto.so.3", "libcrypto.so.3", false));
    filter_free(&filter);
}

TEST(address_is_read_with_its_module_and_name)
{
    struct filter filter = {0};
    assert_succeeds(filter_add_pick(&filter, "libstdc++.so.6+0x1a0=operator+="));
    assert_string_equal(filter.picks.items[0].module, "libstdc++.so.6");
    assert_int_equal(filter.picks.items[0].address, 0x1a0);
    assert_string_equal(filter.picks.items[0].name, "operator+=");
    const char *wrong[] = {"",      "main", "+0x10", "0x10=", "lib+", "-1", "0x10000000000000000",
                           "0x10 x"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        auto_error struct error *err = filter_add_pick(&filter, wrong[i]);
        assert_non_null(err);
    }
    filter_free(&filter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(name_matches_with_or_without_its_signature),
        cmocka_unit_test(pattern_without_a_match_suggests_the_nearest_names),
        cmocka_unit_test(runtime_is_left_out_unless_it_is_named),
        cmocka_unit_test(address_is_read_with_its_module_and_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
