#include "cli/options/command.h"

#include "support/test.h"

struct settings {
    bool quiet;
    const char *output;
    word_list filters;
    uint64_t count, ns;
    double share;
    int colour;
};

static const char *const colours[] = {"red", "green", NULL};

static const struct command_option options[] = {
    {"quiet", 'q', OPTION_FLAG, offsetof(struct settings, quiet), .help = ""},
    {"output", 'o', OPTION_TEXT, offsetof(struct settings, output), "FILE", .help = ""},
    {"filter", 'f', OPTION_LIST, offsetof(struct settings, filters), "GLOB", .help = ""},
    {"count", 0, OPTION_NUMBER, offsetof(struct settings, count), "N", .help = ""},
    {"time", 0, OPTION_DURATION, offsetof(struct settings, ns), "T", .help = ""},
    {"colour", 0, OPTION_CHOICE, offsetof(struct settings, colour), "C", .choices = colours},
    {"share", 0, OPTION_SHARE, offsetof(struct settings, share), "N%", .help = ""},
    {0},
};

static const struct command reader = {.name = "read", .options = options, .most_operands = 1};
static const struct command runner = {
    .name = "run", .options = options, .runs_program = true, .usage_status = 125};

#define WORDS(...) ((char *[]){__VA_ARGS__, NULL})

static int status_of(const struct command *command, char **words)
{
    struct settings settings = {0};
    struct arguments arguments;
    return command_parse(command, words, &settings, &arguments) ? -1 : arguments.status;
}

TEST(options_take_values_in_every_form_around_an_operand)
{
    struct settings settings = {0};
    struct arguments arguments;
    char **words = WORDS("-qfa", "--filter=b=c", "file", "-f", "-d", "--output", "-", "--count=7",
                         "--time", "5", "ms", "--colour", "green");
    assert_true(command_parse(&reader, words, &settings, &arguments));
    assert_true(settings.quiet);
    assert_int_equal(settings.filters.count, 3);
    assert_string_equal(settings.filters.items[0], "a");
    assert_string_equal(settings.filters.items[1], "b=c");
    assert_string_equal(settings.filters.items[2], "-d");
    assert_string_equal(settings.output, "-");
    assert_int_equal(settings.count, 7);
    assert_int_equal(settings.ns, 5000000);
    assert_int_equal(settings.colour, 1);
    assert_int_equal(arguments.operand_count, 1);
    assert_string_equal(arguments.operands[0], "file");
    vector_free(&settings.filters);
}

TEST(a_program_keeps_the_options_that_follow_it)
{
    struct settings settings = {0};
    struct arguments arguments;
    char **words = WORDS("-o", "out", "ls", "-q", "--", "--help");
    assert_true(command_parse(&runner, words, &settings, &arguments));
    assert_false(settings.quiet);
    assert_int_equal(arguments.operand_count, 4);
    assert_string_equal(arguments.operands[2], "--");
    assert_null(arguments.operands[4]);
}

TEST(misuse_gives_the_status_that_the_command_chose)
{
    assert_int_equal(status_of(&runner, WORDS("--bogus")), 125);
    assert_int_equal(status_of(&reader, WORDS("--output")), EXIT_USAGE);
    assert_int_equal(status_of(&reader, WORDS("--quiet=1")), EXIT_USAGE);
    assert_int_equal(status_of(&reader, WORDS("-output", "x")), EXIT_USAGE);
    assert_int_equal(status_of(&reader, WORDS("--count", "-1")), EXIT_USAGE);
    assert_int_equal(status_of(&reader, WORDS("--count", "99999999999999999999")), EXIT_USAGE);
    assert_int_equal(status_of(&reader, WORDS("--colour", "blue")), EXIT_USAGE);
    assert_int_equal(status_of(&reader, WORDS("one", "two")), EXIT_USAGE);
    assert_int_equal(status_of(&reader, WORDS("--", "--count")), -1);
}

TEST(an_option_of_one_value_refuses_a_second_that_differs)
{
    assert_int_equal(status_of(&reader, WORDS("-o", "a", "--output=b")), EXIT_USAGE);
    assert_int_equal(status_of(&reader, WORDS("--count", "1", "--count", "2")), EXIT_USAGE);
    assert_int_equal(status_of(&reader, WORDS("--time", "5", "ms", "--time", "5", "s")),
                     EXIT_USAGE);
    assert_int_equal(status_of(&reader, WORDS("--colour", "red", "--colour", "green")), EXIT_USAGE);
    assert_int_equal(status_of(&reader, WORDS("-q", "-o", "a", "-qoa")), -1);
}

TEST(a_unit_is_taken_from_the_next_word_only_where_it_is_missing)
{
    struct settings settings = {0};
    struct arguments arguments;
    char **words = WORDS("--share", "10", "%", "--colour", "Green", "--time", "5ms", "s");
    assert_true(command_parse(&runner, words, &settings, &arguments));
    assert_float_equal(settings.share, 0.1, 1e-9);
    assert_int_equal(settings.colour, 1);
    assert_int_equal(settings.ns, 5000000);
    assert_string_equal(arguments.operands[0], "s");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_take_values_in_every_form_around_an_operand),
        cmocka_unit_test(a_program_keeps_the_options_that_follow_it),
        cmocka_unit_test(misuse_gives_the_status_that_the_command_chose),
        cmocka_unit_test(an_option_of_one_value_refuses_a_second_that_differs),
        cmocka_unit_test(a_unit_is_taken_from_the_next_word_only_where_it_is_missing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
