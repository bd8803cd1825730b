/* Completion for fish. */
#include "cli/commands/commands.h"
#include "cli/manual/completion.h"
#include "cli/options/help.h"

static const char helpers[] =
    "# Made by `fluoro help --format fish`.\n"
    "\n"
    "function __fluoro_in --argument-names command\n"
    "    set -l words (commandline -opc)\n"
    "    test \"$words[2]\" = \"$command\"\n"
    "end\n"
    "\n"
    "# Prints the words from the traced program on, and fails while options may still come.\n"
    "# The arguments are the options that take a value.\n"
    "function __fluoro_program\n"
    "    set -l words (commandline -opc)[3..]\n"
    "    while set -q words[1]\n"
    "        if test \"$words[1]\" = --\n"
    "            string escape -- $words[2..]\n"
    "            return 0\n"
    "        else if not string match -q -- '-*' $words[1]\n"
    "            string escape -- $words\n"
    "            return 0\n"
    "        else if contains -- $words[1] $argv\n"
    "            set -e words[1]\n"
    "        end\n"
    "        set -e words[1]\n"
    "    end\n"
    "    return 1\n"
    "end\n"
    "\n"
    "function __fluoro_complete_program\n"
    "    set -l words (__fluoro_program $argv) (commandline -ct)\n"
    "    complete --do-complete=\"$words\"\n"
    "end\n"
    "\n"
    "complete -c fluoro -f\n"
    "complete -c fluoro -n '__fluoro_in \"\"' -l help -d 'show help'\n"
    "complete -c fluoro -n '__fluoro_in \"\"' -l version -d 'show the version'\n";

static void write_description(FILE *out, const char *text)
{
    fputs(" -d '", out);
    for (; *text; text++)
        fprintf(out, "%s%c", strchr("'\\", *text) ? "\\" : "", *text);
    fputs("'\n", out);
}

static void write_option(FILE *out, const struct command *command,
                         const struct command_option *option)
{
    static const char *const actions[] = {[OFFER_NOTHING] = " -x",
                                          [OFFER_FILES] = " -r -F",
                                          [OFFER_FOLDERS] =
                                              " -x -a '(__fish_complete_directories)'",
                                          [OFFER_PROCESSES] = " -x -a '(__fish_complete_pids)'"};
    fprintf(out, "complete -c fluoro -n '__fluoro_in %s", command->name);
    if (command->runs_program)
        fprintf(out, "; and not __fluoro_program $__fluoro_%s_valued >/dev/null", command->name);
    fprintf(out, "' -l %s", option->name);
    if (option->letter)
        fprintf(out, " -s %c", option->letter);
    if (option_offer(option) == OFFER_CHOICES) {
        fputs(" -x -a '", out);
        write_choices(out, option);
        fputc('\'', out);
    } else if (option_takes_next_word(option)) {
        fputs(actions[option_offer(option)], out);
    }
    write_description(out, option->help);
}

static void write_program_operands(FILE *out, const struct command *command)
{
    fprintf(out, "set -g __fluoro_%s_valued", command->name);
    for (const struct command_option *option = command->options; option->name; option++) {
        if (option_takes_next_word(option))
            fprintf(out, " --%s", option->name);
        if (option_takes_next_word(option) && option->letter)
            fprintf(out, " -%c", option->letter);
    }
    fprintf(out,
            "\ncomplete -c fluoro -n '__fluoro_in %s' "
            "-a '(__fluoro_complete_program $__fluoro_%s_valued)'\n",
            command->name, command->name);
}

static void write_command(FILE *out, const struct command *command)
{
    fprintf(out, "\ncomplete -c fluoro -n '__fluoro_in \"\"; or __fluoro_in %s' -a %s",
            help_command.name, command->name);
    write_description(out, command->summary);
    if (command->runs_program)
        write_program_operands(out, command);
    else if (command != &help_command)
        fprintf(out, "complete -c fluoro -n '__fluoro_in %s' -F\n", command->name);
    for (const struct command_option *option = command->options; option->name; option++)
        write_option(out, command, option);
    write_option(out, command, &help_option);
}

void write_fish_completion(FILE *out)
{
    fputs(helpers, out);
    for (const struct command *const *each = commands; *each; each++)
        write_command(out, *each);
}
