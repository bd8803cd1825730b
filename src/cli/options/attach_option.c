#include "cli/options/attach_option.h"

#include <limits.h>

/* Spaces and newlines too, as pidof and pgrep give them. */
#define SEPARATORS ", \t\n"

struct error *attach_parse_pids(const char *text, void *field)
{
    id_list *pids = field;
    const char *at = text + strspn(text, SEPARATORS);
    do {
        size_t length = strcspn(at, SEPARATORS);
        long pid = strspn(at, "0123456789") == length ? strtol(at, NULL, 10) : 0;
        if (pid <= 0 || pid > INT_MAX)
            return error_hint(error_new("'%.*s' is no process id", (int)length, at),
                              "give one or more, such as 4121,4122; `pgrep NAME` finds them");
        vector_push(pids, (int)pid);
        at += length + strspn(at + length, SEPARATORS);
    } while (*at);
    return NULL;
}

struct error *attach_option_is_missing(const char *given)
{
    return error_hint(error_new("%s is for a process that is running already", given),
                      "name one with -p");
}

struct error *attach_option_check(const struct attach_option *option, const char *program)
{
    if (!program == !option->pids.count)
        return program ? error_new("give a program or -p, not both")
                       : error_new("name a program to trace, or a process with -p");
    if (program && option->has_no_children)
        return attach_option_is_missing("--no-children");
    return program && option->trusts_seccomp ? attach_option_is_missing("--trust-seccomp") : NULL;
}

void attach_option_apply(const struct attach_option *option, struct record_options *options)
{
    options->pids = option->pids;
    options->pid = option->pids.count ? option->pids.items[0] : 0;
    options->has_no_children = option->has_no_children;
    options->trusts_seccomp = option->trusts_seccomp;
}

void attach_option_free(struct attach_option *option)
{
    vector_free(&option->pids);
}
