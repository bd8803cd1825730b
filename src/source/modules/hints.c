#include "source/modules/hints.h"

#include "isa/references.h"

/* Thousands of functions may need one, while the user waits. */
#define MOST_CODE_BYTES 2048
#define MOST_STRINGS 2
#define MOST_IMPORTS 3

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
        trace_write_attachment(writer,
                               &(struct trace_attachment){ATTACHMENT_HINT, function->id, 0,
                                                          (const uint8_t *)hint, strlen(hint)});
}

void hinter_free(struct hinter *hinter)
{
    for (size_t i = 0; i < hinter->imports.capacity; i++)
        free((char *)hinter->imports.entries[i].value);
    map_free(&hinter->imports);
    lister_free(&hinter->lister);
}
