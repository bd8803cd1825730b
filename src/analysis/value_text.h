/* The values of `--args`, for people and for programs. */
#pragma once

#include "trace/values.h"

/* Of a PAYLOAD_VALUES or a PAYLOAD_RESULT, as a C programmer would write them, with commas between.
 * It is printable, and the caller's to free. */
char *values_text(const struct payload *payload);

/* What stands for the value where it must be text: a string or a character itself, and otherwise
 * hexadecimal. The caller frees it. */
char *value_as_string(const struct typed_value *value);

/* The name of an argument, or else its place from 0. The caller frees it. */
char *value_key(const struct typed_value *value, size_t place);

/* Appends an object of the arguments, or the one result. Nothing if they are only known as text. */
void values_append_json(buffer *out, const struct payload *payload);
