/* Draws the jumps of a listing as arrows in its margin. */
#pragma once

#include "base/vector.h"
#include "cli/print/terminal.h"

#define ARROWS_MOST_LANES 8

struct jump {
    size_t from, to; /* rows */
    bool was_taken;
};

typedef VECTOR(struct jump) jump_list;

struct arrows {
    uint8_t (*cells)[ARROWS_MOST_LANES]; /* by row; the first lane is next to the code */
    size_t lanes;
};

/* Jumps to one row share an arrow. Lanes go first to those that were taken, then to those that lead
 * back, then to the shortest; where there is none left, a jump is not drawn. Sorts `jumps`. */
struct arrows arrows_lay_out(jump_list *jumps, size_t rows, size_t most_lanes);
void arrows_free(struct arrows *arrows);

/* Takes `lanes` columns and one more, for the heads. */
void arrows_print_row(const struct arrows *arrows, size_t row, const struct terminal *terminal);
