#include "analysis/code_rows.h"

enum {
    LONG_RUN = 12, /* no shorter one is folded */
    USUAL_TARGETS = 8,
    SCREEN_ROWS = 40,
};

static bool is_dull(const struct annotation *annotation, uint32_t index)
{
    const struct annotated_block *block = &annotation->blocks.items[index];
    for (size_t i = 0; annotation->is_sampled && i < block->count; i++)
        if (insn_time_ns(&annotation->insns.items[block->first + i]))
            return false;
    return annotation->is_sampled || block_never_ran(annotation, index);
}

static int more_taken_first(const void *left, const void *right)
{
    const struct block_count *a = left, *b = right;
    return COMPARE(b->count, a->count) ?: COMPARE(a->to, b->to);
}

static void add_targets(struct code_rows *code, uint32_t block)
{
    size_t count;
    const struct block_count *all = block_profile_edges(&code->annotation->profile, block, &count);
    auto_vector edge_counts edges = {0};
    vector_append(&edges, all, count);
    vector_sort(&edges, more_taken_first);
    uint64_t rest = annotation_taken(code->annotation, block, NO_BLOCK);
    for (size_t i = 0; i < count && edges.items[i].count; i++) {
        if (i < USUAL_TARGETS || code->shows_all)
            vector_push(&code->rows, (struct code_row){ROW_TARGET, block, edges.items[i].to,
                                                       edges.items[i].count});
        else
            rest += edges.items[i].count;
    }
    if (rest && vector_last(&code->rows)->kind == ROW_TARGET)
        vector_push(&code->rows, (struct code_row){ROW_TARGET, block, NO_BLOCK, rest});
}

static bool was_shown(const struct code_rows *code, size_t first_row,
                      const struct source_line *line)
{
    const struct annotation *annotation = code->annotation;
    for (size_t i = code->rows.count; i-- > first_row && code->rows.count - i <= SCREEN_ROWS;) {
        const struct code_row *row = &code->rows.items[i];
        const struct source_line *other =
            row->kind == ROW_SOURCE
                ? listing_line_at(&annotation->listing, annotation->insns.items[row->item].address)
                : NULL;
        if (other && other->number == line->number && strcmp(other->file, line->file) == 0)
            return true;
    }
    return false;
}

static void add_block(struct code_rows *code, uint32_t index, const struct source_line **shown)
{
    const struct annotation *annotation = code->annotation;
    const struct annotated_block *block = &annotation->blocks.items[index];
    size_t first_row = code->rows.count;
    for (size_t i = block->first; i < block->first + block->count; i++) {
        const struct annotated_insn *insn = &annotation->insns.items[i];
        const struct source_line *line = listing_line_at(&annotation->listing, insn->address);
        /* Optimised code flits between lines. Once a block has shown a line's text, its number
         * is enough. */
        bool is_new = line && line != *shown;
        bool has_row = is_new && *line->text && !was_shown(code, first_row, line);
        if (has_row)
            vector_push(&code->rows, (struct code_row){ROW_SOURCE, index, i, 0});
        *shown = line;
        vector_push(&code->rows, (struct code_row){ROW_INSN, index, i, is_new && !has_row});
        if (i == block->first)
            code->block_rows[index] = code->rows.count;
        if (insn->insn.kind == INSN_JUMP_INDIRECT && !annotation->is_sampled)
            add_targets(code, index);
    }
}

struct code_rows code_rows_of(const struct annotation *annotation, bool shows_all)
{
    struct code_rows code = {annotation, shows_all,
                             .block_rows = allocate(annotation->blocks.count + 1, sizeof(size_t))};
    const struct source_line *shown = NULL;
    bool may_fold = !shows_all && annotation->insns.count > LONG_FUNCTION;
    for (uint32_t block = 0; block < annotation->blocks.count;) {
        size_t end = block, insns = 0;
        while (may_fold && end < annotation->blocks.count && is_dull(annotation, end))
            insns += annotation->blocks.items[end++].count;
        if (insns > LONG_RUN) {
            vector_push(&code.rows, (struct code_row){ROW_FOLD, block, end, insns});
            block = end;
            shown = NULL;
        } else {
            add_block(&code, block++, &shown);
        }
    }
    return code;
}

void code_rows_free(struct code_rows *code)
{
    vector_free(&code->rows);
    free(code->block_rows);
}
