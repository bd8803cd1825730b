#include "xray/options.h"

#include <string.h>

#define SEPARATORS " ,:\t\r\n"

struct word {
    const char *start;
    size_t size;
};

static bool is(struct word word, const char *text)
{
    return strlen(text) == word.size && memcmp(word.start, text, word.size) == 0;
}

static struct word take_until(const char **text, const char *stops)
{
    struct word word = {*text, strcspn(*text, stops)};
    *text += word.size;
    return word;
}

static struct word take_value(const char **text)
{
    const char quote[] = {**text, 0};
    if (quote[0] != '"' && quote[0] != '\'')
        return take_until(text, SEPARATORS);
    ++*text;
    struct word value = take_until(text, quote);
    *text += **text != 0;
    return value;
}

struct xray_options xray_parse_options(const char *text)
{
    struct xray_options options = {0};
    while (*(text += strspn(text, SEPARATORS))) {
        struct word name = take_until(&text, "=" SEPARATORS), value = {text, 0};
        if (*text == '=') {
            text++;
            value = take_value(&text);
        }
        if (is(name, "xray_mode")) {
            options.has_mode = value.size > 0;
        } else if (is(name, "patch_premain")) {
            options.patch_premain = is(value, "true") || is(value, "yes") || is(value, "1");
            options.has_bad_value = !options.patch_premain && !is(value, "false") &&
                                    !is(value, "no") && !is(value, "0");
        }
    }
    return options;
}
