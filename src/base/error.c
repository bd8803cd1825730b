#include "base/error.h"

#include <errno.h>
#include <string.h>

struct error *error_new(const char *format, ...)
{
    struct error *error = allocate(1, sizeof *error);
    error->message = string_of_arguments(format);
    return error;
}

struct error *error_from_errno(const char *format, ...)
{
    int number = errno;
    char *context = string_of_arguments(format);
    struct error *error = error_new("%s: %s", context, strerror(number));
    error->number = number;
    free(context);
    return error;
}

struct error *error_numbered(int number, const char *format, ...)
{
    struct error *error = allocate(1, sizeof *error);
    error->message = string_of_arguments(format);
    error->number = number;
    return error;
}

struct error *error_wrap(struct error *error, const char *format, ...)
{
    char *context = string_of_arguments(format);
    char *cause = error->message;
    error->message = string_format("%s: %s", context, cause);
    free(cause);
    free(context);
    return error;
}

struct error *error_hint(struct error *error, const char *format, ...)
{
    free(error->hint);
    error->hint = string_of_arguments(format);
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
