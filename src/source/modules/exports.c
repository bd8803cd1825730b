#include "source/modules/exports.h"

#include <xxhash.h>

#include "isa/decode.h"
#include "names/linkage.h"

struct offer {
    struct linked_name name;
    bool is_imported;
};

static uint64_t key_of(const char *name)
{
    return XXH3_64bits(name, strlen(name)) >> 1;
}

void exports_add_imports(const struct image *image, struct map *imports)
{
    struct linkage *linkage = linkage_open(image->bytes, image->size);
    auto_vector linked_name_list names = {0};
    linkage_list(linkage, &names);
    vector_each (name, &names)
        if (name->kind == LINK_IMPORT)
            map_insert(imports, key_of(name->symbol));
    linkage_close(linkage);
}

static int best_first(const void *left, const void *right)
{
    const struct offer *first = left, *second = right;
    const struct linked_name *a = &first->name, *b = &second->name;
    return COMPARE(second->is_imported, first->is_imported) ?: COMPARE(a->is_old, b->is_old) ?: COMPARE(strspn(a->symbol, "_"), strspn(b->symbol, "_")) ?: COMPARE(a->is_weak, b->is_weak) ?: COMPARE(strlen(a->symbol), strlen(b->symbol)) ?: strcmp(a->symbol, b->symbol);
}

/* A resolver returns one of the functions whose address it takes. */
static void take_implementations(const struct image *image, const struct linked_name *resolver,
                                 export_taker *take_export, void *context)
{
    struct cursor code = image_at(image, resolver->address);
    uint64_t size = MIN(resolver->size, cursor_left(&code));
    struct insn insn;
    for (uint64_t at = 0;
         at < size && insn_decode(code.at + at, size - at, resolver->address + at, &insn);
         at += insn.length)
        if (insn.relative_at && !insn.accesses_target)
            take_export(context, insn.target, resolver->symbol);
}

void exports_each(const struct image *image, const struct map *imports, export_taker *take_export,
                  void *context)
{
    struct linkage *linkage = linkage_open(image->bytes, image->size);
    auto_vector linked_name_list names = {0};
    linkage_list(linkage, &names);
    auto_vector VECTOR(struct offer) offers = {0};
    vector_each (name, &names)
        if (name->kind != LINK_IMPORT)
            vector_push(&offers, (struct offer){*name, map_find(imports, key_of(name->symbol))});
    vector_sort(&offers, best_first);
    vector_each (offer, &offers) {
        if (offer->name.kind == LINK_RESOLVER)
            take_implementations(image, &offer->name, take_export, context);
        else
            take_export(context, offer->name.address, offer->name.symbol);
    }
    linkage_close(linkage);
}
