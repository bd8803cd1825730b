/* Allocation that cannot fail, and variables that release themselves at the end of their scope.
 * Running out of memory aborts, so a size read from a file must be bounded before it gets here. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ALIGN_DOWN(value, unit) ((value) / (unit) * (unit))
#define ALIGN_UP(value, unit) ALIGN_DOWN((value) + (unit)-1, unit)
/* -1, 0 or 1, for the comparison functions of qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define HUGE_PAGE_BYTES (2 << 20)
/* Faulting in this much by small pages takes longer than clearing a huge one, even one that a
 * virtual machine has to get from its host. */
#define HUGE_PAGE_WORTH (1 << 20)

/* Zeroed. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull, malloc));
/* Not zeroed, and quick to fill from its start. It may take up to a huge page more. */
void *allocate_dense(size_t count, size_t size) __attribute__((returns_nonnull, malloc));
void *reallocate(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *string_copy(const char *text) __attribute__((returns_nonnull, malloc));
char *string_format(const char *format, ...) __attribute__((returns_nonnull, format(printf, 1, 2)));
char *string_format_list(const char *format, va_list arguments) __attribute__((returns_nonnull));
/* Up to the first NUL. `bytes` may be NULL if there are none. */
char *string_of_bytes(const void *bytes, size_t size) __attribute__((returns_nonnull, malloc));

/* The string that the calling function's `format, ...` stand for. */
#define string_of_arguments(format)                                                                \
    ({                                                                                             \
        va_list arguments_;                                                                        \
        va_start(arguments_, format);                                                              \
        char *text_ = string_format_list(format, arguments_);                                      \
        va_end(arguments_);                                                                        \
        text_;                                                                                     \
    })

#define cleanup_with(function) __attribute__((cleanup(function), unused))
#define auto_free cleanup_with(free_indirect)
#define auto_close cleanup_with(close_indirect)

/* The value of an `auto_free` pointer, which from here on is the caller's to free. */
#define take(pointer)                                                                              \
    ({                                                                                             \
        __auto_type taken_ = (pointer);                                                            \
        (pointer) = NULL;                                                                          \
        taken_;                                                                                    \
    })

static inline void free_indirect(void *pointer)
{
    free(*(void **)pointer);
}

static inline void close_indirect(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}
