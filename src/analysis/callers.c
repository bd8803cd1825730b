#include "analysis/callers.h"

#include "base/keyed.h"

/* Kernel frames and inlined ones are no calls: their time is that of the function they are in. */
static const struct tree_node *call_around(const struct tree *tree, const struct tree_node *node)
{
    while (node->is_kernel || node->is_inlined)
        node = &tree->nodes.items[node->parent];
    return node;
}

edge_list callers_in_tree(const struct trace *trace, const struct tree *tree, const bool *wanted)
{
    KEYED(struct call_edge) edges = {0};
    auto_vector VECTOR(const struct tree_node *) path = {0};
    auto_free uint32_t *open = allocate(trace->names.count, sizeof *open);
    size_t depth = 0;
    for (uint32_t at = tree_next(tree, TREE_ROOT, &depth); at; at = tree_next(tree, at, &depth)) {
        const struct tree_node *node = &tree->nodes.items[at], *call = call_around(tree, node);
        while (path.count && path.count >= depth) {
            const struct tree_node *left = vector_pop(&path);
            open[left->function] -= !left->is_kernel && !left->is_inlined;
        }
        vector_push(&path, node);
        bool is_outermost = call == node && open[node->function]++ == 0;
        if (call->function == NO_FUNCTION || (wanted && !wanted[call->function]))
            continue;
        uint32_t caller = call_around(tree, &tree->nodes.items[call->parent])->function;
        struct call_edge *edge = keyed_item(&edges, (uint64_t)call->function << 32 | caller,
                                            (struct call_edge){call->function, .caller = caller});
        edge->calls += call == node ? node->calls : 0;
        edge->self_ns += node->self_ns;
        edge->total_ns += is_outermost ? node->total_ns : 0;
    }
    map_free(&edges.places);
    return (edge_list){edges.items, edges.count, edges.capacity};
}

struct error *callers_find(struct trace *trace, const struct selection *selection,
                           const bool *wanted, struct progress *progress, edge_list *edges)
{
    cleanup_with(tree_free) struct tree tree;
    struct error *error = tree_build(trace, selection, NULL, progress, &tree);
    if (error)
        return error;
    *edges = callers_in_tree(trace, &tree, wanted);
    for (uint32_t function = 0; function < trace->names.count; function++)
        if (wanted[function] && tree.untimed_calls[function])
            vector_push(edges, (struct call_edge){function, NO_FUNCTION,
                                                  .untimed_calls = tree.untimed_calls[function]});
    return NULL;
}
