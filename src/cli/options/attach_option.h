/* -p and --trust-seccomp, for the commands that take a program or a running process. */
#pragma once

#include "cli/options/command.h"

struct attach_option {
    uint64_t pid;
    bool trusts_seccomp;
};

/* For settings of this type that have a member `struct attach_option attach`. */
// clang-format off
#define ATTACH_OPTIONS(type)                                                                       \
    {"pid", 'p', OPTION_NUMBER, offsetof(type, attach.pid), "PID",                                 \
     .help = "attach to this process, and leave it as it was"},                                    \
    {"trust-seccomp", 0, OPTION_FLAG, offsetof(type, attach.trusts_seccomp),                       \
     .help = "attach though it has a seccomp filter that only root could read"}
// clang-format on

/* There must be a process or a `program`, and not both. */
must_check struct error *attach_option_check(const struct attach_option *option,
                                             const char *program);

/* For an option that was given without -p. */
struct error *attach_option_is_missing(const char *given);
