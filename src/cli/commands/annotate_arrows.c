#include "cli/commands/annotate_arrows.h"

/* What a cell holds. */
enum {
    UP = 1,
    DOWN = 2,
    RIGHT = 4,
    LEFT = 8,
    IS_HEAD = 16,
    WAS_TAKEN = 32,
};

struct arrow {
    const struct jump *jumps;
    size_t count, top, bottom;
};

static int by_target(const void *left, const void *right)
{
    const struct jump *a = left, *b = right;
    return COMPARE(a->to, b->to) ?: COMPARE(a->was_taken, b->was_taken) ?: COMPARE(a->from, b->from);
}

static bool is_loop(const struct arrow *arrow)
{
    return arrow->top == arrow->jumps->to;
}

static int by_merit(const void *left, const void *right)
{
    const struct arrow *a = left, *b = right;
    return COMPARE(b->jumps->was_taken, a->jumps->was_taken)
               ?: COMPARE(is_loop(b), is_loop(a)) ?: COMPARE(a->bottom - a->top, b->bottom - b->top) ?: COMPARE(a->top, b->top);
}

static bool is_free(const struct arrows *arrows, size_t lane, const struct arrow *arrow)
{
    for (size_t row = arrow->top; row <= arrow->bottom; row++)
        if (arrows->cells[row][lane])
            return false;
    return true;
}

static void draw(struct arrows *arrows, size_t lane, const struct arrow *arrow)
{
    for (size_t row = arrow->top; row <= arrow->bottom; row++)
        arrows->cells[row][lane] = (row > arrow->top ? UP : 0) | (row < arrow->bottom ? DOWN : 0) |
                                   (arrow->jumps->was_taken ? WAS_TAKEN : 0);
    for (size_t i = 0; i < arrow->count; i++)
        arrows->cells[arrow->jumps[i].from][lane] |= RIGHT;
    arrows->cells[arrow->jumps->to][lane] |= RIGHT | IS_HEAD;
    arrows->lanes = MAX(arrows->lanes, lane + 1);
}

struct arrows arrows_lay_out(jump_list *jumps, size_t rows, size_t most_lanes)
{
    struct arrows arrows = {.cells = allocate(rows + 1, sizeof *arrows.cells)};
    auto_vector VECTOR(struct arrow) all = {0};
    vector_sort(jumps, by_target);
    vector_each (jump, jumps) {
        if (!all.count || jump[-1].to != jump->to || jump[-1].was_taken != jump->was_taken)
            vector_push(&all, (struct arrow){jump, 0, jump->to, jump->to});
        struct arrow *arrow = vector_last(&all);
        arrow->count++;
        arrow->top = MIN(arrow->top, jump->from);
        arrow->bottom = MAX(arrow->bottom, jump->from);
    }
    vector_sort(&all, by_merit);
    vector_each (arrow, &all) {
        size_t lane = 0, limit = MIN(most_lanes, ARROWS_MOST_LANES);
        while (lane < limit && !is_free(&arrows, lane, arrow))
            lane++;
        if (lane < limit)
            draw(&arrows, lane, arrow);
    }
    return arrows;
}

void arrows_free(struct arrows *arrows)
{
    free(take(arrows->cells));
}

static void print_cell(const struct terminal *terminal, unsigned cell, const char *glyph)
{
    enum style style = cell && !(cell & WAS_TAKEN) ? STYLE_DIM : STYLE_PLAIN;
    fprintf(terminal->stream, "%s%s%s", style_on(terminal, style), glyph,
            style_off(terminal, style));
}

void arrows_print_row(const struct arrows *arrows, size_t row, const struct terminal *terminal)
{
    /* By UP, DOWN, RIGHT and LEFT. */
    static const char *const glyphs[] = {" ", "│", "│", "│", "─", "╰", "╭", "├",
                                         "─", "─", "─", "─", "─", "┴", "┬", "┼"};
    unsigned line = 0; /* what runs along the row, towards the code */
    for (size_t lane = arrows->lanes; lane--;) {
        unsigned cell = arrows->cells[row][lane];
        if (cell & RIGHT) {
            cell |= line ? LEFT : 0;
            line |= cell & (RIGHT | IS_HEAD | WAS_TAKEN);
        } else if (line) {
            cell = line; /* it crosses over */
        }
        print_cell(terminal, cell, glyphs[cell % IS_HEAD]);
    }
    print_cell(terminal, line, line & IS_HEAD ? "▸" : line ? "─" : " ");
}
