#include "cli/print/json.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

enum {
    LEVELS_WITH_LINES = 2
};

static void new_line(const struct json *json)
{
    fprintf(json->out, "\n%*s", 2 * (int)json->depth, "");
}

static void write_string(const struct json *json, const char *text)
{
    auto_vector buffer quoted = {0};
    text_append_json(&quoted, text);
    fwrite(quoted.items, 1, quoted.count, json->out);
}

static void begin_item(struct json *json, const char *key)
{
    if (json->follows_item)
        fputc(',', json->out);
    if (json->depth && json->depth <= LEVELS_WITH_LINES)
        new_line(json);
    else if (json->follows_item)
        fputc(' ', json->out);
    if (key) {
        write_string(json, key);
        fputs(": ", json->out);
    }
    json->follows_item = true;
}

static void begin_container(struct json *json, const char *key, char bracket)
{
    begin_item(json, key);
    fputc(bracket, json->out);
    json->depth++;
    json->follows_item = false;
}

static void end_container(struct json *json, char bracket)
{
    json->depth--;
    if (json->follows_item && json->depth < LEVELS_WITH_LINES)
        new_line(json);
    fputc(bracket, json->out);
    if (!json->depth)
        fputc('\n', json->out);
    json->follows_item = true;
}

void json_begin_object(struct json *json, const char *key)
{
    begin_container(json, key, '{');
}

void json_end_object(struct json *json)
{
    end_container(json, '}');
}

void json_begin_array(struct json *json, const char *key)
{
    begin_container(json, key, '[');
}

void json_end_array(struct json *json)
{
    end_container(json, ']');
}

void json_string(struct json *json, const char *key, const char *text)
{
    begin_item(json, key);
    if (text)
        write_string(json, text);
    else
        fputs("null", json->out);
}

void json_number(struct json *json, const char *key, uint64_t number)
{
    begin_item(json, key);
    fprintf(json->out, "%" PRIu64, number);
}

void json_signed(struct json *json, const char *key, int64_t number)
{
    begin_item(json, key);
    fprintf(json->out, "%" PRId64, number);
}

void json_real(struct json *json, const char *key, double number)
{
    begin_item(json, key);
    if (isfinite(number))
        fprintf(json->out, "%.9g", number);
    else
        fputs("null", json->out);
}

void json_bool(struct json *json, const char *key, bool value)
{
    begin_item(json, key);
    fputs(value ? "true" : "false", json->out);
}

void json_null(struct json *json, const char *key)
{
    json_string(json, key, NULL);
}
