#include "cli/print/rows.h"

#include <inttypes.h>

#include "base/text.h"

void rows_begin_header(struct rows *rows)
{
    rows->naming = true;
}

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

static void add_to_line(struct rows *rows, const char *name, const char *text)
{
    if (rows->fields++)
        vector_push(&rows->line, ',');
    text_append_csv(&rows->line, rows->naming ? name : text);
}

void rows_text(struct rows *rows, const char *name, const char *text)
{
    if (!rows->json)
        add_to_line(rows, name, text ? text : "");
    else if (!rows->naming)
        json_string(rows->json, name, text);
}

void rows_number(struct rows *rows, const char *name, uint64_t number)
{
    if (!rows->json) {
        char digits[sizeof "18446744073709551615"];
        snprintf(digits, sizeof digits, "%" PRIu64, number);
        add_to_line(rows, name, digits);
    } else if (!rows->naming) {
        json_number(rows->json, name, number);
    }
}

void rows_number_if(struct rows *rows, const char *name, bool is_known, uint64_t number)
{
    if (is_known)
        rows_number(rows, name, number);
    else
        rows_text(rows, name, NULL);
}

void rows_signed_if(struct rows *rows, const char *name, bool is_known, int64_t number)
{
    if (!is_known || number >= 0 || rows->naming) {
        rows_number_if(rows, name, is_known, number);
    } else if (rows->json) {
        json_signed(rows->json, name, number);
    } else {
        /* As text, the sign would be taken for the start of a formula. */
        auto_free char *digits = string_format("%" PRId64, number);
        add_to_line(rows, name, "");
        buffer_bytes(&rows->line, digits, strlen(digits));
    }
}

void rows_bool(struct rows *rows, const char *name, bool value)
{
    if (!rows->json)
        add_to_line(rows, name, value ? "true" : "false");
    else if (!rows->naming)
        json_bool(rows->json, name, value);
}
