/* Chooses the subcommand. */
#include <errno.h>

#include "agent/services.h"
#include "cli/commands/commands.h"
#include "cli/commands/host.h"
#include "cli/manual/overview.h"
#include "cli/options/help.h"
#include "cli/print/message.h"
#include "target/children.h"

static int run(char **words)
{
    const char *first = words[0];
    if (strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0)
        return help_command.run(words + 1);
    if (strcmp(first, "--version") == 0 || strcmp(first, "-V") == 0) {
        puts("fluoro " FLUORO_VERSION);
        return EXIT_SUCCESS;
    }
    if (strcmp(first, HOST_COMMAND) == 0)
        return host_run();
    const struct command *command;
    struct error *error = find_command(first, &command);
    if (!error)
        return command->run(words + 1);
    print_error(error);
    return EXIT_USAGE;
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
        help_print_overview(stderr, &overview, commands);
        return EXIT_USAGE;
    }
    int status = run(argv + 1);
    if (status < 0)
        die_of_signal(-status);
    return status == EXIT_SUCCESS ? exit_status_of(finish_output()) : status;
}
