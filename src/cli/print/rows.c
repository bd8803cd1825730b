#include "cli/print/rows.h"

#include <inttypes.h>

#include "base/text.h"
#include "cli/print/units.h"

void rows_begin_row(struct rows *rows)
{
    if (rows->json)
        json_begin_object(rows->json, NULL);
}

void rows_end_row(struct rows *rows)
{
    if (rows->json && !rows->naming) {
        json_end_object(rows->json);
    } else if (!rows->json) {
        vector_push(&rows->line, '\n');
        fwrite(rows->line.items, 1, rows->line.count, rows->out);
        vector_free(&rows->line);
    }
    rows->fields = 0;
    rows->naming = false;
}

/* `literal` is NULL for no value. It is not guarded as text is, where a sign could start a formula.
 */
static void add_literal(struct rows *rows, const char *name, const char *literal)
{
    if (!rows->json) {
        buffer_text(&rows->line, rows->fields++ ? "," : "");
        buffer_text(&rows->line, rows->naming ? name : literal ?: "");
    } else if (!rows->naming) {
        json_literal(rows->json, name, literal ?: "null");
    }
}

void rows_text(struct rows *rows, const char *name, const char *text)
{
    if (!text || rows->naming) {
        add_literal(rows, name, NULL);
    } else if (rows->json) {
        json_string(rows->json, name, text);
    } else {
        add_literal(rows, name, "");
        text_append_csv(&rows->line, text);
    }
}

void rows_number(struct rows *rows, const char *name, uint64_t number)
{
    rows_number_if(rows, name, true, number);
}

void rows_number_if(struct rows *rows, const char *name, bool is_known, uint64_t number)
{
    add_literal(rows, name, is_known ? format_figure("%" PRIu64, number).text : NULL);
}

void rows_signed_if(struct rows *rows, const char *name, bool is_known, int64_t number)
{
    add_literal(rows, name, is_known ? format_figure("%" PRId64, number).text : NULL);
}

void rows_bool(struct rows *rows, const char *name, bool value)
{
    add_literal(rows, name, value ? "true" : "false");
}
