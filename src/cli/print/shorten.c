#include "cli/print/shorten.h"

#include <stdbool.h>

#include "base/text.h"

#define ELLIPSIS "…"

/* Keeps `head` columns of the start, and as much of the end as fits after an ellipsis. */
static char *cut_out(const char *text, size_t head, size_t width)
{
    size_t whole = text_width(text);
    if (whole <= width || !width)
        return string_copy(width ? text : "");
    size_t tail = width - 1 - head;
    const char *end = text + text_fitting_bytes(text, whole - tail);
    /* The cut fell inside a wide character. */
    if (text_width(end) > tail)
        end += text_fitting_bytes(end, 2);
    return string_format("%.*s" ELLIPSIS "%s", (int)text_fitting_bytes(text, head), text, end);
}

char *shorten_start(const char *text, size_t width)
{
    return cut_out(text, 0, width);
}

char *shorten_end(const char *text, size_t width)
{
    return cut_out(text, width - 1, width);
}

/* The bytes at `at` whose brackets enclose nothing that could be dropped, or 0. */
static size_t literal_bytes(const char *at)
{
    static const char *const literals[] = {
        "operator<=>", "operator<<", "operator>>", "operator->",
        "operator()",  "operator<",  "operator>",  "->",
    };
    for (size_t i = 0; i < COUNT_OF(literals); i++)
        if (strncmp(at, literals[i], strlen(literals[i])) == 0)
            return strlen(literals[i]);
    return 0;
}

/* Replaces what stands between each outermost pair of these brackets with an ellipsis. */
static char *empty_brackets(const char *name, char open, char close)
{
    buffer out = {0};
    size_t depth = 0;
    for (const char *at = name; *at;) {
        size_t literal = literal_bytes(at);
        size_t size = MAX(literal, 1);
        if (!literal && *at == close && depth)
            depth--;
        if (!depth)
            buffer_bytes(&out, at, size);
        if (!literal && *at == open && depth++ == 0 && at[1] != close)
            buffer_bytes(&out, ELLIPSIS, strlen(ELLIPSIS));
        at += size;
    }
    return buffer_finish(&out);
}

/* The longest end of `name` that follows a scope and is under `width`, or else the shortest. */
static const char *inner_scopes(const char *name, size_t width)
{
    /* Skips what cannot fit, so that a huge name is not measured once for each of its scopes. */
    const char *first_fitting = name + text_fitting_bytes(name, text_width(name) - width);
    const char *inner = name;
    for (const char *scope = strstr(name, "::"); scope; scope = strstr(inner, "::")) {
        inner = scope + 2;
        if (inner > first_fitting)
            break;
    }
    return inner;
}

char *shorten_name(const char *name, size_t width)
{
    if (text_width(name) <= width)
        return string_copy(name);
    auto_free char *without_parameters = empty_brackets(name, '(', ')');
    if (text_width(without_parameters) <= width)
        return take(without_parameters);
    auto_free char *bare = empty_brackets(without_parameters, '<', '>');
    if (text_width(bare) <= width)
        return take(bare);

    const char *inner = inner_scopes(bare, width);
    if (inner != bare && text_width(inner) < width)
        return string_format(ELLIPSIS "%s", inner);
    /* The end of a name tells more: C names share their prefixes, and addresses come last. */
    return cut_out(inner, width / 3, width);
}
