#include "cli/commands/commands.h"

#include "base/nearest.h"

const struct command *const commands[] = {
    &record_command,
    &top_command,
    &report_command,
    &replay_command,
    &diff_command,
    &annotate_command,
    &view_command,
    &export_command,
    &info_command,
    &list_command,
    &wasm_command,
    &help_command,
    NULL,
};

static struct error *unknown_command(const char *word)
{
    struct nearest nearest = {.typed = word};
    for (const struct command *const *each = commands; *each; each++)
        nearest_offer(&nearest, (*each)->name);
    nearest_offer(&nearest, "--help");
    nearest_offer(&nearest, "--version");
    struct error *error = error_new("'%s' is not a command", word);
    if (nearest.count)
        return error_hint(error, "did you mean `fluoro %s`?", nearest.words[0]);
    if (word[0] == '-')
        return error_hint(error, "options follow the command; see `fluoro --help`");
    return error_hint(error, "to trace it, run `fluoro record -- %s`; or see `fluoro --help`",
                      word);
}

struct error *find_command(const char *name, const struct command **command)
{
    for (const struct command *const *each = commands; (*command = *each); each++)
        if (strcmp((*each)->name, name) == 0)
            return NULL;
    return unknown_command(name);
}
