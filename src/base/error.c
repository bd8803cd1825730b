#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* The text that the calling function's `format, ...` stand for. */
#define FORMATTED(format)                                                                          \
    ({                                                                                             \
        char *text_;                                                                               \
        va_list arguments_;                                                                        \
        va_start(arguments_, format);                                                              \
        if (vasprintf(&text_, format, arguments_) < 0)                                             \
            text_ = string_copy(format);                                                           \
        va_end(arguments_);                                                                        \
        text_;                                                                                     \
    })

struct error *error_new(const char *format, ...)
{
    struct error *error = allocate(1, sizeof *error);
    error->message = FORMATTED(format);
    return error;
}

struct error *error_from_errno(const char *format, ...)
{
    int number = errno;
    char *context = FORMATTED(format);
    struct error *error = error_new("%s: %s", context, strerror(number));
    error->number = number;
    free(context);
    return error;
}

struct error *error_numbered(int number, const char *format, ...)
{
    struct error *error = allocate(1, sizeof *error);
    error->message = FORMATTED(format);
    error->number = number;
    return error;
}

struct error *error_wrap(struct error *error, const char *format, ...)
{
    char *context = FORMATTED(format);
    char *cause = error->message;
    error->message = string_format("%s: %s", context, cause);
    free(cause);
    free(context);
    return error;
}

struct error *error_hint(struct error *error, const char *format, ...)
{
    free(error->hint);
    error->hint = FORMATTED(format);
    return error;
}

char *error_line(const struct error *error)
{
    return error->hint ? string_format("%s; %s", error->message, error->hint)
                       : string_copy(error->message);
}

void error_free(struct error *error)
{
    if (!error)
        return;
    free(error->message);
    free(error->hint);
    free(error);
}
