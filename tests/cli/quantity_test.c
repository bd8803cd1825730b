#include "cli/options/quantity.h"

#include "support/test.h"

typedef struct error *whole_parser(const char *text, uint64_t *value);

#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void assert_all_give(whole_parser *parse, uint64_t expected, const char *const *texts)
{
    for (; *texts; texts++) {
        uint64_t value = ~expected;
        assert_succeeds(parse(*texts, &value));
        assert_int_equal(value, expected);
    }
}

static void assert_all_refused(whole_parser *parse, const char *const *texts)
{
    for (; *texts; texts++) {
        uint64_t value;
        auto_error struct error *error = parse(*texts, &value);
        if (!error)
            fail_msg("'%s' was taken", *texts);
    }
}

TEST(times_are_read_in_any_spelling)
{
    assert_all_give(parse_duration, 5000000,
                    TEXTS("5ms", "5 ms", " 5  MS ", "5\u00a0ms", "5 msec", "0.005s", ".005 seconds",
                          "0,005s", "5,0ms", "5000us", "5000µs", "5000μs", "5,000,000ns",
                          "5,000.0us"));
    assert_all_give(parse_duration, 90000000000, TEXTS("1.5min", "1m30s", "1 min 30 s", "0.025h"));
    assert_all_give(parse_duration, 0, TEXTS("0", "0s", "0.0"));
}

TEST(what_is_no_time_is_refused)
{
    assert_all_refused(parse_duration,
                       TEXTS("", " ", ".s", "5", "ms", "-5ms", "5 days", "infs", "0x5s", "1e3ms",
                             "9999999999h", "5MB", "1s1s", "5ms 1s", "1min 30", "1.2.3s", "5 000ms",
                             "1,000,5s", "1.000,5s"));
}

TEST(a_comma_with_two_meanings_is_refused_with_both)
{
    uint64_t ns;
    auto_error struct error *error = parse_duration("1,500ms", &ns);
    assert_non_null(error);
    assert_string_equal(error->hint, "write 1500 or 1.5");
}

TEST(sizes_are_binary_unless_they_end_in_a_plain_b)
{
    assert_all_give(parse_size, 64 << 20,
                    TEXTS("64M", "64m", "64MiB", "64 mib", "65536K", "0.0625G", "67,108,864 B"));
    assert_all_give(parse_size, 64000000, TEXTS("64MB", "64 MB", "64mb", "64000kB"));
    assert_all_refused(parse_size, TEXTS("64", "M", "5s", "1G5M", "1e6B", "0x10M", "9999999999T"));
}

TEST(a_small_m_is_neither_minutes_nor_megabytes_where_both_would_do)
{
    uint64_t ns, bytes;
    assert_succeeds(parse_duration_or_size("64M", &ns, &bytes));
    assert_true(ns == 0 && bytes == 64 << 20);
    assert_succeeds(parse_duration_or_size("1m30s", &ns, &bytes));
    assert_true(ns == 90000000000 && bytes == 0);
    auto_error struct error *error = parse_duration_or_size("64m", &ns, &bytes);
    assert_non_null(error);
    assert_string_equal(error->hint, "write 64min or 64M");
}

TEST(a_share_needs_its_sign)
{
    double share;
    assert_succeeds(parse_share("2,5 %", &share));
    assert_float_equal(share, 0.025, 1e-9);
    auto_error struct error *error = parse_share("0.1", &share);
    assert_non_null(error);
}

TEST(counts_may_have_their_digits_in_groups)
{
    assert_all_give(parse_count, 1500, TEXTS("1500", "1,500", " 1500 "));
    assert_all_refused(parse_count,
                       TEXTS("", "0", "-1", "1,5", "1.5", "15k", "99999999999999999999"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_are_read_in_any_spelling),
        cmocka_unit_test(what_is_no_time_is_refused),
        cmocka_unit_test(a_comma_with_two_meanings_is_refused_with_both),
        cmocka_unit_test(sizes_are_binary_unless_they_end_in_a_plain_b),
        cmocka_unit_test(a_small_m_is_neither_minutes_nor_megabytes_where_both_would_do),
        cmocka_unit_test(a_share_needs_its_sign),
        cmocka_unit_test(counts_may_have_their_digits_in_groups),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
