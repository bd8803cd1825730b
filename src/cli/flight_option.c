#include "cli/flight_option.h"

#include <ctype.h>
#include <strings.h>

#include "cli/units.h"

#define USUAL_LAST_NS 1000000000
/* A few blocks, and the names. */
#define LEAST_BYTES (256 << 10)
#define MOST_BYTES 1e18

/* 64M and 64MiB are powers of 1024, and 64MB of 1000. */
static bool read_size(const char *text, uint64_t *bytes)
{
    static const char prefixes[] = "KMGT";
    char *unit;
    double value = strtod(text, &unit);
    unit += *unit == ' ';
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    const char *rest = unit + !!prefix;
    bool is_decimal = strcasecmp(rest, "B") == 0;
    for (const char *each = prefixes; prefix && each <= prefix; each++)
        value *= is_decimal ? 1000 : 1024;
    /* A small m could be minutes. */
    if (!isdigit((unsigned char)*text) || value > MOST_BYTES || strcmp(unit, "m") == 0 ||
        !(is_decimal || (prefix && (!*rest || strcasecmp(rest, "iB") == 0))))
        return false;
    *bytes = (uint64_t)value;
    return true;
}

static struct error *check_size(const char *option, uint64_t bytes)
{
    return bytes >= LEAST_BYTES ? NULL
                                : error_hint(error_new("%s is too small to hold a trace", option),
                                             "give 256K or more");
}

static struct error *read_last(const char *text, struct flight_limits *last)
{
    if (read_size(text, &last->bytes))
        return check_size("--last", last->bytes);
    auto_error struct error *no_duration = parse_duration(text, &last->ns);
    if (no_duration || !last->ns)
        return error_hint(error_new("--last: '%s' is neither a time nor a size", text),
                          "give one such as 2s or 64M");
    return NULL;
}

static struct error *read_trigger(const char *text, struct filter *filter)
{
    /* The last, as C++ names hold them too. */
    const char *sign = strrchr(text, '>');
    size_t length = sign ? (size_t)(sign - text) : 0;
    while (length && text[length - 1] == ' ')
        length--;
    uint64_t ns;
    auto_error struct error *no_duration =
        length ? parse_duration(sign + 1 + strspn(sign + 1, " "), &ns) : NULL;
    if (!length || no_duration)
        return error_hint(
            error_new("--trigger: '%s' is not of the form GLOB>TIME", text),
            "quote it, so that the shell leaves the > alone: --trigger 'handle_*>5ms'");
    filter_add_trigger(filter, text, length, ns);
    return NULL;
}

struct error *flight_option_read(const struct flight_option *option, struct record_options *options)
{
    struct error *err = option->last ? read_last(option->last, &options->last) : NULL;
    if (!option->last && option->triggers.count)
        options->last.ns = USUAL_LAST_NS;
    vector_each (text, &option->triggers)
        err = err ? err : read_trigger(*text, options->filter);
    if (err || !option->most_size)
        return err;
    if (!read_size(option->most_size, &options->most_bytes))
        return error_hint(error_new("--max-size: '%s' is not a size", option->most_size),
                          "give one such as 100M");
    return check_size("--max-size", options->most_bytes);
}
