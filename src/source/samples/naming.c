#include "source/samples/naming.h"

#include <xxhash.h>

#include "names/demangle.h"
#include "names/names.h"
#include "source/modules/lister.h"
#include "source/modules/selection.h"
#include "sys/clock.h"
#include "trace/inlined.h"

/* The trace tells more of a function that was in this much of the samples. */
#define HOT_ONE_IN 100
/* The user waits for that, so it gets only so much CPU time, and a part of the program's. DWARF is
 * unpacked in one step, at about this speed, so a short run must not begin with much of it. */
#define LEAST_WORK_NS 30000000
#define LEAST_UNPACKING_NS 2000000
#define WORK_ONE_IN 50
#define UNPACKING_NS_PER_BYTE 40

struct hot_function {
    struct sampled_file *file;
    const struct sampled_function *function;
};

typedef VECTOR(struct hot_function) hot_list;

static int hotter_first(const void *left, const void *right)
{
    const struct hot_function *a = left, *b = right;
    return COMPARE(b->function->self_ns, a->function->self_ns);
}

static void name_function(struct trace_writer *writer, const struct sampled_file *file,
                          const struct sampled_function *function)
{
    const char *symbol = names_symbol(module_names(file->module, NULL), function->code.start);
    auto_free char *name = symbol ? demangle(symbol) : NULL;
    if (name)
        sampled_function_write(writer, file, function, name);
}

/* All copies of it in a file are one function. */
static uint32_t id_of_inlined(struct sampled_file *file, const struct inlined_range *range)
{
    struct trace_writer *writer = file->lister.writer;
    uint64_t key = XXH3_64bits_withSeed(range->symbol, strlen(range->symbol), range->line) >> 1;
    uint64_t *id = map_insert(&file->inlined_ids, key);
    if (*id)
        return *id;
    auto_free char *name = demangle(range->symbol);
    *id = trace_writer_functions(writer);
    trace_write_function(writer,
                         &(struct trace_function){.id = *id,
                                                  .module = file->module->description.id,
                                                  .flags = FUNCTION_UNCOUNTED | FUNCTION_INLINED,
                                                  .name = name,
                                                  .file = range->file ? range->file : "",
                                                  .line = range->line});
    return *id;
}

static void write_inlined(struct sampled_file *file, const struct sampled_function *function)
{
    struct names *names = module_names(file->module, NULL);
    auto_vector inlined_list ranges = {0};
    auto_vector VECTOR(uint32_t) ids = {0};
    auto_vector buffer bytes = {0};
    if (names_have_cheap_sources(names, file->lister.most_unpacked))
        names_inlined(names, function->code.start, &ranges);
    for (size_t i = 0; ranges.count && i < file->sites.count; i++) {
        const struct code_site *site = &file->sites.items[i];
        if (site->is_ours || &file->functions.items[site->function] != function)
            continue;
        ids.count = 0;
        vector_each (range, &ranges)
            if (site->address >= range->start && site->address < range->end)
                vector_push(&ids, id_of_inlined(file, range));
        if (ids.count)
            inlined_add_place(&bytes, site->address - function->code.start, ids.items, ids.count);
    }
    if (bytes.count)
        trace_write_attachment(file->lister.writer,
                               &(struct trace_attachment){ATTACHMENT_INLINED, function->id, 0,
                                                          bytes.items, bytes.count});
}

void sampled_code_finish(struct sampled_code *code, struct trace_writer *writer)
{
    uint64_t all_ns = 0;
    vector_each (file, &code->files)
        vector_each (function, &(*file)->functions)
            all_ns += function->self_ns;
    uint64_t work_ns = LEAST_WORK_NS + all_ns / WORK_ONE_IN;
    auto_vector hot_list hot = {0};
    vector_each (item, &code->files) {
        struct sampled_file *file = *item;
        if (!file->module->image.bytes || !module_is_intact(file->module))
            continue;
        file->lister.writer = writer;
        file->lister.most_unpacked =
            (LEAST_UNPACKING_NS + all_ns / WORK_ONE_IN) / UNPACKING_NS_PER_BYTE;
        vector_each (function, &file->functions) {
            if (!function->is_named)
                name_function(writer, file, function);
            if (function->total_ns > all_ns / HOT_ONE_IN)
                vector_push(&hot, (struct hot_function){file, function});
        }
    }
    /* Those have written the code that the user asked for. */
    bool lists = !code->modules->stepped_ids.count && !filter_has_blocks(code->modules->filter);
    uint64_t end_ns = own_cpu_ns() + work_ns;
    vector_sort(&hot, hotter_first);
    for (size_t i = 0; i < hot.count && own_cpu_ns() < end_ns; i++) {
        const struct sampled_function *function = hot.items[i].function;
        write_inlined(hot.items[i].file, function);
        if (lists && function->self_ns > all_ns / HOT_ONE_IN)
            lister_write_function(&hot.items[i].file->lister, function->id, function->code);
    }
}
