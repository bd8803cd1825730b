/* Cuts a demangled name down to what a user would type. It reads from the right, since a return
 * type may hold any expression. */
#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "base/memory.h"
#include "names/demangle.h"

/* Part of a name. */
struct span {
    const char *start, *end;
};

static bool ends_with(struct span span, const char *suffix)
{
    size_t size = strlen(suffix);
    return (size_t)(span.end - span.start) >= size && memcmp(span.end - size, suffix, size) == 0;
}

static bool drop_suffix(struct span *span, const char *suffix)
{
    if (!ends_with(*span, suffix))
        return false;
    span->end -= strlen(suffix);
    return true;
}

static void drop_clone_suffixes(struct span *name)
{
    static const char *const marks[] = {" [clone ", ".cold",      ".constprop.", ".isra.",
                                        ".part.",   ".lto_priv.", ".localalias", ".llvm."};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        const char *mark = strstr(name->start, marks[i]);
        if (mark && mark > name->start && mark < name->end)
            name->end = mark;
    }
}

/* One inside a name's scope, which a lambda's call operator follows, is part of that name. */
static void drop_requires_clause(struct span *name)
{
    for (const char *at = name->start; (at = strstr(at, " requires ")) && at < name->end; at++)
        if (!strstr(at, "::operator()"))
            name->end = at;
}

/* Drops the brackets that end the span, with all inside them. False if they never open. */
static bool drop_group(struct span *span)
{
    /* Within parentheses, < and > may be operators. */
    size_t parentheses = 0, angles = 0;
    for (const char *at = span->end; at > span->start;) {
        at--;
        if (strchr(")]}", *at))
            parentheses++;
        else if (strchr("([{", *at) && parentheses)
            parentheses--;
        else if (*at == '>' && !parentheses)
            angles++;
        else if (*at == '<' && !parentheses && angles)
            angles--;
        if (!parentheses && !angles) {
            span->end = at;
            return true;
        }
    }
    return false;
}

/* Drops a final `operator<<`, or the `operator ` before a type or `new`. */
static bool drop_operator(struct span *span)
{
    /* `operator<=> ` and `operator<<= ` have the most. */
    enum {
        LONGEST_SYMBOL = 4
    };
    struct span rest = *span;
    while (rest.end > rest.start && span->end - rest.end < LONGEST_SYMBOL &&
           strchr("+-*/%^&|~!=<>,()[] ", rest.end[-1]))
        rest.end--;
    if (!drop_suffix(&rest, "operator") ||
        (rest.end > rest.start && (isalnum((unsigned char)rest.end[-1]) || rest.end[-1] == '_')))
        return false;
    *span = rest;
    return true;
}

static bool drop_parameters(struct span *name)
{
    struct span rest = *name;
    while (drop_suffix(&rest, " const") || drop_suffix(&rest, " volatile") ||
           drop_suffix(&rest, " &") || drop_suffix(&rest, " &&"))
        continue;
    if (!ends_with(rest, ")") || !drop_group(&rest) || rest.end == rest.start ||
        ends_with(rest, "::operator"))
        return false;
    *name = rest;
    return true;
}

/* In `void (*f<int>(int))(char)`, the parameters that were dropped are those of the result. */
static void enter_returned_pointer(struct span *name)
{
    struct span outside = *name;
    if (!ends_with(outside, ")") || !drop_group(&outside) || !strchr("*&", outside.end[1]))
        return;
    struct span inside = {outside.end + strlen("(*"), name->end - 1};
    if (drop_parameters(&inside))
        *name = inside;
}

static void drop_return_type(struct span *name)
{
    struct span rest = *name;
    while (rest.end > rest.start) {
        /* The second is for what is local to a method: `A::f() const::{lambda()#1}`. */
        if (drop_operator(&rest) || drop_suffix(&rest, " const::"))
            continue;
        if (rest.end[-1] == ' ') {
            name->start = rest.end;
            return;
        }
        if (!drop_group(&rest))
            return;
    }
}

char *name_without_signature(const char *name)
{
    struct span span = {name, name + strlen(name)};
    drop_clone_suffixes(&span);
    drop_requires_clause(&span);
    if (drop_parameters(&span)) {
        enter_returned_pointer(&span);
        /* Only templates are mangled with their return type. */
        if (ends_with(span, ">"))
            drop_return_type(&span);
    }
    return string_format("%.*s", (int)(span.end - span.start), span.start);
}
