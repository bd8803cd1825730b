#include "source/modules/blocks.h"

#include <inttypes.h>

#include "agent/blocks.h"
#include "names/demangle.h"
#include "names/names.h"
#include "patch/plan_cache.h"
#include "source/modules/lister.h"
#include "source/modules/naming.h"
#include "source/modules/selection.h"

#define MOST_NAMED_REFUSALS 5

void blocks_select(struct module *module, struct filter *filter, struct plan_options options)
{
    size_t count = module->plan.functions.count;
    if (!filter_has_blocks(filter) || !count)
        return;
    auto_free bool *wanted = allocate(count, sizeof *wanted);
    module_match(module, filter, options.progress, filter_wants_blocks, wanted);
    for (uint32_t i = 0; i < count; i++) {
        wanted[i] &= !range_contains(module->own_code, module_address_of(module, i));
        module->selected[i] |= wanted[i];
    }
    if (!memchr(wanted, true, count))
        return;
    options.wants_blocks = wanted;
    options.wants_blocks_count = count;
    plan_free(&module->plan);
    plan_cache_get(&module->image, &options, &module->plan);
}

struct error *blocks_number(struct modules *modules, struct module *module)
{
    const struct plan *plan = &module->plan;
    if (plan->blocks.count >= SITE_MOST_NUMBERS - 1 - modules->block_count)
        return error_new("the trace has reached its limit of %u blocks", SITE_MOST_NUMBERS);
    module->first_block = modules->block_count;
    modules->block_count += plan->blocks.count;
    return NULL;
}

void block_graph_from_plan(const struct plan *plan, const struct image *image, uint32_t function,
                           struct block_graph *graph)
{
    size_t count;
    const struct plan_block *blocks = plan_blocks_of(plan, function, &count);
    uint32_t first = count ? blocks - plan->blocks.items : 0;
    auto_vector VECTOR(uint32_t) cases = {0};
    size_t jumps = 0;
    for (uint32_t i = 0; i < count; i++) {
        jumps += blocks[i].last_kind == INSN_JUMP_INDIRECT;
        if (blocks[i].flags & BLOCK_IS_CASE)
            vector_push(&cases, i);
    }
    for (const struct plan_block *block = blocks; count--; block++) {
        struct basic_block made = {image->code_span.start + block->address, block->size,
                                   CHOICE_LISTED, graph->successors.count, 0};
        if (insn_falls_through(block->last_kind))
            vector_push(&graph->successors,
                        block->next == NO_INDEX ? NO_BLOCK : block->next - first);
        if (insn_has_target(block->last_kind) && block->last_kind != INSN_CALL)
            vector_push(&graph->successors,
                        block->target == NO_INDEX ? NO_BLOCK : block->target - first);
        if (block->last_kind == INSN_JUMP_INDIRECT)
            made.choice = CHOICE_ANY;
        /* Of several jumps, we don't know which has which cases. */
        if (block->last_kind == INSN_JUMP_INDIRECT && jumps == 1)
            vector_append(&graph->successors, cases.items, cases.count);
        made.successor_count = graph->successors.count - made.first_successor;
        vector_push(&graph->blocks, made);
    }
}

static void write_code(struct trace_writer *writer, struct module *module)
{
    struct lister lister = {.writer = writer, .module = module};
    vector_each (seen, &module->seen) {
        struct block_graph graph = {.function = seen->id};
        block_graph_from_plan(&module->plan, &module->image, seen->index, &graph);
        if (graph.blocks.count)
            lister_write(&lister, &graph);
        block_graph_free(&graph);
    }
    lister_free(&lister);
}

static void note_refusal(struct modules *modules, struct module *module, uint32_t index)
{
    const struct plan_function *function = &module->plan.functions.items[index];
    uint64_t address = module_address_of(module, index);
    const char *symbol = names_symbol(module_names(module, modules->progress), address);
    auto_free char *name =
        symbol ? demangle(symbol) : string_format("%s+0x%" PRIx64, basename(module->path), address);
    if (function->block_refusal == REFUSAL_NOT_TRACED)
        notes_add_untraced(modules->notes, error_new("%s", reason_text(function->reason)), "%s",
                           name);
    else
        notes_add(modules->notes, "%s has calls but no blocks: %s", name,
                  refusal_text(function->block_refusal));
}

/* Of those that can't be patched at all, we can't tell whether they ran. */
static void note_refusals(struct modules *modules, struct module *module, size_t *count)
{
    auto_free bool *ran = allocate(module->plan.functions.count, sizeof *ran);
    vector_each (seen, &module->seen)
        ran[seen->index] = true;
    for (uint32_t i = 0; i < module->plan.functions.count; i++) {
        enum block_refusal refusal = module->plan.functions.items[i].block_refusal;
        if (refusal && (ran[i] || refusal == REFUSAL_NOT_TRACED) && ++*count <= MOST_NAMED_REFUSALS)
            note_refusal(modules, module, i);
    }
}

void blocks_finish(struct modules *modules, struct trace_writer *writer)
{
    size_t refusals = 0;
    if (!filter_has_blocks(modules->filter))
        return;
    vector_each (module, &modules->all) {
        if (!(*module)->is_installed || !module_is_intact(*module))
            continue;
        if ((*module)->plan.blocks.count)
            write_code(writer, *module);
        note_refusals(modules, *module, &refusals);
    }
    if (refusals > MOST_NAMED_REFUSALS)
        notes_add(modules->notes, "%zu more have no blocks; `fluoro list --blocks BINARY` says why",
                  refusals - MOST_NAMED_REFUSALS);
    modules_write_news(modules, writer);
}
