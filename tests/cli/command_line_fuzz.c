/* Takes the input, split at its NULs, for the words of a command with every kind of option. */
#include "cli/options/flight_option.h"

struct settings {
    bool quiet;
    const char *output, *address;
    word_list globs;
    uint64_t count, ns;
    double share;
    int colour;
    struct flight_option flight;
};

static const struct command_option options[] = {
    {"quiet", 'q', OPTION_FLAG, offsetof(struct settings, quiet), .help = ""},
    {"output", 'o', OPTION_TEXT, offsetof(struct settings, output), "FILE", .help = ""},
    {"serve", 0, OPTION_OPTIONAL, offsetof(struct settings, address), "ADDR", .help = ""},
    {"glob", 'g', OPTION_LIST, offsetof(struct settings, globs), "GLOB", .help = ""},
    {"count", 'n', OPTION_NUMBER, offsetof(struct settings, count), "N", .help = ""},
    {"time", 't', OPTION_DURATION, offsetof(struct settings, ns), "T", .help = ""},
    {"share", 's', OPTION_SHARE, offsetof(struct settings, share), "N%", .help = ""},
    {"colour", 'c', OPTION_CHOICE, offsetof(struct settings, colour), "COLOUR", .help = "",
     .choices = (const char *const[]){"red", "green", NULL}},
    FLIGHT_OPTIONS(struct settings),
    {0},
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    auto_free char *text = allocate(size + 1, 1);
    memcpy(text, data, size);
    auto_free char **words = allocate(size + 1, sizeof *words);
    for (size_t at = 0, count = 0; at < size; at += strlen(text + at) + 1)
        words[count++] = text + at;

    struct command command = {
        "fuzz", "", "", "", options, .most_operands = 1, .runs_program = size % 2};
    struct settings settings = {0};
    struct arguments arguments;
    command_parse(&command, words, &settings, &arguments);
    vector_free(&settings.globs);
    flight_option_free(&settings.flight);
    return 0;
}
