#include "cli/options/flight_option.h"

#include "cli/options/quantity.h"

#define USUAL_LAST_NS 1000000000
/* A few blocks, and the names. */
#define LEAST_BYTES (256 << 10)

static struct error *check_size(const char *text, uint64_t bytes)
{
    return bytes >= LEAST_BYTES ? NULL
                                : error_hint(error_new("'%s' is too small to hold a trace", text),
                                             "give 256K or more, or leave the option out");
}

struct error *flight_parse_last(const char *text, void *field)
{
    struct flight_limits *last = &((struct flight_option *)field)->last;
    struct error *error = parse_duration_or_size(text, &last->ns, &last->bytes);
    return error || last->ns ? error : check_size(text, last->bytes);
}

struct error *flight_parse_max_size(const char *text, void *field)
{
    struct flight_option *option = field;
    struct error *error = parse_size(text, &option->most_bytes);
    return error ? error : check_size(text, option->most_bytes);
}

struct error *flight_parse_trigger(const char *text, void *field)
{
    /* The last, as C++ names hold them too. */
    const char *sign = strrchr(text, '>');
    size_t length = sign ? (size_t)(sign - text) : 0;
    while (length && text[length - 1] == ' ')
        length--;
    if (!length)
        return error_hint(
            error_new("'%s' is not of the form GLOB>TIME", text),
            "quote it, so that the shell leaves the > alone: --trigger 'handle_*>5ms'");
    uint64_t ns;
    struct error *error = parse_duration(sign + 1, &ns);
    if (!error)
        vector_push(&((struct flight_option *)field)->triggers,
                    (struct trigger_option){string_copy(text), length, ns});
    return error;
}

bool flight_option_is_on(const struct flight_option *option)
{
    return option->last.ns || option->last.bytes || option->triggers.count;
}

void flight_option_apply(const struct flight_option *option, struct record_options *options)
{
    options->last = option->last;
    options->most_bytes = option->most_bytes;
    if (option->triggers.count && !option->last.ns && !option->last.bytes)
        options->last.ns = USUAL_LAST_NS;
    vector_each (trigger, &option->triggers)
        filter_add_trigger(options->filter, trigger->text, trigger->glob_length, trigger->ns);
}

void flight_option_free(struct flight_option *option)
{
    vector_each (trigger, &option->triggers)
        free(trigger->text);
    vector_free(&option->triggers);
}
