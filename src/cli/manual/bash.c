/* Completion for bash, with the helpers of bash-completion. */
#include "cli/commands/commands.h"
#include "cli/manual/completion.h"

static const char helpers[] =
    "# Made by `fluoro help --format bash`.\n"
    "\n"
    "_fluoro_offer() {\n"
    "    mapfile -t COMPREPLY < <(compgen -W \"$1\" -- \"$cur\")\n"
    "}\n"
    "\n"
    "# Once the traced program is named, leaves the line to its completion.\n"
    "# $1 lists the options that take a value.\n"
    "_fluoro_hand_over() {\n"
    "    local at before='' offset=0 IFS=\n"
    "    for ((at = 2; at < cword; at++)); do\n"
    "        if [[ ${words[at]} == -- ]]; then\n"
    "            ((at++))\n"
    "            break\n"
    "        fi\n"
    "        [[ ${words[at]} == -* ]] || break\n"
    "        [[ \" $1 \" == *\" ${words[at]} \"* ]] && ((at++))\n"
    "    done\n"
    "    ((at > cword)) && return 1\n"
    "    [[ $at == \"$cword\" && ${words[at]} == -* ]] && return 1\n"
    "    # COMP_WORDS is also split at = and :, so it counts differently.\n"
    "    before=\"${words[*]:0:at}\"\n"
    "    while [[ $before && $offset -lt $COMP_CWORD ]]; do\n"
    "        before=${before#\"${COMP_WORDS[offset++]}\"}\n"
    "    done\n"
    "    IFS=$' \\t\\n'\n"
    "    _command_offset \"$offset\"\n"
    "    return 0\n"
    "}\n";

static void write_names(FILE *out, const struct command_option *option, char separator)
{
    fprintf(out, "--%s", option->name);
    if (option->letter)
        fprintf(out, "%c-%c", separator, option->letter);
}

static void write_value_case(FILE *out, const struct command_option *option)
{
    static const char *const actions[] = {[OFFER_NOTHING] = "",
                                          [OFFER_FILES] = "_filedir",
                                          [OFFER_FOLDERS] = "_filedir -d",
                                          [OFFER_PROCESSES] = "_pids"};
    fputs("    ", out);
    write_names(out, option, '|');
    fputs(") ", out);
    if (option_offer(option) == OFFER_CHOICES) {
        fputs("_fluoro_offer '", out);
        write_choices(out, option);
        fputc('\'', out);
    } else {
        fputs(actions[option_offer(option)], out);
    }
    fputs(" ;;\n", out);
}

static void write_function(FILE *out, const struct command *command)
{
    const struct command_option *option;
    fprintf(out, "\n_fluoro_%s() {\n", command->name);
    if (command->runs_program) {
        fputs("    _fluoro_hand_over '", out);
        for (option = command->options; option->name; option++)
            if (option_takes_next_word(option)) {
                write_names(out, option, ' ');
                fputc(' ', out);
            }
        fputs("' && return\n", out);
    }
    fputs("    case $prev in\n", out);
    for (option = command->options; option->name; option++)
        if (option_takes_next_word(option))
            write_value_case(out, option);
    fputs("    *)\n"
          "        if [[ ${words[cword]} == --*=* ]]; then\n"
          "            return\n"
          "        elif [[ $cur == -* ]]; then\n"
          "            _fluoro_offer '",
          out);
    for (option = command->options; option->name; option++)
        fprintf(out, "--%s ", option->name);
    fprintf(out, "--help'\n        else\n            %s\n        fi ;;\n    esac\n}\n",
            command == &help_command ? "_fluoro_offer \"$commands\"" : "_filedir");
}

void write_bash_completion(FILE *out)
{
    fputs(helpers, out);
    for (const struct command *const *each = commands; *each; each++)
        write_function(out, *each);
    fputs("\n_fluoro() {\n    local cur prev words cword split commands='", out);
    write_command_names(out);
    fputs("'\n"
          "    _init_completion -s -n : || return\n"
          "    if ((cword == 1)); then\n"
          "        [[ $cur == -* ]] && commands='--help --version'\n"
          "        _fluoro_offer \"$commands\"\n"
          "    elif [[ \" $commands \" == *\" ${words[1]} \"* ]]; then\n"
          "        \"_fluoro_${words[1]}\"\n"
          "    fi\n"
          "}\n"
          "\n"
          "complete -F _fluoro fluoro\n",
          out);
}
