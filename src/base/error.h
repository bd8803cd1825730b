/* Errors as objects. A function that can fail returns NULL or an error that its caller owns. */
#pragma once

#include "base/memory.h"

struct error {
    char *message; /* the cause */
    char *hint;    /* the way out, or NULL */
    int number;    /* the errno behind it, or 0 */
};

#define must_check __attribute__((warn_unused_result))
#define ERROR_MAKER(first)                                                                         \
    __attribute__((warn_unused_result, returns_nonnull, format(printf, first, (first) + 1)))

struct error *error_new(const char *format, ...) ERROR_MAKER(1);

/* "MESSAGE: strerror(errno)". */
struct error *error_from_errno(const char *format, ...) ERROR_MAKER(1);

/* With an errno for programs, which the message leaves out. */
struct error *error_numbered(int number, const char *format, ...) ERROR_MAKER(2);

/* Puts "CONTEXT: " before the message. Returns `error`. */
struct error *error_wrap(struct error *error, const char *format, ...) ERROR_MAKER(2);

/* Sets the way out. Returns `error`. */
struct error *error_hint(struct error *error, const char *format, ...) ERROR_MAKER(2);

/* "MESSAGE; HINT", for where there is only one line. The caller frees it. */
char *error_line(const struct error *error) __attribute__((returns_nonnull));

/* Accepts NULL. */
void error_free(struct error *error);

/* The first that is not NULL. Frees the other. */
static inline must_check struct error *error_first(struct error *first, struct error *second)
{
    error_free(first ? second : NULL);
    return first ? first : second;
}

#define auto_error cleanup_with(error_free_indirect)

static inline void error_free_indirect(struct error **error)
{
    error_free(*error);
}
