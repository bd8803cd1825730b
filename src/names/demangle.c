#include "names/demangle.h"

#include <setjmp.h>
#include <stdbool.h>

#include "base/buffer.h"

/* Or else libiberty declares a basename of its own, which clashes with the C library's. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

enum {
    /* Back references let a short symbol stand for gigabytes of text. */
    NAME_LIMIT = 64 << 10,
    /* libiberty refuses C++ symbols over 1 KiB, which templates often exceed, to spare the stack.
     * Up to this size it needs less than 2 MiB of it. */
    UNGUARDED_SYMBOL_LIMIT = 4 << 10,
};

typedef int demangler(const char *symbol, int options, demangle_callbackref emit, void *context);

struct output {
    buffer *text;
    jmp_buf too_long;
};

static void append(const char *piece, size_t size, void *context)
{
    struct output *output = context;
    /* The demanglers have no other way to be stopped. Their state is on the stack. */
    if (output->text->count + size > NAME_LIMIT)
        longjmp(output->too_long, 1);
    buffer_bytes(output->text, piece, size);
}

static bool try_demangler(demangler *run, const char *symbol, int options, buffer *text)
{
    struct output output = {.text = text};
    text->count = 0;
    if (setjmp(output.too_long))
        return false;
    return run(symbol, options, append, &output) && text->count > 0;
}

/* Link-time optimisation numbers static functions, which says nothing about their code. */
static char *without_link_time_number(const char *symbol)
{
    char *copy = string_copy(symbol);
    char *suffix = strstr(copy, ".lto_priv.") ?: strstr(copy, ".llvm.");
    if (suffix && suffix > copy) {
        const char *number = strchr(suffix + 1, '.') + 1;
        const char *rest = number + strspn(number, "0123456789");
        memmove(suffix, rest, strlen(rest) + 1);
    }
    return copy;
}

char *demangle(const char *symbol)
{
    auto_free char *bare = without_link_time_number(symbol);
    if (bare[0] != '_')
        return take(bare);
    int cxx_options = DMGL_PARAMS | DMGL_ANSI;
    if (strlen(bare) <= UNGUARDED_SYMBOL_LIMIT)
        cxx_options |= DMGL_NO_RECURSE_LIMIT;

    /* Rust first: its legacy symbols are valid C++ too, but would keep their hash. */
    auto_vector buffer text = {0};
    if (!try_demangler(rust_demangle_callback, bare, DMGL_NO_OPTS, &text) &&
        !try_demangler(cplus_demangle_v3_callback, bare, cxx_options, &text))
        return take(bare);
    vector_push(&text, '\0');
    return (char *)take(text.items);
}
