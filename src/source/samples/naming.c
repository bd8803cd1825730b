#include "source/samples/naming.h"

#include "names/demangle.h"
#include "names/names.h"
#include "source/modules/lister.h"
#include "source/modules/selection.h"

/* The trace has the code of a function that took this much of the time. */
#define LISTED_ONE_IN 100
/* Compressed DWARF that we unpack for lines: what takes 5 ms, and 1% of the sampled time. */
#define LEAST_UNPACKED_BYTES (256 << 10)
#define NS_FOR_UNPACKED_BYTE 2000

static void name_function(struct trace_writer *writer, const struct sampled_file *file,
                          const struct sampled_function *function)
{
    const char *symbol = names_symbol(module_names(file->module, NULL), function->code.start);
    auto_free char *name = symbol ? demangle(symbol) : NULL;
    if (name)
        sampled_function_write(writer, file, function, name);
}

static void list_function(struct lister *lister, const struct sampled_function *function)
{
    size_t blocks = 0;
    if (function->index != NO_INDEX && lister->module->plan.blocks.count)
        plan_blocks_of(&lister->module->plan, function->index, &blocks);
    if (!blocks)
        lister_write_function(lister, function->id, function->code);
}

void sampled_code_finish(struct sampled_code *code, struct trace_writer *writer)
{
    uint64_t all_ns = 0;
    vector_each (file, &code->files)
        vector_each (function, &(*file)->functions)
            all_ns += function->self_ns;
    vector_each (item, &code->files) {
        struct sampled_file *file = *item;
        struct module *module = file->module;
        if (!file->functions.count || !module->image.bytes || !module_is_intact(module))
            continue;
        struct lister lister = {.writer = writer,
                                .module = module,
                                .linkage = take(file->linkage),
                                .most_unpacked =
                                    LEAST_UNPACKED_BYTES + all_ns / NS_FOR_UNPACKED_BYTE};
        vector_each (function, &file->functions) {
            if (function->index == NO_INDEX && !function->is_named)
                name_function(writer, file, function);
            /* Stepping gives the code of all that it ran. */
            if (function->self_ns > all_ns / LISTED_ONE_IN && !code->modules->stepped_ids.count)
                list_function(&lister, function);
        }
        lister_free(&lister);
    }
}
