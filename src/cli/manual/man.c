/* The manual in the macros of man(7). */
#include <ctype.h>

#include "cli/manual/pages.h"

/* What roff would obey, or print as something that a shell doesn't take. */
static const struct {
    const char *plain, *roff;
} escapes[] = {
    {"\\", "\\e"},  {"-", "\\-"}, {"'", "\\(aq"}, {"\"", "\\(dq"}, {"~", "\\(ti"},
    {"^", "\\(ha"}, {"…", "..."}, {"×", "\\(mu"}, {"µ", "\\(mc"},  {"\n", "\n\\&"},
};

/* Returns the rest of the text. */
static const char *write_character(FILE *out, const char *text)
{
    for (size_t i = 0; i < COUNT_OF(escapes); i++) {
        size_t length = strlen(escapes[i].plain);
        if (strncmp(text, escapes[i].plain, length) == 0) {
            fputs(escapes[i].roff, out);
            return text + length;
        }
    }
    fputc(*text, out);
    return text + 1;
}

static void write_line(FILE *out, const char *text)
{
    /* Or a leading dot would be a request. */
    fputs("\\&", out);
    for (bool is_code = false; *text;) {
        if (*text == '`') {
            is_code = !is_code;
            fputs(is_code ? "\\fB" : "\\fR", out);
            text++;
        } else {
            text = write_character(out, text);
        }
    }
    fputc('\n', out);
}

static void write_capitals(FILE *out, const char *text)
{
    for (; *text; text++)
        fputc(toupper((unsigned char)*text), out);
}

static void heading(FILE *out, const char *text)
{
    fputs(".SH ", out);
    write_capitals(out, text);
    fputc('\n', out);
}

static void write_bold_line(FILE *out, const char *text)
{
    auto_free char *bold = string_format("`%s`", text);
    write_line(out, bold);
}

static void begin_page(FILE *out, const char *command, const char *summary, const char *synopsis)
{
    auto_free char *name = command ? string_format("fluoro-%s", command) : string_copy("fluoro");
    fputs(".TH ", out);
    write_capitals(out, name);
    /* Neither hyphenated nor justified, so that an option can be searched for and copied. */
    fputs(" 1 \"\" \"fluoro " FLUORO_VERSION "\" \"fluoro manual\"\n.nh\n.ad l\n", out);
    heading(out, "Name");
    auto_free char *line = string_format("%s - %s", name, summary);
    write_line(out, line);
    heading(out, "Synopsis");
    write_bold_line(out, synopsis);
    heading(out, "Description");
}

static void paragraph(FILE *out, const char *text)
{
    write_line(out, text);
    fputs(".PP\n", out);
}

static void code(FILE *out, const char *lines)
{
    fputs(".EX\n", out);
    write_line(out, lines);
    fputs(".EE\n.PP\n", out);
}

static void definition(FILE *out, const char *term, const char *text)
{
    fputs(".TP\n", out);
    write_bold_line(out, term);
    write_line(out, text);
}

static void refer_to(FILE *out, const char *command, bool is_last)
{
    fprintf(out, ".BR fluoro%s%s (1)%s\n", command ? "\\-" : "", command ? command : "",
            is_last ? "" : ",");
}

const struct markup man_markup = {begin_page, heading, paragraph, code, definition, refer_to};
