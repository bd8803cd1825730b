/* -p and its companions, for the commands that take a program or a running process. */
#pragma once

#include "cli/options/command.h"
#include "record/lifecycle/record.h"

struct attach_option {
    id_list pids;
    bool has_no_children, trusts_seccomp;
};

option_parser attach_parse_pids;

/* For settings of this type that have a member `struct attach_option attach`. */
// clang-format off
#define ATTACH_OPTIONS(type)                                                                       \
    {"pid", 'p', OPTION_QUANTITIES, offsetof(type, attach.pids), "PID", .parse = attach_parse_pids,\
     .help = "attach to these processes (with commas, or repeated), and leave them as they were"}, \
    {"no-children", 0, OPTION_FLAG, offsetof(type, attach.has_no_children),                        \
     .help = "leave out the descendants that they have already"},                                  \
    {"trust-seccomp", 0, OPTION_FLAG, offsetof(type, attach.trusts_seccomp),                       \
     .help = "attach though it has a seccomp filter that only root could read"}
// clang-format on

/* There must be a process or a `program`, and not both. */
must_check struct error *attach_option_check(const struct attach_option *option,
                                             const char *program);

void attach_option_apply(const struct attach_option *option, struct record_options *options);
void attach_option_free(struct attach_option *option);

/* For an option that was given without -p. */
struct error *attach_option_is_missing(const char *given);
