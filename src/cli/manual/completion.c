#include "cli/manual/completion.h"

#include "cli/commands/commands.h"

/* By what help calls the value. */
static const struct {
    const char *value;
    enum offer offer;
} offers[] = {
    {"FILE", OFFER_FILES},
    {"OUT", OFFER_FILES},
    {"PAGE", OFFER_FILES},
    {"DIR", OFFER_FOLDERS},
    {"HOST[::GUEST]", OFFER_FOLDERS},
    {"PID", OFFER_PROCESSES},
};

enum offer option_offer(const struct command_option *option)
{
    if (option->choices)
        return OFFER_CHOICES;
    for (size_t i = 0; option->value && i < COUNT_OF(offers); i++)
        if (strcmp(offers[i].value, option->value) == 0)
            return offers[i].offer;
    return OFFER_NOTHING;
}

bool option_takes_next_word(const struct command_option *option)
{
    return option->kind != OPTION_FLAG && option->kind != OPTION_OPTIONAL;
}

void write_choices(FILE *out, const struct command_option *option)
{
    for (const char *const *choice = option->choices; *choice; choice++)
        fprintf(out, "%s%s", *choice, choice[1] ? " " : "");
}

void write_command_names(FILE *out)
{
    for (const struct command *const *each = commands; *each; each++)
        fprintf(out, "%s%s", (*each)->name, each[1] ? " " : "");
}
