#include "analysis/block_finder.h"

enum {
    IS_INSTRUCTION = 1,
    IS_LEADER = 2,
    IS_COVERED = 4,
};

struct finder {
    const struct listing *listing;
    uint8_t **marks; /* for each byte of each piece */
    VECTOR(uint64_t) waiting;
    VECTOR(uint64_t) targets; /* the graph's successors, as addresses */
};

/* For an address in the code. */
static uint8_t *mark_at(const struct finder *finder, uint64_t address)
{
    const struct listing *listing = finder->listing;
    size_t piece = vector_lower_bound(&listing->code, address, address + 1) - 1;
    return &finder->marks[piece][address - listing->code.items[piece].address];
}

static bool decode_at(const struct finder *finder, uint64_t address, struct insn *insn)
{
    struct cursor code = listing_code_at(finder->listing, address);
    return cursor_left(&code) && insn_decode(code.at, cursor_left(&code), address, insn);
}

static bool jumps_directly(const struct insn *insn)
{
    return insn_has_target(insn->kind) && insn->kind != INSN_CALL;
}

/* Marks one straight run. Where it meets an instruction that is known, a block starts. */
static void follow(struct finder *finder, uint64_t at)
{
    struct insn insn;
    for (bool leads = true; decode_at(finder, at, &insn); at += insn.length) {
        uint8_t *mark = mark_at(finder, at);
        bool is_known = *mark & IS_INSTRUCTION;
        *mark |= IS_INSTRUCTION | (leads || is_known ? IS_LEADER : 0);
        if (is_known)
            return;
        for (size_t i = 0; i < insn.length; i++)
            mark[i] |= IS_COVERED;
        if (jumps_directly(&insn))
            vector_push(&finder->waiting, insn.target);
        if (!insn_falls_through(insn.kind))
            return;
        leads = insn_ends_block(insn.kind);
    }
}

static void follow_waiting(struct finder *finder)
{
    while (finder->waiting.count)
        follow(finder, vector_pop(&finder->waiting));
}

/* Finds what only tables and exceptions lead to. */
static void sweep(struct finder *finder, const struct code_piece *piece, const uint8_t *marks)
{
    for (size_t at = 0; at < piece->size;) {
        struct insn insn;
        if (marks[at] || !decode_at(finder, piece->address + at, &insn)) {
            at++;
        } else if (insn.kind == INSN_NOP || insn.kind == INSN_BREAKPOINT) {
            at += insn.length;
        } else {
            vector_push(&finder->waiting, piece->address + at);
            follow_waiting(finder);
        }
    }
}

static void add_block(struct finder *finder, uint64_t address, struct block_graph *graph)
{
    struct insn last = {0}, insn;
    uint64_t end = address;
    while (decode_at(finder, end, &insn) &&
           (end == address || !(insn_ends_block(last.kind) || *mark_at(finder, end) & IS_LEADER))) {
        last = insn;
        end += insn.length;
    }
    size_t first = finder->targets.count;
    if (insn_falls_through(last.kind))
        vector_push(&finder->targets, end);
    if (jumps_directly(&last))
        vector_push(&finder->targets, last.target);
    enum block_choice choice = last.kind == INSN_JUMP_INDIRECT ? CHOICE_ANY : CHOICE_LISTED;
    vector_push(&graph->blocks, (struct basic_block){address, end - address, choice, first,
                                                     finder->targets.count - first});
}

void blocks_find(const struct listing *listing, const uint64_t *starts, size_t start_count,
                 struct block_graph *graph)
{
    auto_free uint8_t **marks = allocate(listing->code.count, sizeof *marks);
    struct finder finder = {.listing = listing, .marks = marks};
    for (size_t i = 0; i < listing->code.count; i++)
        marks[i] = allocate(listing->code.items[i].size, 1);
    vector_append(&finder.waiting, starts, start_count);
    follow_waiting(&finder);
    for (size_t i = 0; i < listing->code.count; i++)
        sweep(&finder, &listing->code.items[i], marks[i]);

    for (size_t i = 0; i < listing->code.count; i++)
        for (size_t at = 0; at < listing->code.items[i].size; at++)
            if (marks[i][at] & IS_LEADER)
                add_block(&finder, listing->code.items[i].address + at, graph);
    vector_each (target, &finder.targets) {
        uint32_t block = block_graph_find(graph, *target);
        bool is_inside = block != NO_BLOCK && graph->blocks.items[block].address == *target;
        vector_push(&graph->successors, is_inside ? block : NO_BLOCK);
    }
    for (size_t i = 0; i < listing->code.count; i++)
        free(marks[i]);
    vector_free(&finder.waiting);
    vector_free(&finder.targets);
}
