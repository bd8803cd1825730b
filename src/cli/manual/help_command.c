/* fluoro help: the manual, in each of its forms. */
#include "cli/commands/commands.h"
#include "cli/manual/completion.h"
#include "cli/manual/overview.h"
#include "cli/manual/pages.h"
#include "cli/options/help.h"

enum format {
    FORMAT_TEXT,
    FORMAT_MAN,
    FORMAT_MARKDOWN,
    FORMAT_BASH,
    FORMAT_ZSH,
    FORMAT_FISH,
};

static const char *const format_names[] = {"text", "man", "markdown", "bash", "zsh", "fish", NULL};

struct settings {
    enum format format;
};

static void write_all_of(enum format format)
{
    switch (format) {
    case FORMAT_TEXT:
        help_print_overview(stdout, &overview, commands);
        break;
    case FORMAT_MAN:
        write_overview_page(stdout, &man_markup);
        break;
    case FORMAT_MARKDOWN:
        write_overview_page(stdout, &markdown_markup);
        for (const struct command *const *each = commands; *each; each++)
            write_command_page(stdout, &markdown_markup, *each);
        break;
    case FORMAT_BASH:
        write_bash_completion(stdout);
        break;
    case FORMAT_ZSH:
        write_zsh_completion(stdout);
        break;
    case FORMAT_FISH:
        write_fish_completion(stdout);
        break;
    }
}

static struct error *write_one(enum format format, const char *name)
{
    const struct command *command;
    struct error *error = find_command(name, &command);
    if (error)
        return error;
    if (format == FORMAT_TEXT)
        help_print_command(stdout, command);
    else if (format == FORMAT_MAN || format == FORMAT_MARKDOWN)
        write_command_page(stdout, format == FORMAT_MAN ? &man_markup : &markdown_markup, command);
    else
        return error_hint(error_new("one script completes all commands"), "leave out '%s'", name);
    return NULL;
}

static int run(char **words)
{
    struct settings settings = {0};
    struct arguments arguments;
    if (!command_parse(&help_command, words, &settings, &arguments))
        return arguments.status;
    struct error *error = NULL;
    if (arguments.operand_count)
        error = write_one(settings.format, arguments.operands[0]);
    else
        write_all_of(settings.format);
    return error ? command_misused(&help_command, error) : EXIT_SUCCESS;
}

static const struct command_option options[] = {
    {"format", 0, OPTION_CHOICE, offsetof(struct settings, format), "FORMAT",
     .help = "a page of the manual, or a shell's completions", .choices = format_names},
    {0},
};

static const struct command_example examples[] = {
    {"fluoro help record", "the same as fluoro record --help"},
    {"fluoro help record --format man | man -l -", "read a man page that is not installed"},
    {"source <(fluoro help --format bash)", "complete fluoro's options in this shell"},
    {0},
};

const struct command help_command = {
    .name = "help",
    .summary = "show a command's help, or write man pages and completions",
    .usage = "[OPTION…] [COMMAND]",
    .description = "Describes COMMAND, or lists them all. Installing fluoro puts the man pages and "
                   "the completions where they are found.",
    .options = options,
    .examples = examples,
    .most_operands = 1,
    .run = run,
};
