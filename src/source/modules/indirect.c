#include "source/modules/indirect.h"

#include "isa/references.h"
#include "names/demangle.h"
#include "source/modules/selection.h"

static void add_those_it_refers_to(const struct module *module, uint64_t resolver,
                                   const char *symbol, implementation_list *found)
{
    uint32_t function = module_function_around(module, resolver);
    if (function == NO_INDEX)
        return;
    struct cursor code = image_at(&module->image, resolver);
    size_t size = MIN(module->plan.functions.items[function].size, cursor_left(&code));
    code.end = code.at + size;
    for (struct guessed_reference reference;
         references_next(&code, resolver + size, module->image.fixed_address, &reference);)
        if (!reference.is_call)
            vector_push(found, (struct implementation){reference.target, demangle(symbol)});
}

static int by_address(const void *left, const void *right)
{
    const struct implementation *a = left, *b = right;
    return COMPARE(a->address, b->address);
}

implementation_list indirect_implementations(const struct module *module, const struct names *names)
{
    size_t count;
    const struct name *all = names_all(names, &count);
    auto_vector VECTOR(struct name) resolvers = {0}, clones = {0};
    for (size_t i = 0; i < count; i++) {
        const char *suffix = strrchr(all[i].symbol, '.');
        if (suffix && strcmp(suffix, RESOLVER_SUFFIX) == 0)
            vector_push(&resolvers, all[i]);
        else if (suffix)
            vector_push(&clones, all[i]);
    }
    implementation_list found = {0};
    vector_each (resolver, &resolvers) {
        int length = (int)strcspn(resolver->symbol, ".");
        auto_free char *symbol = string_format("%.*s", length, resolver->symbol);
        add_those_it_refers_to(module, resolver->address, symbol, &found);
        /* A library's resolver may load their addresses from a table, but f.avx2 tells. */
        vector_each (clone, &clones)
            if (strncmp(clone->symbol, resolver->symbol, length + 1) == 0)
                vector_push(&found, (struct implementation){clone->address, demangle(symbol)});
    }
    vector_sort(&found, by_address);
    return found;
}
