/* fluoro report --tree: a row for each path of calls. */
#include "analysis/contents.h"
#include "analysis/tree.h"
#include "cli/commands/report.h"
#include "cli/print/table.h"

enum {
    /* With the merged branches, two screens. Real programs are 20 deep before they branch. */
    USUAL_PATHS = 60,
    /* Beyond this many levels of branches, lines would be all indentation. */
    MOST_LEVELS = 40,
    FEWEST_LEVELS = 4,
    LEVEL_WIDTH = 2,
    /* Nearly every path has some small branches; a row for each would double the tree. */
    LEAST_MERGED_PERCENT = 1,
    /* What the figures and a short name need beside the branches. */
    WIDTH_WITHOUT_BRANCHES = 56,
};

static const struct table_column columns[] = {
    {"total%", COLUMN_NUMBER, 0, 0}, {"total", COLUMN_NUMBER, 0, 0},
    {"self", COLUMN_NUMBER, 0, 3},   {"off-CPU", COLUMN_NUMBER, 0, 1},
    {"calls", COLUMN_NUMBER, 0, 2},  {"function", COLUMN_NAME, 32, 0},
};

enum {
    OFF_CPU_COLUMN = 3
};

static bool has_all_calls(const struct trace *trace, const struct tree *tree,
                          const struct tree_node *node)
{
    return !node->is_kernel && !node->is_inlined && !tree->untimed_calls[node->function] &&
           !function_has_flag(trace, node->function, FUNCTION_UNCOUNTED);
}

static const char *mark_of(const struct trace *trace, const struct tree *tree,
                           const struct tree_node *node)
{
    if (node->is_kernel || node->is_inlined)
        return node->is_kernel ? " [kernel]" : " [inlined]";
    if (has_all_calls(trace, tree, node))
        return function_kind_label(trace, node->function);
    return tree->untimed_calls[node->function] ? " #" : " *";
}

static void write_fields(struct rows *rows, const struct report *report, const struct tree *tree,
                         const struct tree_node *node, size_t depth)
{
    const struct trace *trace = report->trace;
    rows_number(rows, "id", rows->naming ? 0 : node - tree->nodes.items);
    rows_number(rows, "parent", node->parent);
    rows_number(rows, "depth", depth);
    report_function_fields(rows, trace, node->function);
    rows_number(rows, "calls", node->is_kernel ? 0 : node->calls);
    rows_number(rows, "total_ns", node->total_ns);
    rows_number(rows, "self_ns", node->self_ns);
    report_off_cpu_fields(rows, report->has_switches, tree_off_cpu(tree, node)->total_ns);
    rows_text(rows, "kind",
              node->is_kernel    ? "kernel"
              : node->is_inlined ? "inlined"
                                 : function_kind(trace, node->function));
    rows_number_if(rows, "samples", node->is_kernel || tree->is_estimated,
                   node->is_kernel ? node->calls : node->samples);
    rows_number_if(rows, "cpu_ns", report->has_switches || tree->is_estimated,
                   node->self_ns - off_cpu_sum(tree_off_cpu(tree, node)->self_ns));
    rows_bool(rows, "counted", has_all_calls(trace, tree, node));
    rows_end_row(rows);
}

static void write_rows(struct report *report, const struct tree *tree)
{
    struct rows rows = report_begin_rows(report, "tree");
    write_fields(&rows, report, tree, &(struct tree_node){0}, 0);
    size_t depth = 0;
    for (uint32_t at = tree_next(tree, TREE_ROOT, &depth); at; at = tree_next(tree, at, &depth)) {
        if (tree->nodes.items[at].function == NO_FUNCTION)
            continue;
        rows_begin_row(&rows);
        write_fields(&rows, report, tree, &tree->nodes.items[at], depth);
    }
    report_end_rows(report);
    report_end_output(report);
}

/* The lines to the left of the names. */
struct branches {
    VECTOR(bool) goes_on; /* by depth: whether the latest node has a sibling further down */
    size_t most_levels;
    buffer text;
};

/* Where the tree is too deep it starts again from the left, with the levels left out as a number.
 */
static const char *draw_branches(struct branches *branches, const struct tree_node *node,
                                 size_t depth)
{
    *vector_at(&branches->goes_on, depth) = node->next_sibling != TREE_ROOT;
    branches->text.count = 0;
    size_t skipped = depth > 1 ? ALIGN_DOWN(depth - 2, branches->most_levels) : 0;
    if (skipped)
        buffer_format(&branches->text, "+%zu ", skipped);
    for (size_t level = skipped + 2; level < depth; level++)
        buffer_text(&branches->text, branches->goes_on.items[level] ? "│ " : "  ");
    if (depth > 1)
        buffer_text(&branches->text, branches->goes_on.items[depth] ? "├ " : "└ ");
    return buffer_finish(&branches->text);
}

static void add_row(struct table *table, const struct report *report, const struct tree *tree,
                    const struct tree_node *node, const char *branches)
{
    const struct trace *trace = report->trace;
    uint64_t all_ns = tree->nodes.items[TREE_ROOT].total_ns;
    bool is_merged = node->function == NO_FUNCTION;
    enum style style = is_merged ? STYLE_DIM : STYLE_PLAIN;
    table_add(table, is_merged ? style : share_style(node->total_ns, all_ns),
              format_share(node->total_ns, all_ns).text);
    table_add(table, style, format_duration(node->total_ns).text);
    table_add(table, style, format_duration(node->self_ns).text);
    table_add(table, style,
              report_format_off_cpu(off_cpu_sum(tree_off_cpu(tree, node)->total_ns)).text);
    bool shows_calls = (node->calls && !node->is_kernel) ||
                       (is_merged ? !tree->is_estimated : has_all_calls(trace, tree, node));
    table_add(table, style, !shows_calls ? "" : report_format_count(report, node->calls).text);
    if (is_merged)
        table_add_between(table, branches, style, "(others)", "");
    else
        table_add_between(table, branches, STYLE_CYAN, trace_function_name(trace, node->function),
                          mark_of(trace, tree, node));
}

static void print_table(const struct report *report, const struct tree *tree, size_t paths)
{
    const struct tree_node *root = &tree->nodes.items[TREE_ROOT];
    if (!report_print_heading(report, paths > 0, "%s along %s, %s in all",
                              format_counted(root->calls, call_noun(report->trace)).text,
                              format_counted(paths, "path").text,
                              format_duration(root->total_ns).text))
        return;

    size_t width = report->terminal.width;
    size_t room = width > WIDTH_WITHOUT_BRANCHES ? width - WIDTH_WITHOUT_BRANCHES : 0;
    struct branches branches = {.most_levels =
                                    MIN(MAX(room / LEVEL_WIDTH, FEWEST_LEVELS), MOST_LEVELS)};
    struct table table = {.columns = columns, .column_count = COUNT_OF(columns)};
    uint64_t off_cpu_ns = off_cpu_sum(tree_off_cpu(tree, root)->total_ns);
    table.hidden = !report_shows_off_cpu(report, off_cpu_ns, root->total_ns) << OFF_CPU_COLUMN;
    auto_vector function_list shown = {0};
    size_t depth = 0;
    bool wrapped = false, has_counted = false, has_uncounted = false;
    for (uint32_t at = tree_next(tree, TREE_ROOT, &depth); at; at = tree_next(tree, at, &depth)) {
        const struct tree_node *node = &tree->nodes.items[at];
        add_row(&table, report, tree, node, draw_branches(&branches, node, depth));
        wrapped |= depth > branches.most_levels + 1;
        if (node->function == NO_FUNCTION)
            continue;
        vector_push(&shown, node->function);
        has_counted |= strchr(mark_of(report->trace, tree, node), '#') != NULL;
        has_uncounted |= strchr(mark_of(report->trace, tree, node), '*') != NULL;
    }
    table_print(&table, &report->terminal);
    vector_free(&branches.goes_on);
    vector_free(&branches.text);

    fputc('\n', report->terminal.stream);
    if (has_counted)
        report_print_remark(
            report, "# has more calls, which were only counted and so are on no known path");
    if (has_uncounted)
        report_print_remark(report, "* " UNCOUNTED_MEANING);
    if (wrapped)
        report_print_remark(report, "+N stands for N levels of indentation.");
    if (shown.count < paths)
        report_print_remark(
            report, "%s smaller path%s merged into (others), shown from %d%%; see --top and --all.",
            format_count(paths - shown.count).text, paths - shown.count == 1 ? " is" : "s are",
            LEAST_MERGED_PERCENT);
    report_print_footing(report, &shown);
}

struct error *report_tree(struct report *report)
{
    struct tree tree;
    struct error *error =
        tree_build(report->trace, &report->selection, NULL, report->progress, &tree);
    if (error)
        return error;
    report->is_estimated = tree.is_estimated;
    size_t paths = tree.nodes.count - 1;
    uint64_t least_merged_ns = tree.nodes.items[TREE_ROOT].total_ns / 100 * LEAST_MERGED_PERCENT;
    tree_keep_heaviest(&tree, report_most_rows(report, USUAL_PATHS), least_merged_ns);
    if (report->format == REPORT_TABLE)
        print_table(report, &tree, paths);
    else
        write_rows(report, &tree);
    warn_of_lost_kernel_records(tree.kernel_lost);
    tree_free(&tree);
    return NULL;
}
