#include "patch/table.h"

void patch_table_add(struct patch_table *table, struct module_patch *patch)
{
    patch->number = table->modules.count;
    vector_push(&table->modules, patch);
}

void module_patch_set_muted(struct module_patch *patch, uint32_t function, bool is_muted)
{
    if (!patch->muted)
        patch->muted = allocate(patch->plan->functions.count, sizeof *patch->muted);
    patch->muted[function] = is_muted;
}

void built_stubs_free(struct built_stubs *built)
{
    if (built)
        stubs_free(&built->stubs);
    free(built);
}

void module_patch_free(struct module_patch *patch)
{
    built_stubs_free(patch->latest);
    free(patch->muted);
    free(patch->first_of_group);
    free(patch->next_of_group);
}

/* So that the cost of a change doesn't grow with the module. */
static void chain_groups(struct module_patch *patch)
{
    const struct plan *plan = patch->plan;
    patch->first_of_group = allocate(plan->totals.groups, sizeof *patch->first_of_group);
    patch->next_of_group = allocate_dense(plan->moves.count, sizeof *patch->next_of_group);
    for (size_t i = plan->moves.count; i--;) {
        uint32_t *first = &patch->first_of_group[plan->moves.items[i].group];
        patch->next_of_group[i] = *first;
        *first = i + 1;
    }
}

const struct move *module_patch_next(struct module_patch *patch, uint32_t group,
                                     const struct move *move)
{
    const struct move *moves = patch->plan->moves.items;
    if (!patch->first_of_group)
        chain_groups(patch);
    uint32_t next = move ? patch->next_of_group[move - moves] : patch->first_of_group[group];
    return next ? &moves[next - 1] : NULL;
}
