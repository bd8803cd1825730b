#include "names/demangle.h"

#include <setjmp.h>
#include <stdbool.h>

#include "base/buffer.h"
#include "names/llvm_demangler.h"

/* Or else libiberty declares a basename of its own, which clashes with the C library's. */
#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* where Fedora and Arch have it */
#endif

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
    if (!run(symbol, options, append, &output) || !text->count)
        return false;
    vector_push(text, '\0');
    return true;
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

static void add_utf8(buffer *text, unsigned long code)
{
    static const uint8_t first_marks[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    vector_push(text, first_marks[more] | code >> 6 * more);
    while (more--)
        vector_push(text, 0x80 | (code >> 6 * more & 0x3f));
}

/* Gives the length of the escape at `at`, or 0 if there is none. */
static size_t add_rust_escape(buffer *text, const char *at)
{
    static const char *const escapes[][2] = {{"$SP$", "@"}, {"$BP$", "*"}, {"$RF$", "&"},
                                             {"$LT$", "<"}, {"$GT$", ">"}, {"$LP$", "("},
                                             {"$RP$", ")"}, {"$C$", ","},  {"..", "::"}};
    for (size_t i = 0; i < COUNT_OF(escapes); i++) {
        if (strncmp(at, escapes[i][0], strlen(escapes[i][0])) == 0) {
            buffer_text(text, escapes[i][1]);
            return strlen(escapes[i][0]);
        }
    }
    if (strncmp(at, "$u", 2) != 0)
        return 0;
    size_t digits = strspn(at + 2, "0123456789abcdef");
    unsigned long code = strtoul(at + 2, NULL, 16);
    bool is_control = code < ' ' || (code >= 0x7f && code < 0xa0);
    bool is_character = code < 0xd800 || (code >= 0xe000 && code <= 0x10ffff);
    if (at[2 + digits] != '$' || is_control || !is_character)
        return 0;
    add_utf8(text, code);
    return strlen("$u$") + digits;
}

/* At the first letter outside ASCII, libiberty leaves the rest of a legacy identifier escaped. */
static char *finish_rust_escapes(const char *name)
{
    buffer text = {0};
    bool is_escaped = false;
    for (const char *at = name; *at;) {
        is_escaped = (is_escaped || *at == '$') && *at != ':';
        size_t length = is_escaped ? add_rust_escape(&text, at) : 0;
        if (!length)
            vector_push(&text, *at);
        at += length ?: 1;
    }
    vector_push(&text, '\0');
    return (char *)text.items;
}

/* With a clone's suffix in the form that libiberty gives it. */
static char *demangle_with_llvm(const char *symbol)
{
    const char *suffix = strchrnul(symbol, '.');
    auto_free char *stem = string_format("%.*s", (int)(suffix - symbol), symbol);
    auto_free char *name = llvm_demangle(stem, NAME_LIMIT);
    return name && *suffix ? string_format("%s [clone %s]", name, suffix) : take(name);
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
    if (try_demangler(rust_demangle_callback, bare, DMGL_NO_OPTS, &text))
        return bare[1] == 'R' ? (char *)take(text.items)
                              : finish_rust_escapes((const char *)text.items);
    if (try_demangler(cplus_demangle_v3_callback, bare, cxx_options, &text))
        return (char *)take(text.items);
    /* glibc's vector functions, such as _ZGVbN2v_cos, are no reason to load the library. */
    bool is_cxx = strncmp(bare, "_Z", 2) == 0 && strncmp(bare, "_ZGV", 4) != 0;
    return (is_cxx ? demangle_with_llvm(bare) : NULL) ?: take(bare);
}
