/* --last, --trigger and --max-size. */
#pragma once

#include "cli/command.h"
#include "record/record.h"

struct flight_option {
    const char *last, *most_size;
    word_list triggers;
};

/* For a command whose settings, of this type, have a member `struct flight_option flight`. */
// clang-format off
#define FLIGHT_OPTIONS(type)                                                                       \
    {"last", 0, OPTION_TEXT, offsetof(type, flight.last), "2s|64M",                                \
     .help = "keep only the recent past, and save it on a trigger, SIGUSR1, a crash and at the end"}, \
    {"trigger", 0, OPTION_LIST, offsetof(type, flight.triggers), "GLOB>T",                         \
     .help = "save it when a call takes longer, as in 'handle_*>5ms' (default: --last 1s)"},       \
    {"max-size", 0, OPTION_TEXT, offsetof(type, flight.most_size), "SIZE",                         \
     .help = "stop recording before the file grows past this, such as 100M"}
// clang-format on

/* Sets `last` and `most_bytes`, and adds the triggers to the options' filter. */
must_check struct error *flight_option_read(const struct flight_option *option,
                                            struct record_options *options);
