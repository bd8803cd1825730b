#include "cli/options/command.h"

#include "base/buffer.h"
#include "base/nearest.h"
#include "cli/options/help.h"
#include "cli/options/quantity.h"
#include "cli/print/message.h"

struct parser {
    const struct command *command;
    char **next; /* the words that are left */
    char *settings;
    bool wants_help;
    char **given; /* by option: the value that it has had, or NULL */
};

static struct error *parse_choice(const char *text, const char *const *choices, int *choice)
{
    struct nearest nearest = {.typed = text};
    for (int i = 0; choices[i]; i++) {
        if (strcasecmp(choices[i], text) == 0) {
            *choice = i;
            return NULL;
        }
        nearest_offer(&nearest, choices[i]);
    }
    auto_free char *all = help_list_choices(choices);
    struct error *error = error_new("'%s' is not one of %s", text, all);
    return nearest.count ? error_hint(error, "did you mean %s?", nearest.words[0]) : error;
}

static struct error *parse_positive_share(const char *text, double *share)
{
    struct error *error = parse_share(text, share);
    if (!error && *share == 0)
        return error_hint(error_new("'%s' is not above 0", text), "give one such as 10%%");
    return error;
}

static struct error *store(const struct command_option *option, const char *value, void *field)
{
    switch (option->kind) {
    case OPTION_FLAG:
        *(bool *)field = true;
        break;
    case OPTION_TEXT:
    case OPTION_OPTIONAL:
        *(const char **)field = value;
        break;
    case OPTION_LIST:
        vector_push((word_list *)field, value);
        break;
    case OPTION_NUMBER:
        return parse_count(value, field);
    case OPTION_DURATION:
        return parse_duration(value, field);
    case OPTION_SHARE:
        return parse_positive_share(value, field);
    case OPTION_QUANTITY:
    case OPTION_QUANTITIES:
        return option->parse(value, field);
    case OPTION_CHOICE:
        return parse_choice(value, option->choices, field);
    }
    return NULL;
}

static struct error *check_not_repeated(struct parser *parser, const struct command_option *option,
                                        const char *value)
{
    char **earlier = &parser->given[option - parser->command->options];
    if (option->kind == OPTION_FLAG || option->kind == OPTION_LIST ||
        option->kind == OPTION_QUANTITIES)
        return NULL;
    if (*earlier && strcmp(*earlier, value) != 0)
        return error_hint(
            error_new("--%s is given twice, as '%s' and as '%s'", option->name, *earlier, value),
            "it takes one value; leave one of them out");
    *earlier = *earlier ?: string_copy(value);
    return NULL;
}

/* `value` is the one that came in the same word as the option, or NULL. */
static struct error *apply(struct parser *parser, const struct command_option *option,
                           const char *value)
{
    if (option->kind == OPTION_FLAG && value)
        return error_new("--%s takes no value", option->name);
    if (option->kind == OPTION_OPTIONAL && !value)
        value = "";
    if (option->kind != OPTION_FLAG && !value) {
        if (!*parser->next)
            return error_new("--%s needs a value: %s", option->name, option->value);
        value = *parser->next++;
    }
    bool has_unit = option->kind == OPTION_DURATION || option->kind == OPTION_SHARE ||
                    option->kind == OPTION_QUANTITY || option->kind == OPTION_QUANTITIES;
    auto_free char *joined = NULL;
    if (has_unit && *parser->next && is_split_quantity(value, *parser->next))
        value = joined = string_format("%s %s", value, *parser->next++);

    struct error *error = check_not_repeated(parser, option, value);
    if (error)
        return error;
    error = store(option, value, parser->settings + option->field);
    return error ? error_wrap(error, "--%s", option->name) : NULL;
}

static struct error *unknown_option(const struct command *command, const char *word)
{
    const char *name = word + strspn(word, "-");
    auto_free char *typed = string_format("%.*s", (int)strcspn(name, "="), name);
    struct nearest nearest = {.typed = typed};
    for (const struct command_option *option = command->options; option->name; option++)
        nearest_offer(&nearest, option->name);
    nearest_offer(&nearest, "help");
    struct error *error =
        error_new("%s has no option %.*s", command->name, (int)strcspn(word, "="), word);
    return nearest.count ? error_hint(error, "did you mean --%s?", nearest.words[0]) : error;
}

static const struct command_option *find_long(const struct command *command, const char *name)
{
    size_t length = strcspn(name, "=");
    for (const struct command_option *option = command->options; option->name; option++)
        if (strlen(option->name) == length && strncmp(option->name, name, length) == 0)
            return option;
    return NULL;
}

static struct error *parse_long(struct parser *parser, const char *word)
{
    const struct command_option *option = find_long(parser->command, word + 2);
    if (!option)
        return unknown_option(parser->command, word);
    const char *equals = strchr(word, '=');
    return apply(parser, option, equals ? equals + 1 : NULL);
}

/* Letters can be joined, and the last can have its value attached: `-qoFILE`. */
static struct error *parse_short(struct parser *parser, const char *word)
{
    /* `-format` is a slip, not `-f ormat`. */
    if (find_long(parser->command, word + 1))
        return unknown_option(parser->command, word);
    for (const char *letter = word + 1; *letter; letter++) {
        const struct command_option *option = parser->command->options;
        while (option->name && option->letter != *letter)
            option++;
        if (!option->name)
            return unknown_option(parser->command, word);
        if (option->kind != OPTION_FLAG)
            return apply(parser, option, letter[1] ? letter + 1 : NULL);
        *(bool *)(parser->settings + option->field) = true;
    }
    return NULL;
}

static struct error *parse_words(struct parser *parser, struct arguments *arguments)
{
    const struct command *command = parser->command;
    bool options_ended = false;
    struct error *error = NULL;
    while (*parser->next && !error && !parser->wants_help) {
        char *word = *parser->next++;
        if (options_ended || word[0] != '-' || !word[1]) {
            if (!command->runs_program && arguments->operand_count == command->most_operands)
                return error_new("unexpected argument '%s'", word);
            arguments->operands[arguments->operand_count++] = word;
            options_ended |= command->runs_program;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            parser->wants_help = true;
        } else {
            error = word[1] == '-' ? parse_long(parser, word) : parse_short(parser, word);
        }
    }
    arguments->operands[arguments->operand_count] = NULL;
    return error;
}

bool command_parse(const struct command *command, char **words, void *settings,
                   struct arguments *arguments)
{
    struct parser parser = {.command = command, .next = words, .settings = settings};
    *arguments = (struct arguments){.operands = words, .status = EXIT_SUCCESS};
    size_t option_count = 0;
    while (command->options[option_count].name)
        option_count++;
    parser.given = allocate(option_count, sizeof *parser.given);
    struct error *error = parse_words(&parser, arguments);
    while (option_count)
        free(parser.given[--option_count]);
    free(parser.given);
    if (error) {
        arguments->status = command_misused(command, error);
        return false;
    }
    if (parser.wants_help)
        help_print_command(stdout, command);
    return !parser.wants_help;
}

void command_free_lists(const struct command *command, void *settings)
{
    for (const struct command_option *option = command->options; option->name; option++)
        if (option->kind == OPTION_LIST)
            vector_free((word_list *)((char *)settings + option->field));
}

int command_misused(const struct command *command, struct error *error)
{
    if (!error->hint)
        error = error_hint(error, "see `fluoro %s --help`", command->name);
    print_error(error);
    return command->usage_status ? command->usage_status : EXIT_USAGE;
}
