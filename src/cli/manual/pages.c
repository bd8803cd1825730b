#include "cli/manual/pages.h"

#include "cli/commands/commands.h"
#include "cli/manual/overview.h"
#include "cli/options/help.h"

/* The length of the leading run of indented lines, without its last newline. */
static size_t code_length(const char *text)
{
    size_t length = strcspn(text, "\n");
    while (text[length] && text[length + 1] == ' ')
        length += 1 + strcspn(text + length + 1, "\n");
    return length;
}

static void write_description(FILE *out, const struct markup *markup, const char *text)
{
    while (*text) {
        bool is_code = *text == ' ';
        size_t length = is_code ? code_length(text) : strcspn(text, "\n");
        auto_free char *part = string_format("%.*s", (int)length, text);
        (is_code ? markup->code : markup->paragraph)(out, part);
        text += length + !!text[length];
    }
}

static void write_examples(FILE *out, const struct markup *markup, const struct command *command)
{
    markup->heading(out, "Examples");
    for (const struct command_example *example = command->examples; example->line; example++)
        markup->definition(out, example->line, example->purpose);
}

void write_overview_page(FILE *out, const struct markup *markup)
{
    auto_free char *synopsis = string_format("fluoro %s", overview.usage);
    markup->begin_page(out, NULL, overview.summary, synopsis);
    write_description(out, markup, overview.description);
    markup->paragraph(out, "Each command takes `-h` or `--help`. `fluoro --version` gives the "
                           "version. A value and its unit may be one word or two.");
    markup->heading(out, "Commands");
    for (const struct command *const *each = commands; *each; each++)
        markup->definition(out, (*each)->name, (*each)->summary);
    for (const struct topic *topic = overview_topics; topic->heading; topic++) {
        markup->heading(out, topic->heading);
        for (const struct definition *each = topic->definitions; each->term; each++)
            markup->definition(out, each->term, each->text);
    }
    write_examples(out, markup, &overview);
    if (!markup->refer_to)
        return;
    markup->heading(out, "See also");
    for (const struct command *const *each = commands; *each; each++)
        markup->refer_to(out, (*each)->name, !each[1]);
}

void write_command_page(FILE *out, const struct markup *markup, const struct command *command)
{
    auto_free char *synopsis = string_format("fluoro %s %s", command->name, command->usage);
    markup->begin_page(out, command->name, command->summary, synopsis);
    write_description(out, markup, command->description);
    markup->heading(out, "Options");
    for (const struct command_option *option = command->options; option->name; option++) {
        auto_free char *label = help_option_label(option);
        auto_free char *text = help_option_text(option);
        markup->definition(out, label + strspn(label, " "), text);
    }
    write_examples(out, markup, command);
    if (!markup->refer_to)
        return;
    markup->heading(out, "See also");
    markup->refer_to(out, NULL, true);
}
