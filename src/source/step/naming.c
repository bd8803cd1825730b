/* Describes the functions that stepped threads ran. Their blocks are only known at the end: any
 * later jump could have split one. */
#include "analysis/block_finder.h"
#include "names/demangle.h"
#include "names/names.h"
#include "source/modules/lister.h"
#include "source/modules/selection.h"
#include "source/step/code.h"

typedef VECTOR(uint64_t) number_list;

static int by_value(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void append_keys(number_list *keys, const struct map *map)
{
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].key_plus_one)
            vector_push(keys, map->entries[i].key_plus_one - 1);
}

/* Bytes that follow the last piece, in memory and in the code, join it. */
static void add_code(struct listing *listing, uint64_t address, const uint8_t *bytes, size_t size)
{
    struct code_piece *last = listing->code.count ? vector_last(&listing->code) : NULL;
    if (last && address <= last->address + last->size)
        last->size = MAX(last->size, address + size - last->address);
    else
        vector_push(&listing->code, (struct code_piece){address, bytes, size});
}

static void gather_planned(const struct step_function *function, struct listing *listing,
                           number_list *starts)
{
    const struct image *image = &function->home->module->image;
    size_t count;
    const struct plan_block *blocks =
        plan_blocks_of(&function->home->plan, function->index, &count);
    for (size_t i = 0; i < count; i++) {
        uint64_t address = image->code_span.start + blocks[i].address;
        vector_push(starts, address);
        add_code(listing, address, image_at(image, address).at, blocks[i].size);
    }
}

static void gather_loose(const struct step_function *function, struct listing *listing,
                         uint8_t *bytes)
{
    auto_vector number_list addresses = {0};
    append_keys(&addresses, &function->bytes);
    vector_sort(&addresses, by_value);
    for (size_t i = 0; i < addresses.count; i++) {
        bytes[i] = *map_find(&function->bytes, addresses.items[i]);
        add_code(listing, addresses.items[i], bytes + i, 1);
    }
}

static uint32_t describe_home(struct modules *modules, struct trace_writer *writer,
                              const struct step_module *home)
{
    struct module *module = home->module;
    if (module && module->is_described)
        return module->description.id;
    struct trace_module description = {.id = modules->described_count++,
                                       .path = module ? module->path : home->name,
                                       .build_id = module ? module->image.build_id : ""};
    trace_write_module(writer, &description);
    return description.id;
}

static void describe(struct lister *lister, const struct step_function *function,
                     struct trace_function description)
{
    struct names *names = lister->module && module_is_intact(lister->module)
                              ? module_names(lister->module, NULL)
                              : NULL;
    const char *symbol = names ? names_symbol(names, function->address) : NULL;
    auto_free char *name = symbol  ? demangle(symbol)
                           : names ? lister_import_name(lister, function->address)
                                   : NULL;
    description.name = name;
    if (!symbol || !names_source(names, function->address, &description.file, &description.line))
        description.file = "";
    trace_write_function(lister->writer, &description);
}

static void write_function(struct lister *lister, const struct step_function *function,
                           struct block_graph *graph, uint32_t module)
{
    struct listing listing = {0};
    auto_vector number_list starts = {0};
    auto_free uint8_t *bytes = allocate(function->bytes.count + 1, 1);
    bool is_loose = function->index == NO_INDEX;
    append_keys(&starts, &function->starts);
    if (is_loose)
        gather_loose(function, &listing, bytes);
    else
        gather_planned(function, &listing, &starts);
    blocks_find(&listing, starts.items, starts.count, graph);

    if (function->key >= STEP_FIRST_KEY)
        describe(lister, function,
                 (struct trace_function){
                     .id = graph->function,
                     .module = module,
                     .address = function->address,
                     .size = is_loose
                                 ? function->bytes.count
                                 : function->home->plan.functions.items[function->index].size});
    write_block_graph(lister->writer, graph);
    if (!is_loose)
        lister_write(lister, graph);
    for (size_t i = 0; is_loose && i < listing.code.count; i++) {
        const struct code_piece *piece = &listing.code.items[i];
        trace_write_attachment(
            lister->writer, &(struct trace_attachment){ATTACHMENT_CODE, graph->function,
                                                       piece->address, piece->bytes, piece->size});
    }
    listing_free(&listing);
}

void step_code_write(struct step_code *code, struct trace_writer *writer)
{
    vector_each (home, &code->homes) {
        struct lister lister = {.writer = writer, .module = (*home)->module};
        uint32_t module = NO_INDEX;
        vector_each (function, &code->functions) {
            const uint64_t *id = map_find(&code->modules->stepped_ids, (*function)->key);
            if (!id || (*function)->home != *home)
                continue;
            module = module == NO_INDEX ? describe_home(code->modules, writer, *home) : module;
            struct block_graph graph = {.function = *id, .method = code->method};
            write_function(&lister, *function, &graph, module);
            block_graph_free(&graph);
        }
        lister_free(&lister);
    }
}
