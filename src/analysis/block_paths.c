#include "analysis/block_paths.h"

/* A function can have exponentially many paths. Past this, new ones are counted in pieces. */
#define MOST_NODES (1U << 20)

static uint32_t add_node(struct path_counter *counter, uint32_t parent, uint32_t block)
{
    vector_push(&counter->nodes,
                (struct path_node){block, parent, {{.block = NO_BLOCK}, {.block = NO_BLOCK}}});
    return counter->nodes.count - 1;
}

struct path_counter path_counter_for(const struct block_graph *graph)
{
    struct path_counter counter = {.graph = graph,
                                   .heads = allocate(graph->blocks.count + 1, sizeof(bool))};
    add_node(&counter, PATH_START, NO_BLOCK);
    return counter;
}

void path_counter_free(struct path_counter *counter)
{
    vector_free(&counter->nodes);
    keyed_free(&counter->links);
    free(counter->heads);
}

static bool is_on_path(const struct path_counter *counter, uint32_t node, uint32_t block)
{
    while (node != PATH_START && counter->nodes.items[node].block != block)
        node = counter->nodes.items[node].parent;
    return node != PATH_START;
}

/* A new one leads to no node yet. */
static uint32_t link_of(struct path_counter *counter, uint32_t node, uint32_t block)
{
    const struct path_link *link = keyed_item(&counter->links, (uint64_t)node << 32 | block,
                                              (struct path_link){node, PATH_START, block, 0});
    return link - counter->links.items;
}

static uint32_t first_node(struct path_counter *counter, uint32_t block)
{
    uint32_t link = link_of(counter, PATH_START, block);
    if (!counter->links.items[link].to)
        counter->links.items[link].to = add_node(counter, PATH_START, block);
    return counter->links.items[link].to;
}

static struct path_way find_way(struct path_counter *counter, uint32_t node, uint32_t block)
{
    uint32_t link = link_of(counter, node, block), to = counter->links.items[link].to;
    if (!to) {
        counter->heads[block] |= is_on_path(counter, node, block);
        to = counter->heads[block] || counter->nodes.count >= MOST_NODES
                 ? first_node(counter, block)
                 : add_node(counter, node, block);
        counter->links.items[link].to = to;
    }
    struct path_way *recent = counter->nodes.items[node].recent;
    recent[1] = recent[0];
    return recent[0] = (struct path_way){block, to, link};
}

uint32_t path_counter_add(struct path_counter *counter, uint32_t node, const uint32_t *blocks,
                          size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct path_way *recent = counter->nodes.items[node].recent;
        struct path_way way = recent[0].block == blocks[i]   ? recent[0]
                              : recent[1].block == blocks[i] ? recent[1]
                                                             : find_way(counter, node, blocks[i]);
        counter->links.items[way.link].count++;
        node = way.to;
    }
    return node;
}

void path_counter_sum(const struct path_counter *counter, uint64_t *runs, edge_counts *edges)
{
    vector_each (link, &counter->links) {
        if (!link->count)
            continue;
        runs[link->block] += link->count;
        if (link->from != PATH_START)
            vector_push(edges, (struct block_count){counter->nodes.items[link->from].block,
                                                    link->block, link->count});
    }
}

static void reverse(struct block_path *path)
{
    uint32_t *blocks = path->blocks.items;
    for (size_t low = 0, high = path->blocks.count; low + 1 < high; low++) {
        uint32_t swapped = blocks[--high];
        blocks[high] = blocks[low];
        blocks[low] = swapped;
    }
}

/* A node that was made before a block on its path was known as a head holds several paths. So the
 * tree is made again with all heads known, and each path is then one node. */
void path_counter_paths(const struct path_counter *counter, path_list *paths)
{
    struct path_counter whole = path_counter_for(counter->graph);
    auto_free uint32_t *twins = allocate(counter->nodes.count, sizeof *twins);
    auto_free uint64_t *endings = allocate(counter->nodes.count, sizeof *endings);
    for (size_t i = 1; i < counter->nodes.count; i++) {
        const struct path_node *node = &counter->nodes.items[i];
        uint32_t parent = counter->heads[node->block] ? PATH_START : twins[node->parent];
        twins[i] = find_way(&whole, parent, node->block).to;
    }
    /* The paths that end at a node are those that come to it, less those that go on. */
    vector_each (link, &counter->links) {
        endings[twins[link->to]] += link->count;
        endings[whole.nodes.items[twins[link->to]].parent] -= link->count;
    }
    for (uint32_t i = 1; i < whole.nodes.count; i++) {
        struct block_path path = {.count = endings[i]};
        for (uint32_t at = i; path.count && at != PATH_START; at = whole.nodes.items[at].parent)
            vector_push(&path.blocks, whole.nodes.items[at].block);
        reverse(&path);
        if (path.count)
            vector_push(paths, path);
    }
    path_counter_free(&whole);
}

/* The heaviest edge that leaves `block`, or that leaves any for NO_BLOCK; NULL if none is left. */
static struct block_count *heaviest_from(const edge_counts *edges, uint32_t block)
{
    struct block_count *best = NULL;
    for (size_t i = block == NO_BLOCK ? 0 : vector_lower_bound(edges, from, block);
         i < edges->count && (block == NO_BLOCK || edges->items[i].from == block); i++)
        if (edges->items[i].count > (best ? best->count : 0))
            best = &edges->items[i];
    return best;
}

void paths_infer(const struct block_graph *graph, const edge_counts *edges, size_t most,
                 path_list *paths)
{
    auto_vector edge_counts left = {0};
    auto_vector VECTOR(struct block_count *) taken = {0};
    auto_free size_t *on_path = allocate(graph->blocks.count + 1, sizeof *on_path);
    vector_append(&left, edges->items, edges->count);
    struct block_count *edge;
    for (size_t number = 1; number <= most && (edge = heaviest_from(&left, NO_BLOCK)); number++) {
        struct block_path path = {.count = edge->count};
        for (uint32_t at = edge->from; on_path[at] != number; at = edge->to) {
            on_path[at] = number;
            vector_push(&path.blocks, at);
            if (!(edge = heaviest_from(&left, at)))
                break;
            path.count = MIN(path.count, edge->count);
            vector_push(&taken, edge);
        }
        while (taken.count)
            vector_pop(&taken)->count -= path.count;
        vector_push(paths, path);
    }
}

void paths_free(path_list *paths)
{
    vector_each (path, paths)
        vector_free(&path->blocks);
    vector_free(paths);
}
