#include "source/modules/argument_spec.h"

#include <ctype.h>

#include "base/text.h"

#define ARROW "->"
#define TYPES_HINT                                                                                 \
    "the types: int uint long ulong size ssize i8..i64 u8..u64 hex x8..x64 bool char ptr\n"        \
    "float double str str[N] buf[N] buf[argN], and _ to skip an integer"

static const struct {
    const char *word;
    enum value_kind kind;
    uint8_t size;
} types[] = {
    {"int", VALUE_SIGNED, 4},     {"uint", VALUE_UNSIGNED, 4}, {"long", VALUE_SIGNED, 8},
    {"ulong", VALUE_UNSIGNED, 8}, {"size", VALUE_UNSIGNED, 8}, {"ssize", VALUE_SIGNED, 8},
    {"i8", VALUE_SIGNED, 1},      {"i16", VALUE_SIGNED, 2},    {"i32", VALUE_SIGNED, 4},
    {"i64", VALUE_SIGNED, 8},     {"u8", VALUE_UNSIGNED, 1},   {"u16", VALUE_UNSIGNED, 2},
    {"u32", VALUE_UNSIGNED, 4},   {"u64", VALUE_UNSIGNED, 8},  {"hex", VALUE_HEX, 8},
    {"x8", VALUE_HEX, 1},         {"x16", VALUE_HEX, 2},       {"x32", VALUE_HEX, 4},
    {"x64", VALUE_HEX, 8},        {"bool", VALUE_BOOL, 1},     {"char", VALUE_CHAR, 1},
    {"ptr", VALUE_POINTER, 8},    {"float", VALUE_REAL, 4},    {"double", VALUE_REAL, 8},
    {"str", VALUE_STRING, 8},     {"buf", VALUE_BUFFER, 8},    {"_", VALUE_SKIPPED, 8},
    {"void", VALUE_VOID, 0},
};

struct parser {
    const char *text, *at;
    const char *length_at; /* the latest `argN` */
};

static struct error *fault_with_hint(const struct parser *parser, const char *at, const char *what,
                                     const char *hint)
{
    auto_free char *start = string_format("%.*s", (int)(at - parser->text), parser->text);
    auto_free char *before = text_printable(start), *whole = text_printable(parser->text);
    return error_hint(error_new("--args: %s", what), "%s\n%*s^\n%s", whole, (int)text_width(before),
                      "", hint);
}

static struct error *fault(const struct parser *parser, const char *at, const char *what)
{
    return fault_with_hint(parser, at, what,
                           "an example: --args 'write(int,buf[arg3],size)->ssize'");
}

static void skip_spaces(struct parser *parser)
{
    parser->at += strspn(parser->at, " ");
}

static bool accept(struct parser *parser, const char *token)
{
    skip_spaces(parser);
    bool is_there = text_starts_with(parser->at, token);
    parser->at += is_there ? strlen(token) : 0;
    return is_there;
}

static char *take_word(struct parser *parser)
{
    skip_spaces(parser);
    const char *start = parser->at;
    while (isalnum((unsigned char)*parser->at) || *parser->at == '_')
        parser->at++;
    return string_format("%.*s", (int)(parser->at - start), start);
}

/* What follows the `[`. */
static struct error *parse_extent(struct parser *parser, struct parameter *value)
{
    skip_spaces(parser);
    const char *start = parser->length_at = parser->at;
    bool is_reference = value->kind == VALUE_BUFFER && accept(parser, "arg");
    char *end = NULL;
    uint64_t number = isdigit((unsigned char)*parser->at) ? strtoull(parser->at, &end, 10) : 0;
    if (!number || number > MOST_EXTENT) {
        auto_free char *what =
            string_format("expected a count of bytes from 1 to %d%s", MOST_EXTENT,
                          value->kind == VALUE_BUFFER ? ", or an argument such as arg2" : "");
        return fault(parser, start, what);
    }
    *(is_reference ? &value->length_from : &value->extent) = number;
    parser->at = end;
    return accept(parser, "]") ? NULL : fault(parser, parser->at, "expected ]");
}

static struct error *parse_type(struct parser *parser, struct parameter *value)
{
    auto_free char *word = take_word(parser);
    const char *start = parser->at - strlen(word);
    struct nearest nearest = {.typed = word};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        nearest_offer(&nearest, types[i].word);
        if (strcmp(word, types[i].word) != 0)
            continue;
        value->kind = types[i].kind;
        value->size = types[i].size;
        if ((value->kind == VALUE_STRING || value->kind == VALUE_BUFFER) && accept(parser, "["))
            return parse_extent(parser, value);
        return value->kind == VALUE_BUFFER ? fault(parser, parser->at, "a buffer needs a [size]")
                                           : NULL;
    }
    auto_free char *what =
        !*word          ? string_copy("expected a type")
        : nearest.count ? string_format("%s is no type; did you mean %s?", word, nearest.words[0])
                        : string_format("%s is no type", word);
    return fault_with_hint(parser, start, what, TYPES_HINT);
}

static struct error *parse_parameter(struct parser *parser, struct parameter *parameter)
{
    const char *start = parser->at;
    auto_free char *word = take_word(parser);
    if (*word && accept(parser, "="))
        parameter->name = take(word);
    else
        parser->at = start;
    return parse_type(parser, parameter);
}

static bool can_be_length(const struct prototype *prototype, uint32_t number)
{
    enum value_kind kind = number <= prototype->parameters.count
                               ? prototype->parameters.items[number - 1].kind
                               : VALUE_VOID;
    return kind == VALUE_SIGNED || kind == VALUE_UNSIGNED || kind == VALUE_HEX;
}

/* What follows the `(`. */
static struct error *parse_parameters(struct parser *parser, struct prototype *prototype)
{
    const char *lengths_at[MOST_ARGUMENTS] = {0};
    uint32_t extents = 0;
    if (accept(parser, ")") || accept(parser, "void)"))
        return NULL;
    do {
        skip_spaces(parser);
        const char *start = parser->at;
        if (prototype->parameters.count == MOST_ARGUMENTS)
            return fault(parser, start, "there can be at most 16 arguments");
        vector_push(&prototype->parameters, (struct parameter){0});
        struct parameter *parameter = vector_last(&prototype->parameters);
        struct error *err = parse_parameter(parser, parameter);
        if (err)
            return err;
        if (parameter->kind == VALUE_VOID)
            return fault(parser, start, "an argument can't be void");
        if (parameter->kind == VALUE_STRING || parameter->kind == VALUE_BUFFER)
            extents += parameter->extent ? parameter->extent : DEFAULT_EXTENT;
        if (extents > MOST_EXTENTS_IN_ALL)
            return fault(parser, start, "strings and buffers can have at most 2048 bytes in all");
        lengths_at[prototype->parameters.count - 1] = parser->length_at;
    } while (accept(parser, ","));
    if (!accept(parser, ")"))
        return fault(parser, parser->at, "expected , or )");
    for (size_t i = 0; i < prototype->parameters.count; i++) {
        uint32_t number = prototype->parameters.items[i].length_from;
        if (number && !can_be_length(prototype, number))
            return fault(parser, lengths_at[i], "that is no integer argument; they count from 1");
    }
    return NULL;
}

static struct error *parse_types(struct parser *parser, struct prototype *prototype)
{
    struct error *err = accept(parser, "(") ? parse_parameters(parser, prototype) : NULL;
    bool has_result = !err && accept(parser, ARROW);
    if (has_result)
        err = parse_type(parser, &prototype->result);
    if (err)
        return err;
    if (prototype->result.length_from)
        return fault(parser, parser->length_at, "the arguments are gone when a function returns");
    skip_spaces(parser);
    return *parser->at ? fault(parser, parser->at,
                               has_result ? "expected the end" : "expected -> or the end")
                       : NULL;
}

/* At the last parenthesis or else the first arrow, of those that are no part of a C++ name. */
static const char *start_of_types(const char *text)
{
    static const char *const parts_of_names[] = {"operator()", "operator->",
                                                 "(anonymous namespace)"};
    const char *start = NULL, *at = text;
    while (*at) {
        size_t skipped = 0;
        for (size_t i = 0; i < COUNT_OF(parts_of_names); i++)
            if (text_starts_with(at, parts_of_names[i]))
                skipped = strlen(parts_of_names[i]);
        if (!skipped && (*at == '(' || (!start && (*at == ')' || text_starts_with(at, ARROW)))))
            start = at;
        at += skipped ? skipped : 1;
    }
    return start ? start : at;
}

struct error *argument_spec_parse(const char *text, struct argument_spec **out)
{
    struct parser parser = {.text = text, .at = start_of_types(text)};
    int length = (int)(parser.at - text);
    while (length && text[length - 1] == ' ')
        length--;
    if (!length)
        return fault(&parser, text, "expected the name of a function");
    struct argument_spec *spec = allocate(1, sizeof *spec);
    *spec = (struct argument_spec){
        .text = text, .glob = string_format("%.*s", length, text), .has_types = *parser.at};
    filter_add_pattern(&spec->functions, PATTERN_ONLY, spec->glob);
    struct error *err = parse_types(&parser, &spec->prototype);
    if (err)
        argument_spec_free(spec);
    else
        *out = spec;
    return err;
}

void argument_spec_free(struct argument_spec *spec)
{
    filter_free(&spec->functions);
    prototype_free(&spec->prototype);
    free(spec->glob);
    free(spec);
}

struct error *argument_spec_check(const struct argument_spec *spec)
{
    struct error *err = filter_check(&spec->functions);
    if (err) {
        free(err->message);
        err->message = string_format("--args '%s' matches no function", spec->glob);
        return err;
    }
    if (!spec->names_traced)
        return error_hint(error_new("--args '%s' matches no function that is traced", spec->glob),
                          "check -f and -x; `fluoro list BINARY` shows what can't be patched");
    if (!spec->was_applied)
        return error_hint(
            error_new("--args '%s': no debug information gives the types", spec->glob),
            "build with -g, or write them out: --args '%s(int,str)->int'", spec->glob);
    return NULL;
}
