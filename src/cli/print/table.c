#include "cli/print/table.h"

#include "base/text.h"
#include "cli/print/shorten.h"

enum {
    USUAL_GAP = 2,
    NARROW_GAP = 1,
    /* In a file, one huge name must not pad every other row to its length. */
    MOST_PADDED_WIDTH = 120,
};

struct layout {
    size_t *widths; /* 0 for a column that is dropped */
    size_t gap;
};

void table_add_between(struct table *table, const char *lead, enum style style, const char *text,
                       const char *tail)
{
    struct table_cell cell = {table->text.count, strlen(lead), strlen(tail), style};
    vector_push(&table->cells, cell);
    buffer_bytes(&table->text, lead, cell.lead);
    text_append_printable(&table->text, text);
    buffer_string(&table->text, tail);
}

void table_add(struct table *table, enum style style, const char *text)
{
    table_add_between(table, "", style, text, "");
}

static const char *text_of(const struct table *table, const struct table_cell *cell)
{
    return (const char *)table->text.items + cell->text;
}

static void measure(const struct table *table, size_t *widths)
{
    for (size_t column = 0; column < table->column_count; column++) {
        widths[column] = text_width(table->columns[column].title);
        for (size_t i = column; i < table->cells.count; i += table->column_count) {
            size_t width = text_width(text_of(table, &table->cells.items[i]));
            widths[column] = MAX(widths[column], width);
        }
    }
}

static size_t least_width(const struct table_column *column, size_t natural)
{
    size_t least = MAX(column->least_width, text_width(column->title));
    return column->least_width ? MIN(least, natural) : natural;
}

static size_t total_width(const struct table *table, const struct layout *layout)
{
    size_t total = 0;
    for (size_t i = 0; i < table->column_count; i++)
        if (layout->widths[i])
            total += layout->widths[i] + (total ? layout->gap : 0);
    return total;
}

static bool drop_column(const struct table *table, size_t *widths)
{
    size_t *first = NULL;
    unsigned first_order = UINT32_MAX;
    for (size_t i = 0; i < table->column_count; i++) {
        unsigned order = table->columns[i].drop_order;
        if (widths[i] && order && order < first_order) {
            first = &widths[i];
            first_order = order;
        }
    }
    if (first)
        *first = 0;
    return first != NULL;
}

/* Shares out spare room in turns, in which names get more than other text. */
static void widen(const struct table *table, size_t *widths, const size_t *natural, size_t spare)
{
    enum {
        NAME_SHARE = 3
    };
    for (size_t before = 0; spare && spare != before;) {
        before = spare;
        for (size_t i = table->column_count; i--;) {
            size_t share = table->columns[i].kind == COLUMN_NAME ? NAME_SHARE : 1;
            size_t added = widths[i] ? MIN(MIN(share, spare), natural[i] - widths[i]) : 0;
            widths[i] += added;
            spare -= added;
        }
    }
}

static void fit(const struct table *table, size_t room, struct layout *layout)
{
    auto_free size_t *natural = allocate(table->column_count, sizeof *natural);
    measure(table, natural);
    for (size_t i = 0; i < table->column_count; i++)
        layout->widths[i] = room == WIDTH_UNLIMITED ? MIN(natural[i], MOST_PADDED_WIDTH)
                                                    : least_width(&table->columns[i], natural[i]);
    for (size_t i = 0; i < table->column_count; i++)
        if (table->hidden >> i & 1)
            layout->widths[i] = 0;
    if (room == WIDTH_UNLIMITED)
        return;
    if (total_width(table, layout) > room)
        layout->gap = NARROW_GAP;
    while (total_width(table, layout) > room && drop_column(table, layout->widths))
        continue;

    size_t total = total_width(table, layout);
    if (total <= room) {
        widen(table, layout->widths, natural, room - total);
        return;
    }
    /* A stump of a name is still better than lines that wrap. */
    for (size_t i = 0; i < table->column_count; i++) {
        if (!layout->widths[i] || !table->columns[i].least_width)
            continue;
        size_t cut = MIN(total - room, layout->widths[i] - 1);
        layout->widths[i] -= cut;
        total -= cut;
    }
}

static char *shorten(enum column_kind kind, const char *text, size_t width)
{
    if (kind == COLUMN_NAME)
        return shorten_name(text, width);
    return kind == COLUMN_PATH ? shorten_start(text, width) : shorten_end(text, width);
}

/* One line being printed. Spaces are held back, so that none trail. */
struct line {
    const struct terminal *terminal;
    size_t spaces;
};

static void print_piece(struct line *line, enum style style, const char *text, size_t size)
{
    if (!size)
        return;
    FILE *out = line->terminal->stream;
    for (; line->spaces; line->spaces--)
        putc_unlocked(' ', out);
    fputs_unlocked(style_on(line->terminal, style), out);
    fwrite_unlocked(text, 1, size, out);
    fputs_unlocked(style_off(line->terminal, style), out);
}

static void print_cell(struct line *line, enum column_kind kind, size_t width,
                       const struct table_cell *cell, const char *text)
{
    size_t size = strlen(text) - cell->lead - cell->tail;
    const char *body = text + cell->lead;
    const char *tail = body + size;
    size_t used = text_width(text);
    auto_free char *shortened = NULL;
    if (used > width && line->terminal->width != WIDTH_UNLIMITED) {
        auto_free char *whole = string_format("%.*s", (int)size, body);
        size_t around = used - text_width(whole);
        body = shortened = shorten(kind, whole, width > around ? width - around : 1);
        size = strlen(body);
        used = around + text_width(body);
    }
    size_t padding = width > used ? width - used : 0;
    line->spaces += kind == COLUMN_NUMBER ? padding : 0;
    print_piece(line, STYLE_DIM, text, cell->lead);
    print_piece(line, cell->style, body, size);
    print_piece(line, STYLE_DIM, tail, cell->tail);
    line->spaces += kind == COLUMN_NUMBER ? 0 : padding;
}

/* Prints the titles where `cells` is NULL. */
static void print_row(const struct table *table, const struct terminal *terminal,
                      const struct layout *layout, const struct table_cell *cells)
{
    static const struct table_cell title = {.style = STYLE_BOLD};
    struct line line = {.terminal = terminal};
    for (size_t i = 0; i < table->column_count; i++) {
        if (!layout->widths[i])
            continue;
        const struct table_column *column = &table->columns[i];
        print_cell(&line, column->kind, layout->widths[i], cells ? &cells[i] : &title,
                   cells ? text_of(table, &cells[i]) : column->title);
        line.spaces += layout->gap;
    }
    putc_unlocked('\n', terminal->stream);
}

void table_print(struct table *table, const struct terminal *terminal)
{
    auto_free size_t *widths = allocate(table->column_count, sizeof *widths);
    struct layout layout = {widths, USUAL_GAP};
    fit(table, terminal->width, &layout);
    print_row(table, terminal, &layout, NULL);
    size_t rows = table->cells.count / table->column_count;
    for (size_t row = 0; row < rows && !ferror(terminal->stream); row++)
        print_row(table, terminal, &layout, &table->cells.items[row * table->column_count]);
    vector_free(&table->cells);
    vector_free(&table->text);
}

void table_print_paragraph(struct table *table, const struct terminal *terminal)
{
    if (!table->cells.count)
        return;
    table_print(table, terminal);
    fputc('\n', terminal->stream);
}
