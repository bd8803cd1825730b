#include "cli/print/json.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "cli/print/units.h"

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

void json_literal(struct json *json, const char *key, const char *text)
{
    begin_item(json, key);
    fputs(text, json->out);
}

void json_string(struct json *json, const char *key, const char *text)
{
    json_literal(json, key, text ? "" : "null");
    if (text)
        write_string(json, text);
}

void json_number(struct json *json, const char *key, uint64_t number)
{
    json_number_if(json, key, true, number);
}

void json_number_if(struct json *json, const char *key, bool is_known, uint64_t number)
{
    json_literal(json, key, is_known ? format_figure("%" PRIu64, number).text : "null");
}

void json_real(struct json *json, const char *key, double number)
{
    json_literal(json, key, isfinite(number) ? format_figure("%.9g", number).text : "null");
}

void json_bool(struct json *json, const char *key, bool value)
{
    json_literal(json, key, value ? "true" : "false");
}
