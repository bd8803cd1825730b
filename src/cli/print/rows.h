/* Rows of named fields for programs to read, as CSV or as an array of JSON objects.
 *
 * Every row has the same fields, in the same order. */
#pragma once

#include "base/buffer.h"
#include "cli/print/json.h"

struct rows {
    FILE *out;
    struct json *json; /* NULL for CSV; otherwise it is inside an array */
    bool naming;       /* this row's fields give their names, for the header of the CSV */
    buffer line;
    size_t fields; /* in the line */
};

/* The first row must be a header, begun by `naming`: any fields at all, of which CSV takes the
 * names. */
void rows_begin_row(struct rows *rows);
void rows_end_row(struct rows *rows);

void rows_text(struct rows *rows, const char *name, const char *text); /* NULL is no value */
void rows_number(struct rows *rows, const char *name, uint64_t number);
/* No value unless it `is_known`. */
void rows_number_if(struct rows *rows, const char *name, bool is_known, uint64_t number);
void rows_signed_if(struct rows *rows, const char *name, bool is_known, int64_t number);
void rows_bool(struct rows *rows, const char *name, bool value);
