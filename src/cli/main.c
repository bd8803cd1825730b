/* Chooses the subcommand. */
#include <errno.h>

#include "agent/services.h"
#include "base/nearest.h"
#include "cli/commands.h"
#include "cli/help.h"
#include "cli/host.h"
#include "cli/message.h"

/* In the order of --help. */
static const struct command *const commands[] = {
    &record_command, &top_command,      &report_command, &replay_command,
    &diff_command,   &annotate_command, &view_command,   &export_command,
    &info_command,   &list_command,     &wasm_command,
};

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
    return NULL;
}

static int reject_command(const char *word)
{
    struct nearest nearest = {.typed = word};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        nearest_offer(&nearest, commands[i]->name);
    nearest_offer(&nearest, "--help");
    nearest_offer(&nearest, "--version");
    struct error *error = error_new("'%s' is not a command", word);
    if (nearest.count)
        error = error_hint(error, "did you mean `fluoro %s`?", nearest.words[0]);
    else if (word[0] == '-')
        error = error_hint(error, "options follow the command; see `fluoro --help`");
    else
        error = error_hint(error, "to trace it, run `fluoro record -- %s`; or see `fluoro --help`",
                           word);
    print_error(error);
    return EXIT_USAGE;
}

static int print_help(const char *topic)
{
    if (!topic) {
        help_print_overview(stdout, commands, COUNT_OF(commands));
        return EXIT_SUCCESS;
    }
    const struct command *command = find_command(topic);
    if (!command)
        return reject_command(topic);
    help_print_command(stdout, command);
    return EXIT_SUCCESS;
}

static int run(char **words)
{
    const char *first = words[0];
    if (strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0 || strcmp(first, "help") == 0)
        return print_help(words[1]);
    if (strcmp(first, "--version") == 0 || strcmp(first, "-V") == 0) {
        puts("fluoro " FLUORO_VERSION);
        return EXIT_SUCCESS;
    }
    if (strcmp(first, HOST_COMMAND) == 0)
        return host_run();
    const struct command *command = find_command(first);
    return command ? command->run(words + 1) : reject_command(first);
}

/* Output that was lost to a full disk is a failure. A reader that has seen enough is none. */
static struct error *finish_output(void)
{
    if ((fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE)
        return NULL;
    return error_from_errno("cannot write the output");
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        help_print_overview(stderr, commands, COUNT_OF(commands));
        return EXIT_USAGE;
    }
    int status = run(argv + 1);
    return status == EXIT_SUCCESS ? exit_status_of(finish_output()) : status;
}
