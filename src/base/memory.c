#include "base/memory.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#define PAGE_SIZE 4096

static void *checked(void *memory)
{
    if (!memory) {
        fputs("fluoro: out of memory\n", stderr);
        abort();
    }
    return memory;
}

/* Faulting in a large array page by page takes longer than filling it. */
static void *with_huge_pages(void *memory, size_t size)
{
    uintptr_t start = ALIGN_DOWN((uintptr_t)memory, PAGE_SIZE);
    if (size >= HUGE_PAGE_BYTES)
        madvise((void *)start, (uintptr_t)memory + size - start, MADV_HUGEPAGE);
    return memory;
}

void *allocate_dense(size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes < HUGE_PAGE_WORTH ||
        bytes > SIZE_MAX / 2)
        return reallocate(NULL, count, size);
    bytes = ALIGN_UP(bytes, HUGE_PAGE_BYTES);
    return with_huge_pages(checked(aligned_alloc(HUGE_PAGE_BYTES, bytes)), bytes);
}

void *allocate(size_t count, size_t size)
{
    return with_huge_pages(checked(calloc(MAX(count, 1), MAX(size, 1))), count * size);
}

void *reallocate(void *memory, size_t count, size_t size)
{
    return with_huge_pages(checked(reallocarray(memory, MAX(count, 1), MAX(size, 1))),
                           count * size);
}

char *string_copy(const char *text)
{
    return checked(strdup(text));
}

char *string_of_bytes(const void *bytes, size_t size)
{
    return checked(strndup(size ? bytes : "", size));
}

char *string_format_list(const char *format, va_list arguments)
{
    char *text;
    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *string_format(const char *format, ...)
{
    return string_of_arguments(format);
}
