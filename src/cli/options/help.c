#include "cli/options/help.h"

#include "base/text.h"
#include "cli/print/terminal.h"

enum {
    HELP_WIDTH = 80,
    INDENT = 2,
};

const struct command_option help_option = {"help", 'h', .help = "show this help"};

static void print_heading(FILE *out, const char *heading)
{
    struct terminal terminal = terminal_of(out);
    fputc('\n', out);
    terminal_print(&terminal, STYLE_BOLD, heading);
    fputc('\n', out);
}

static size_t help_width(FILE *out)
{
    return MIN(terminal_of(out).width, HELP_WIDTH);
}

char *help_list_choices(const char *const *choices)
{
    buffer list = {0};
    for (size_t i = 0; choices[i]; i++)
        buffer_format(&list, "%s%s", !i ? "" : choices[i + 1] ? ", " : " or ", choices[i]);
    return buffer_finish(&list);
}

char *help_option_label(const struct command_option *option)
{
    const char short_form[] = {'-', option->letter, ',', 0};
    if (option->kind == OPTION_OPTIONAL)
        return string_format("%-3s --%s[=%s]", "", option->name, option->value);
    return string_format("%-3s --%s%s%s", option->letter ? short_form : "", option->name,
                         option->value ? " " : "", option->value ? option->value : "");
}

char *help_option_text(const struct command_option *option)
{
    if (!option->choices)
        return string_format("%s%s", option->help,
                             option->kind == OPTION_LIST ? "; repeatable" : "");
    auto_free char *choices = help_list_choices(option->choices);
    return string_format("%s: %s", option->help, choices);
}

static void print_option(FILE *out, const struct command_option *option, size_t label_width)
{
    auto_free char *label = help_option_label(option);
    auto_free char *text = help_option_text(option);
    fprintf(out, "%*s%-*s%*s", INDENT, "", (int)label_width, label, INDENT, "");
    print_wrapped(out, text, INDENT + label_width + INDENT, help_width(out));
}

static void print_options(FILE *out, const struct command_option *options)
{
    size_t label_width = strlen("-h, --help");
    for (const struct command_option *option = options; option->name; option++) {
        auto_free char *label = help_option_label(option);
        label_width = MAX(label_width, text_width(label));
    }
    print_heading(out, "Options:");
    for (const struct command_option *option = options; option->name; option++)
        print_option(out, option, label_width);
    print_option(out, &help_option, label_width);
}

static void print_examples(FILE *out, const struct command_example *examples)
{
    print_heading(out, "Examples:");
    for (const struct command_example *example = examples; example->line; example++) {
        fprintf(out, "%*s%s\n%*s", INDENT, "", example->line, 3 * INDENT, "");
        print_wrapped(out, example->purpose, (size_t)3 * INDENT, help_width(out));
    }
}

void help_print_command(FILE *out, const struct command *command)
{
    fprintf(out, "Usage: fluoro %s %s\n\n", command->name, command->usage);
    print_wrapped(out, command->description, 0, help_width(out));
    print_options(out, command->options);
    if (command->examples)
        print_examples(out, command->examples);
}

void help_print_overview(FILE *out, const struct command *overview,
                         const struct command *const *commands)
{
    fprintf(out, "Usage: fluoro %s\n\n", overview->usage);
    print_wrapped(out, overview->description, 0, help_width(out));
    size_t name_width = 0;
    for (size_t i = 0; commands[i]; i++)
        name_width = MAX(name_width, strlen(commands[i]->name));
    print_heading(out, "Commands:");
    for (size_t i = 0; commands[i]; i++)
        fprintf(out, "%*s%-*s%s\n", INDENT, "", (int)name_width + INDENT, commands[i]->name,
                commands[i]->summary);
    print_examples(out, overview->examples);
    fputs("\n`fluoro COMMAND --help` describes a command; `fluoro --version` gives the version.\n",
          out);
}
