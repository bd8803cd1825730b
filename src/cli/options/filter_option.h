/* -f, -x and -m, for the commands that choose what to trace. */
#pragma once

#include "cli/options/command.h"
#include "source/modules/filter.h"

struct filter_option {
    word_list only, except, modules;
};

/* For settings of this type that have a member `struct filter_option filter`. */
// clang-format off
#define FUNCTION_OPTIONS(type)                                                                     \
    {"function", 'f', OPTION_LIST, offsetof(type, filter.only), "GLOB",                            \
     .help = "trace only these functions, by demangled name"},                                     \
    {"exclude", 'x', OPTION_LIST, offsetof(type, filter.except), "GLOB",                           \
     .help = "don't trace these functions"}
#define MODULE_OPTION(type)                                                                        \
    {"module", 'm', OPTION_LIST, offsetof(type, filter.modules), "GLOB",                           \
     .help = "trace only these modules (default: all but the C and C++ runtime)"}
// clang-format on

void filter_option_apply(const struct filter_option *option, struct filter *filter);
