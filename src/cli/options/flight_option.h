/* --last, --trigger and --max-size. */
#pragma once

#include "cli/options/command.h"
#include "record/lifecycle/record.h"

struct trigger_option {
    char *text;
    size_t glob_length;
    uint64_t ns;
};

/* Starts zeroed. */
struct flight_option {
    struct flight_limits last;
    uint64_t most_bytes;
    VECTOR(struct trigger_option) triggers;
};

/* For a command whose settings, of this type, have a member `struct flight_option flight`. */
// clang-format off
#define FLIGHT_OPTIONS(type)                                                                       \
    {"last", 0, OPTION_QUANTITY, offsetof(type, flight), "2s|64M", .parse = flight_parse_last,     \
     .help = "keep only the recent past, and save it on a trigger, SIGUSR1, a crash and at the end"}, \
    {"trigger", 0, OPTION_QUANTITIES, offsetof(type, flight), "GLOB>T", .parse = flight_parse_trigger, \
     .help = "save it when a call takes longer, as in 'handle_*>5ms' (default: --last 1s)"},       \
    {"max-size", 0, OPTION_QUANTITY, offsetof(type, flight), "SIZE", .parse = flight_parse_max_size, \
     .help = "stop recording before the file grows past this, such as 100M"}
// clang-format on

option_parser flight_parse_last, flight_parse_trigger, flight_parse_max_size;

/* Whether the options ask for a flight recorder. */
bool flight_option_is_on(const struct flight_option *option);

/* Sets `last` and `most_bytes`, and adds the triggers to the options' filter, which borrows them.
 */
void flight_option_apply(const struct flight_option *option, struct record_options *options);
void flight_option_free(struct flight_option *option);
