#include "cli/options/attach_option.h"

#include <limits.h>

struct error *attach_option_is_missing(const char *given)
{
    return error_hint(error_new("%s is for a process that is running already", given),
                      "name one with -p");
}

struct error *attach_option_check(const struct attach_option *option, const char *program)
{
    if (!program == !option->pid)
        return program ? error_new("give a program or -p, not both")
                       : error_new("name a program to trace, or a process with -p");
    if (option->pid > INT_MAX)
        return error_new("-p: that is no process id");
    return program && option->trusts_seccomp ? attach_option_is_missing("--trust-seccomp") : NULL;
}
