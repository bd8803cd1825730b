/* Writes JSON as it goes, so that a million rows take no memory. Any text is safe to pass.
 *
 * Start with `{.out = stream}`. `key` names a member of an object, and is NULL in an array and for
 * the outermost value. The two outer levels put each item on a line of its own. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json {
    FILE *out;
    unsigned depth;
    bool follows_item;
};

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

void json_string(struct json *json, const char *key, const char *text); /* NULL is null */
void json_number(struct json *json, const char *key, uint64_t number);
void json_number_if(struct json *json, const char *key, bool is_known,
                    uint64_t number);                                    /* or null */
void json_literal(struct json *json, const char *key, const char *text); /* which is JSON already */
void json_real(struct json *json, const char *key, double number);
void json_bool(struct json *json, const char *key, bool value);
