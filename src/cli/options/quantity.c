#include "cli/options/quantity.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#define DIGITS "0123456789"

enum {
    GROUP_DIGITS = 3
};

enum dimension {
    TIME,
    SIZE,
    SHARE,
};

static const struct {
    const char *name, *advice;
} dimensions[] = {
    [TIME] = {"a time", "give a number and a unit (ns, us, ms, s, min or h), such as 5ms"},
    [SIZE] = {"a size", "give a number and a unit (K, M, G, or kB, MB, GB), such as 64M"},
    [SHARE] = {"a percentage", "give a number and a percent sign, such as 10%"},
};

static const struct unit {
    enum dimension dimension;
    double worth;
    const char *names[8];
} units[] = {
    {TIME, 1, {"ns", "nsec", "nanosecond", "nanoseconds"}},
    /* The micro sign, and the Greek letter. */
    {TIME, 1e3, {"us", "µs", "μs", "usec", "microsecond", "microseconds"}},
    {TIME, 1e6, {"ms", "msec", "millisecond", "milliseconds"}},
    {TIME, 1e9, {"s", "sec", "secs", "second", "seconds"}},
    {TIME, 60e9, {"m", "min", "mins", "minute", "minutes"}},
    {TIME, 3600e9, {"h", "hr", "hour", "hours"}},
    {SIZE, 1, {"B", "byte", "bytes"}},
    {SIZE, 0x1p10, {"K", "Ki", "KiB"}},
    {SIZE, 0x1p20, {"M", "Mi", "MiB"}},
    {SIZE, 0x1p30, {"G", "Gi", "GiB"}},
    {SIZE, 0x1p40, {"T", "Ti", "TiB"}},
    {SIZE, 1e3, {"kB"}},
    {SIZE, 1e6, {"MB"}},
    {SIZE, 1e9, {"GB"}},
    {SIZE, 1e12, {"TB"}},
    {SHARE, 0.01, {"%", "percent"}},
};

/* A number and the word after it. */
struct term {
    double number;
    bool is_ambiguous; /* 1,500 */
    const char *unit;
    size_t unit_length;
};

/* Text that is pasted from a document may have a no-break or a thin space before its unit. */
static size_t space_length(const char *text)
{
    static const char *const spaces[] = {" ", "\t", "\u00a0", "\u2009", "\u202f"};
    for (size_t i = 0; i < COUNT_OF(spaces); i++)
        if (strncmp(text, spaces[i], strlen(spaces[i])) == 0)
            return strlen(spaces[i]);
    return 0;
}

static const char *skip_spaces(const char *text)
{
    while (space_length(text))
        text += space_length(text);
    return text;
}

/* The length of a leading 1,234,567, or 0. */
static size_t grouped_length(const char *text)
{
    size_t first = strspn(text, DIGITS), length = first;
    if (!first || first > GROUP_DIGITS || *text == '0')
        return 0;
    while (text[length] == ',' && strspn(text + length + 1, DIGITS) == GROUP_DIGITS)
        length += 1 + GROUP_DIGITS;
    return length > first ? length : 0;
}

/* A copy without the commas between groups, and with a point for any other comma. */
static char *plain_number(const char *text, size_t length)
{
    size_t grouped = grouped_length(text), kept = 0;
    char *plain = allocate(length + 1, 1);
    for (size_t i = 0; i < length; i++)
        if (text[i] != ',' || i >= grouped)
            plain[kept++] = text[i] == ',' ? '.' : text[i];
    return plain;
}

/* Returns what follows the term, or NULL if the text starts with no number. */
static const char *read_term(const char *text, struct term *term)
{
    text = skip_spaces(text);
    size_t length = strspn(text, DIGITS ".,"), grouped = grouped_length(text);
    auto_free char *plain = plain_number(text, length);
    char *end;
    term->number = strtod(plain, &end);
    if (end == plain || *end || (grouped && text[grouped] == ','))
        return NULL;
    term->is_ambiguous = grouped == length && strlen(plain) == length - 1;
    const char *rest = term->unit = skip_spaces(text + length);
    while (*rest && !isdigit((unsigned char)*rest) && !space_length(rest))
        rest++;
    term->unit_length = (size_t)(rest - term->unit);
    return skip_spaces(rest);
}

static const struct unit *find_unit(enum dimension dimension, const char *name, size_t length)
{
    for (const struct unit *unit = units; unit < units + COUNT_OF(units); unit++)
        for (const char *const *each = unit->names; unit->dimension == dimension && *each; each++)
            if (strlen(*each) == length && strncasecmp(*each, name, length) == 0)
                return unit;
    return NULL;
}

static struct error *not_a(enum dimension dimension, const char *text, const char *why)
{
    return error_hint(error_new("'%s' is not %s%s", text, dimensions[dimension].name, why), "%s",
                      dimensions[dimension].advice);
}

static struct error *parse_quantity(const char *text, enum dimension dimension, double *sum)
{
    const struct unit *before = NULL;
    *sum = 0;
    for (const char *rest = text; !before || *rest;) {
        struct term term;
        if (!(rest = read_term(rest, &term)))
            return not_a(dimension, text, "");
        if (!before && !term.unit_length && !*rest)
            return term.number == 0 ? NULL : not_a(dimension, text, ": it has no unit");
        const struct unit *unit = find_unit(dimension, term.unit, term.unit_length);
        /* Only a time comes in parts, the largest first. */
        if (!unit || (before && (dimension != TIME || unit->worth >= before->worth)))
            return not_a(dimension, text, "");
        if (term.is_ambiguous)
            return error_hint(error_new("the comma in '%s' could mark thousands or decimals", text),
                              "write %.0f or %g", term.number, term.number / 1000);
        *sum += term.number * unit->worth;
        before = unit;
    }
    if (*sum >= (double)INT64_MAX)
        return error_hint(error_new("'%s' is too large", text), "%s", dimensions[dimension].advice);
    return NULL;
}

static struct error *parse_whole(const char *text, enum dimension dimension, uint64_t *whole)
{
    double sum;
    struct error *error = parse_quantity(text, dimension, &sum);
    if (!error)
        *whole = (uint64_t)(sum + 0.5);
    return error;
}

struct error *parse_duration(const char *text, uint64_t *ns)
{
    return parse_whole(text, TIME, ns);
}

struct error *parse_size(const char *text, uint64_t *bytes)
{
    return parse_whole(text, SIZE, bytes);
}

struct error *parse_share(const char *text, double *share)
{
    return parse_quantity(text, SHARE, share);
}

struct error *parse_duration_or_size(const char *text, uint64_t *ns, uint64_t *bytes)
{
    struct term term;
    const char *rest = read_term(text, &term);
    bool is_time = rest && find_unit(TIME, term.unit, term.unit_length);
    bool is_size = rest && !*rest && find_unit(SIZE, term.unit, term.unit_length);
    *ns = *bytes = 0;
    /* A capital M is no minute. */
    if (is_size && *term.unit == 'm' && is_time)
        return error_hint(error_new("'%s' could be minutes or megabytes", text),
                          "write %gmin or %gM", term.number, term.number);
    if (is_size || is_time)
        return is_size ? parse_size(text, bytes) : parse_duration(text, ns);
    return error_hint(error_new("'%s' is neither a time nor a size", text),
                      "give a number and a unit, such as 2s or 64M");
}

struct error *parse_count(const char *text, uint64_t *count)
{
    const char *start = skip_spaces(text);
    size_t length = MAX(grouped_length(start), strspn(start, DIGITS));
    auto_free char *plain = plain_number(start, length);
    errno = 0;
    *count = strtoull(plain, NULL, 10);
    if (*skip_spaces(start + length) || errno || !*count)
        return error_new("'%s' is not a whole number above 0", text);
    return NULL;
}

bool is_split_quantity(const char *first, const char *second)
{
    if (!*first || !isdigit((unsigned char)first[strlen(first) - 1]))
        return false;
    for (size_t dimension = 0; dimension < COUNT_OF(dimensions); dimension++)
        if (find_unit(dimension, second, strlen(second)))
            return true;
    return false;
}
