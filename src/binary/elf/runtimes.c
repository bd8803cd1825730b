/* Recognises the runtimes whose code must stay as it is, though their files don't say so. */
#include "binary/elf/tables.h"

/* V8's builtins take over a megabyte; assembly that merely lacks unwind entries takes far less. */
#define V8_BUILTINS_LEAST_BYTES (256 << 10)
/* Go's linker puts its build information this near the start of the data. */
#define GO_BUILD_INFO_WITHIN (64 << 10)

bool runtimes_include_go(const struct image *image)
{
    static const char magic[] = "\xff Go buildinf:";
    Elf64_Shdr section;
    if (elf_section_at(image, 0, &section))
        return elf_section_named(image, ".go.buildinfo", &section) ||
               elf_section_named(image, ".gopclntab", &section);
    vector_each (segment, &image->segments)
        if (segment->writable && segment->file_size &&
            memmem(image->bytes + segment->file_offset,
                   MIN(segment->file_size, GO_BUILD_INFO_WITHIN), magic, strlen(magic)))
            return true;
    return false;
}

/* The name of the option by which V8 copies its builtins. Stripping leaves it in. */
static bool embeds_v8(const struct image *image)
{
    static const char option[] = "short_builtin_calls";
    return memmem(image->bytes, image->size, option, sizeof option);
}

/* V8 copies or remaps its builtins to lie near the code that it compiles, where a jump of ours
 * would lead nowhere. They are one block with no unwind entry, and have symbols only until
 * stripped. */
void runtimes_find_foreign(const struct image *image, struct landmarks *landmarks)
{
    auto_vector VECTOR(struct range) blocks = {0};
    size_t next = 0;
    vector_each (code, &landmarks->code) {
        for (uint64_t at = code->start; at < code->end;) {
            struct range covered = {code->end, code->end};
            if (next < landmarks->unwinds.count &&
                landmarks->unwinds.items[next].start < code->end) {
                const struct unwind_entry *entry = &landmarks->unwinds.items[next++];
                covered = (struct range){entry->start, entry->end};
            }
            if (covered.start >= at + V8_BUILTINS_LEAST_BYTES)
                vector_push(&blocks, (struct range){at, covered.start});
            at = MAX(at, covered.end);
        }
    }
    if (blocks.count && embeds_v8(image))
        vector_append(&landmarks->foreign, blocks.items, blocks.count);
}
