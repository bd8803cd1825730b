#include "view/reply.h"

#include <math.h>

#include "analysis/wording.h"
#include "base/text.h"

static void separate(buffer *out)
{
    uint8_t last = out->count ? *vector_last(out) : '[';
    if (last != '[' && last != '{' && last != ':')
        vector_push(out, ',');
}

void reply_open(buffer *out, const char *json)
{
    separate(out);
    buffer_text(out, json);
}

void reply_number(buffer *out, int64_t number)
{
    reply_open(out, number < 0 ? "-" : "");
    buffer_decimal(out, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void reply_each(buffer *out, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        reply_number(out, (int64_t)numbers[i]);
}

void reply_real(buffer *out, double number)
{
    char text[REAL_TEXT_SIZE] = "null";
    if (isfinite(number))
        real_as_text(number, text);
    reply_open(out, text);
}

void reply_text(buffer *out, const char *text)
{
    separate(out);
    text_append_json(out, text ? text : "");
}

void reply_member(buffer *out, const char *key, int64_t number)
{
    reply_text(out, key);
    buffer_text(out, ":");
    reply_number(out, number);
}

void reply_text_member(buffer *out, const char *key, const char *text)
{
    reply_text(out, key);
    buffer_text(out, ":");
    reply_text(out, text);
}
