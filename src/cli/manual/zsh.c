/* Completion for zsh, as specifications for _arguments. */
#include "cli/commands/commands.h"
#include "cli/manual/completion.h"
#include "cli/options/help.h"

/* Within single quotes, and with what would end a part of a specification escaped. */
static void write_text(FILE *out, const char *text)
{
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", out);
        else
            fprintf(out, "%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
    }
}

static void write_value(FILE *out, const struct command_option *option)
{
    static const char *const actions[] = {[OFFER_NOTHING] = " ",
                                          [OFFER_FILES] = "_files",
                                          [OFFER_FOLDERS] = "_files -/",
                                          [OFFER_PROCESSES] = "_pids"};
    fputs(option->kind == OPTION_OPTIONAL ? "::" : ":", out);
    write_text(out, option->value);
    fputc(':', out);
    if (option_offer(option) == OFFER_CHOICES) {
        fputc('(', out);
        write_choices(out, option);
        fputc(')', out);
    } else {
        fputs(actions[option_offer(option)], out);
    }
}

static void write_option(FILE *out, const struct command_option *option)
{
    bool takes_word = option_takes_next_word(option);
    const char *joint = takes_word ? "=" : option->kind == OPTION_OPTIONAL ? "=-" : "";
    /* The star keeps an option on offer after its use. */
    fputs(takes_word ? "            '*'" : "            ", out);
    if (option->letter)
        fprintf(out, "{-%c%s,--%s%s}", option->letter, takes_word ? "+" : "", option->name, joint);
    else
        fprintf(out, "--%s%s", option->name, joint);
    fputs("'[", out);
    write_text(out, option->help);
    fputc(']', out);
    if (option->value)
        write_value(out, option);
    fputs("' \\\n", out);
}

static void write_case(FILE *out, const struct command *command)
{
    fprintf(out, "    %s)\n        _arguments -s -S \\\n", command->name);
    for (const struct command_option *option = command->options; option->name; option++)
        write_option(out, option);
    write_option(out, &help_option);
    fprintf(out, "            %s ;;\n",
            command->runs_program ? "'(-):program: _command_names -e' '*::argument:_fluoro_program'"
            : command == &help_command ? "':command:{_describe command subcommands}'"
                                       : "'*:file:_files'");
}

void write_zsh_completion(FILE *out)
{
    fputs("#compdef fluoro\n# Made by `fluoro help --format zsh`.\n\n"
          "# _arguments leaves a -- in place if no option comes before it.\n"
          "_fluoro_program() {\n"
          "    [[ $words[1] == -- ]] && shift words && ((CURRENT--))\n"
          "    _normal\n"
          "}\n\n"
          "_fluoro() {\n    local -a subcommands=(\n",
          out);
    for (const struct command *const *each = commands; *each; each++) {
        fprintf(out, "        '%s:", (*each)->name);
        write_text(out, (*each)->summary);
        fputs("'\n", out);
    }
    fputs("    )\n"
          "    if ((CURRENT == 2)); then\n"
          "        _arguments '--help[show help]' '--version[show the version]' \\\n"
          "            ':command:{_describe command subcommands}'\n"
          "        return\n"
          "    fi\n"
          "    shift words\n"
          "    ((CURRENT--))\n"
          "    local curcontext=${curcontext%:*:*}:fluoro-$words[1]:\n"
          "    case $words[1] in\n",
          out);
    for (const struct command *const *each = commands; *each; each++)
        write_case(out, *each);
    fputs("    esac\n"
          "}\n"
          "\n"
          "# Loaded from $fpath, or read with `source`.\n"
          "if [[ $funcstack[1] == _fluoro ]]; then\n"
          "    _fluoro \"$@\"\n"
          "else\n"
          "    compdef _fluoro fluoro\n"
          "fi\n",
          out);
}
