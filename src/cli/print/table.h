/* The one table printer: aligns columns, and fits them to the terminal. Any text is safe to add.
 *
 * A table that is too wide first has its long text shortened, then its gaps narrowed, and then
 * loses its least important columns. */
#pragma once

#include "base/buffer.h"
#include "cli/print/terminal.h"

enum column_kind {
    COLUMN_NUMBER, /* aligned right, never shortened */
    COLUMN_TEXT,   /* loses its end */
    COLUMN_PATH,   /* loses its start */
    COLUMN_NAME,   /* of a function: see shorten_name */
};

struct table_column {
    const char *title;
    enum column_kind kind;
    unsigned least_width; /* it is not shortened below this, or its title; 0 for not at all */
    unsigned drop_order;  /* 1 is dropped first, then 2; 0 is kept */
};

struct table_cell {
    size_t text;         /* offset in the table's `text` */
    uint16_t lead, tail; /* the bytes at either end that are dim, and never shortened */
    uint8_t style;
};

/* Start with `{.columns = …, .column_count = …}`, and add cells row by row. */
struct table {
    const struct table_column *columns;
    size_t column_count;
    uint32_t hidden; /* a bit for each column that is left out, though its cells are added */
    VECTOR(struct table_cell) cells;
    buffer text;
};

void table_add(struct table *table, enum style style, const char *text);

/* Adds a cell with short, trusted text around it, such as the lines of a tree and marks. */
void table_add_between(struct table *table, const char *lead, enum style style, const char *text,
                       const char *tail);

/* Prints the titles and the rows, and frees the cells. */
void table_print(struct table *table, const struct terminal *terminal);

/* The same and a blank line, or nothing if it has no rows. */
void table_print_paragraph(struct table *table, const struct terminal *terminal);
