#include "source/modules/hints.h"

#include "isa/references.h"
#include "names/demangle.h"

/* Thousands of functions may need one, while the user waits. */
#define MOST_CODE_BYTES 2048
#define MOST_STRINGS 2
#define MOST_IMPORTS 3
#define MOST_OTHER_NAMES 3

/* They say nothing of what a function does. */
static const char *const dull_imports[] = {"__stack_chk_fail", "_Unwind_Resume", "__errno_location",
                                           "__tls_get_addr"};

static bool starts_function(const struct module *module, uint64_t address)
{
    uint64_t offset = address - module->image.code_span.start;
    size_t index = vector_lower_bound(&module->plan.functions, address, offset);
    return index < module->plan.functions.count &&
           module->plan.functions.items[index].address == offset;
}

static const char *import_at(struct hinter *hinter, uint64_t address)
{
    const struct module *module = hinter->lister.module;
    if (!range_contains(module->image.code_span, address))
        return NULL;
    const uint64_t *known = map_find(&hinter->imports, address);
    if (known)
        return (const char *)*known;
    char *name =
        starts_function(module, address) ? NULL : lister_import_name(&hinter->lister, address);
    if (name)
        name[strcspn(name, "@(")] = 0;
    for (size_t i = 0; name && i < COUNT_OF(dull_imports); i++)
        if (strcmp(name, dull_imports[i]) == 0)
            free(take(name));
    *map_insert(&hinter->imports, address) = (uint64_t)name;
    return name;
}

static char *string_at(const struct image *image, uint64_t address)
{
    return range_contains(image->span, address) && image_at(image, address).at
               ? lister_quoted_string(image, address)
               : NULL;
}

static bool add_once(buffer *list, const char *text)
{
    if (!text || (list->count && memmem(list->items, list->count, text, strlen(text))))
        return false;
    if (list->count)
        buffer_bytes(list, ", ", strlen(", "));
    buffer_bytes(list, text, strlen(text));
    return true;
}

static void attach(struct trace_writer *writer, uint32_t function, const char *hint)
{
    trace_write_attachment(writer, &(struct trace_attachment){ATTACHMENT_HINT, function, 0,
                                                              (const uint8_t *)hint, strlen(hint)});
}

void hint_write(struct hinter *hinter, struct trace_writer *writer,
                const struct trace_function *function)
{
    const struct image *image = &hinter->lister.module->image;
    struct cursor code = image_at(image, function->address);
    size_t size = MIN(MIN(function->size, MOST_CODE_BYTES), cursor_left(&code));
    code.end = code.at + size;
    auto_vector buffer strings = {0}, imports = {0};
    unsigned string_count = 0, import_count = 0;
    for (struct guessed_reference found;
         references_next(&code, function->address + size, image->fixed_address, &found);) {
        auto_free char *text =
            !found.is_call && string_count < MOST_STRINGS ? string_at(image, found.target) : NULL;
        string_count += add_once(&strings, text);
        if (found.is_call && import_count < MOST_IMPORTS)
            import_count += add_once(&imports, import_at(hinter, found.target));
    }
    auto_free char *hint =
        string_format("%s%.*s%s%s%.*s", string_count ? "uses " : "", (int)strings.count,
                      string_count ? (char *)strings.items : "",
                      string_count && import_count ? "; " : "", import_count ? "calls " : "",
                      (int)imports.count, import_count ? (char *)imports.items : "");
    if (*hint)
        attach(writer, function->id, hint);
}

/* Such as `__libc_read` or `read.localalias` beside `read`. */
static bool is_internal_alias(const char *symbol, const char *shown)
{
    return (*symbol == '_' && strstr(symbol, shown + strspn(shown, "_"))) ||
           strstr(symbol, ".localalias") || strstr(symbol, RESOLVER_SUFFIX);
}

void hint_write_other_names(const struct names *names, struct trace_writer *writer,
                            const struct trace_function *function)
{
    size_t count, others = 0;
    const struct name *all = names_at(names, function->address, &count);
    if (count < 2)
        return;
    auto_free char *shown = demangle(all[0].symbol);
    auto_free char *previous = NULL;
    auto_vector buffer hint = {0};
    for (size_t i = 1; i < count; i++) {
        if (is_internal_alias(all[i].symbol, all[0].symbol))
            continue;
        /* The variants of a constructor have one name. */
        auto_free char *name = demangle(all[i].symbol);
        if (strcmp(name, shown) == 0 || (previous && strcmp(name, previous) == 0))
            continue;
        if (others++ < MOST_OTHER_NAMES)
            buffer_format(&hint, "%s%s", previous ? ", " : "shares its code and calls with ", name);
        free(previous);
        previous = take(name);
    }
    if (others > MOST_OTHER_NAMES)
        buffer_format(&hint, " and %zu more", others - MOST_OTHER_NAMES);
    vector_push(&hint, '\0');
    if (others)
        attach(writer, function->id, (const char *)hint.items);
}

void hinter_free(struct hinter *hinter)
{
    for (size_t i = 0; i < hinter->imports.capacity; i++)
        free((char *)hinter->imports.entries[i].value);
    map_free(&hinter->imports);
    lister_free(&hinter->lister);
}
