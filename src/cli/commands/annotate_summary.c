/* What stands above a function's code: its figures and its hottest paths. */
#include <inttypes.h>

#include "base/sort.h"
#include "cli/commands/annotate.h"
#include "cli/print/table.h"
#include "cli/print/units.h"

enum {
    USUAL_PATHS = 5,
    USUAL_LINES = 10,
    MOST_PATHS = 100,
    /* A longer path is given by its ends. */
    MOST_STRETCHES = 12,
    /* Percent of the heat. */
    HOT = 10,
    WARM = 1,
};

enum style heat_style(uint64_t heat, uint64_t all)
{
    double percent = heat ? 100 * (double)heat / (double)all : 0;
    return percent >= HOT ? STYLE_RED : percent >= WARM ? STYLE_YELLOW : STYLE_PLAIN;
}

static void print_title(const struct annotation *annotation, const struct terminal *terminal)
{
    const struct trace_function *function = annotation->function;
    auto_free char *source = string_format(", %s:%" PRIu32, function->file, function->line);
    auto_free char *place = string_format(" at 0x%" PRIx64 " in %s", function->address,
                                          trace_module_name(annotation->trace, function->id));
    terminal_say(terminal, STYLE_BOLD, "%s%s%s",
                 trace_function_name(annotation->trace, function->id), *function->name ? place : "",
                 *function->file ? source : "");
}

static char *describe_samples(const struct annotation *annotation)
{
    uint64_t own = 0, beneath = 0;
    vector_each (insn, &annotation->insns) {
        own += insn->samples;
        beneath += insn->samples_beneath;
    }
    return string_format("%s in its %s instructions, and %s more in what it called",
                         format_counted(own, "sample").text,
                         format_count(annotation->insns.count).text, format_count(beneath).text);
}

static char *describe_runs(const struct annotation *annotation)
{
    uint64_t runs = 0, unused = 0;
    for (size_t i = 0; i < annotation->blocks.count; i++) {
        runs += annotation->profile.runs[i];
        unused += !annotation->profile.runs[i];
    }
    auto_free char *coverage =
        unused ? string_format("%s of its %s blocks never ran", format_count(unused).text,
                               format_count(annotation->blocks.count).text)
               : string_copy("every block ran");
    return string_format(
        "Ran %s and %s, by %s; %s", format_counted(runs, "block").text,
        format_counted(annotation->heat, annotation->is_guests ? "byte" : "instruction").text,
        annotation_method(annotation), coverage);
}

/* `B1-4 B7`: blocks that follow each other in the code make one stretch. */
static char *describe_blocks(const struct block_path *path, bool shows_all)
{
    buffer text = {0};
    const uint32_t *blocks = path->blocks.items;
    for (size_t first = 0, last = 0, stretches = 0; first < path->blocks.count; first = ++last) {
        while (last + 1 < path->blocks.count && blocks[last + 1] == blocks[last] + 1)
            last++;
        if (!shows_all && ++stretches >= MOST_STRETCHES && last + 1 < path->blocks.count) {
            buffer_text(&text, stretches == MOST_STRETCHES ? " …" : "");
            continue;
        }
        buffer_format(&text, "%sB%" PRIu32, first ? " " : "", blocks[first]);
        if (last > first)
            buffer_format(&text, "-%" PRIu32, blocks[last]);
    }
    return buffer_finish(&text);
}

/* Those in the function's own file, as `4-7 12`. */
static char *describe_lines(const struct annotation *annotation, const struct block_path *path)
{
    auto_vector VECTOR(uint32_t) numbers = {0};
    vector_each (index, &path->blocks) {
        const struct annotated_block *block = &annotation->blocks.items[*index];
        for (size_t i = block->first; i < block->first + block->count; i++) {
            const struct source_line *line =
                listing_line_at(&annotation->listing, annotation->insns.items[i].address);
            if (line && strcmp(line->file, annotation->function->file) == 0)
                vector_push(&numbers, line->number);
        }
    }
    vector_sort_numbers(&numbers);
    buffer text = {0};
    for (size_t first = 0, last = 0; first < numbers.count; first = ++last) {
        while (last + 1 < numbers.count && numbers.items[last + 1] - numbers.items[last] <= 1)
            last++;
        buffer_format(&text, "%s%" PRIu32, first ? " " : "", numbers.items[first]);
        if (numbers.items[last] > numbers.items[first])
            buffer_format(&text, "-%" PRIu32, numbers.items[last]);
    }
    return buffer_finish(&text);
}

static void print_paths(const struct annotation *annotation, const struct terminal *terminal,
                        bool shows_all)
{
    const struct block_profile *profile = &annotation->profile;
    const struct table_column columns[] = {
        {"count", COLUMN_NUMBER, 0, 0},
        {"heat", COLUMN_NUMBER, 0, 0},
        {profile->is_unordered ? "hottest paths, inferred from the counts" : "hottest paths",
         COLUMN_TEXT, 24, 0},
        {"lines", COLUMN_TEXT, 12, 1},
    };
    struct table table = {.columns = columns,
                          .column_count = COUNT_OF(columns) - !annotation->listing.lines.count};
    for (size_t i = 0; i < MIN(profile->paths.count, shows_all ? MOST_PATHS : USUAL_PATHS); i++) {
        const struct block_path *path = &profile->paths.items[i];
        uint64_t heat = annotation_path_heat(annotation, path);
        auto_free char *blocks = describe_blocks(path, shows_all);
        auto_free char *lines = describe_lines(annotation, path);
        table_add(&table, STYLE_PLAIN, format_count(path->count).text);
        table_add(&table, heat_style(heat, annotation->heat),
                  format_share(heat, annotation->heat).text);
        table_add(&table, STYLE_CYAN, blocks);
        if (annotation->listing.lines.count)
            table_add(&table, STYLE_GREEN, lines);
    }
    table_print_paragraph(&table, terminal);
}

static void print_lines(const struct annotation *annotation, const struct terminal *terminal,
                        bool shows_all)
{
    static const struct table_column columns[] = {
        {"self", COLUMN_NUMBER, 0, 0},        {"in calls", COLUMN_NUMBER, 0, 0},
        {"heat", COLUMN_NUMBER, 0, 0},        {"hottest lines", COLUMN_PATH, 16, 0},
        {"inlined from", COLUMN_NAME, 16, 1}, {"source", COLUMN_TEXT, 24, 2},
    };
    enum {
        INLINED_COLUMN = 4
    };
    struct table table = {
        .columns = columns, .column_count = COUNT_OF(columns), .hidden = 1 << INLINED_COLUMN};
    uint64_t all_ns = 0;
    vector_each (insn, &annotation->insns)
        all_ns += insn->self_ns + insn->beneath_ns;
    for (size_t i = 0; i < MIN(annotation->lines.count, shows_all ? SIZE_MAX : USUAL_LINES); i++) {
        const struct annotated_line *line = &annotation->lines.items[i];
        uint64_t ns = line->self_ns + line->beneath_ns;
        auto_free char *place =
            string_format("%s:%" PRIu32, basename(line->line->file), line->line->number);
        table_add(&table, STYLE_PLAIN, line->self_ns ? format_duration(line->self_ns).text : "");
        table_add(&table, STYLE_PLAIN,
                  line->beneath_ns ? format_duration(line->beneath_ns).text : "");
        table_add(&table, heat_style(ns, all_ns), format_share(ns, all_ns).text);
        table_add(&table, STYLE_DIM, place);
        table_add(&table, STYLE_CYAN, line->inlined ? line->inlined : "");
        table_add(&table, STYLE_GREEN, line->line->text);
        table.hidden = line->inlined ? 0 : table.hidden;
    }
    table_print_paragraph(&table, terminal);
}

void annotation_print(const struct annotation *annotation, const struct terminal *terminal,
                      bool shows_all)
{
    print_title(annotation, terminal);
    auto_free char *figures =
        annotation->is_sampled ? describe_samples(annotation) : describe_runs(annotation);
    terminal_print_line(terminal, STYLE_PLAIN, figures);
    if (annotation->profile.has_gaps)
        terminal_print_line(terminal, STYLE_YELLOW,
                            "Counts are too low: some blocks cannot be known, as those of a call "
                            "that began before the selection");
    if (annotation->is_sampled && annotation->profile.was_polled)
        terminal_print_line(terminal, STYLE_YELLOW,
                            "Perf events were denied, and only those tell instructions apart; "
                            "record with sudo, or count them with --blocks");
    fputc('\n', terminal->stream);
    print_lines(annotation, terminal, shows_all);
    print_paths(annotation, terminal, shows_all);
    annotation_print_code(annotation, terminal, shows_all);
}
