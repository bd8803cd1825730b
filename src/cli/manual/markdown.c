/* The manual in Markdown, with its pages as the sections of one. */
#include "cli/manual/pages.h"

static void write_text(FILE *out, const char *text)
{
    for (bool is_code = false; *text; text++) {
        is_code ^= *text == '`';
        /* A bar ends a table's cell even in code. */
        if (strchr(is_code ? "|" : "|*<\\", *text))
            fputc('\\', out);
        fputc(*text, out);
    }
}

static void code(FILE *out, const char *lines)
{
    fprintf(out, "\n```\n%s\n```\n", lines);
}

static void begin_page(FILE *out, const char *command, const char *summary __attribute__((unused)),
                       const char *synopsis)
{
    if (command)
        fprintf(out, "\n## %s\n", command);
    else
        fputs(
            "# Reference\n\n<!-- Made from the commands' descriptions, by `make reference`. -->\n",
            out);
    code(out, synopsis);
}

/* Only tables have one. */
static void heading(FILE *out, const char *text)
{
    fprintf(out, "\n| %s | |\n| --- | --- |\n", text);
}

static void paragraph(FILE *out, const char *text)
{
    fputc('\n', out);
    write_text(out, text);
    fputc('\n', out);
}

static void definition(FILE *out, const char *term, const char *text)
{
    auto_free char *cell = string_format("`%s`", term);
    fputs("| ", out);
    write_text(out, cell);
    fputs(" | ", out);
    write_text(out, text);
    fputs(" |\n", out);
}

const struct markup markdown_markup = {begin_page, heading, paragraph, code, definition, NULL};
