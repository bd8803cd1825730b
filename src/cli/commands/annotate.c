/* fluoro annotate: a function's code, with what ran of it. */
#include "cli/commands/annotate.h"

#include <inttypes.h>

#include "analysis/contents.h"
#include "base/nearest.h"
#include "cli/commands/commands.h"
#include "cli/print/message.h"
#include "cli/print/pager.h"
#include "cli/print/units.h"
#include "source/modules/lister.h"

/* Each takes a pass over the trace. */
#define USUAL_FUNCTIONS 20

enum annotate_format {
    ANNOTATE_TABLE,
    ANNOTATE_JSON,
};

struct settings {
    struct selection selection;
    enum annotate_format format;
    bool shows_all, no_pager;
};

typedef VECTOR(uint32_t) id_list;

static char *place_of(const struct trace *trace, uint32_t function)
{
    return string_format("%s+0x%" PRIx64, trace_module_name(trace, function),
                         trace->described.functions.items[function].address);
}

static bool is_named(const struct trace *trace, uint32_t function, const char *glob)
{
    auto_free char *place = place_of(trace, function);
    return strcmp(glob, place) == 0 || name_matches(glob, trace_function_name(trace, function));
}

static struct error *explain_no_code(const struct trace *trace, uint32_t function)
{
    const char *name = trace_function_name(trace, function);
    uint32_t flags = trace->described.functions.items[function].flags;
    struct error *error = error_new("%s holds no code of %s", trace->path, name);
    if (flags & FUNCTION_KERNEL)
        return error_hint(error,
                          "the kernel's code is read from /proc/kcore, where that exists, by root; "
                          "`fluoro info` says what was missing");
    if (flags & (FUNCTION_SYSTEM_CALL | FUNCTION_IMPORT))
        return error_hint(error, "it is only timed from outside");
    return error_hint(error,
                      "its file has changed or gone, or is WebAssembly; record it with "
                      "--blocks '%s' or --step",
                      name);
}

static struct error *find_functions(struct trace *trace, const char *glob, id_list *found)
{
    uint32_t count = trace_unknown_function(trace), without_code = NO_FUNCTION;
    auto_free bool *has_code = functions_with_code(trace);
    struct nearest nearest = {.typed = glob};
    for (uint32_t function = 0; function < count; function++) {
        if (!is_named(trace, function, glob))
            nearest_offer(&nearest, trace_function_name(trace, function));
        else if (has_code[function])
            vector_push(found, function);
        else
            without_code = MIN(without_code, function);
    }
    /* The trace has the code of the hottest only. */
    bool looks_at_files = !found->count && without_code != NO_FUNCTION;
    for (uint32_t function = without_code;
         looks_at_files && function < count && found->count < USUAL_FUNCTIONS; function++)
        if (is_named(trace, function, glob) && lister_add_from_file(&trace->described, function))
            vector_push(found, function);
    if (found->count)
        return NULL;
    if (without_code != NO_FUNCTION)
        return explain_no_code(trace, without_code);
    struct error *error = error_new("no function that ran in %s matches '%s'", trace->path, glob);
    return nearest.count ? error_hint(error, "did you mean %s?", nearest.words[0])
                         : error_hint(error, "`fluoro annotate '*'` shows all that have code");
}

/* A recording leaves out lines that would take long to find. */
static void find_lines(struct trace *trace, const struct block_graphs *graphs, uint32_t function)
{
    vector_each (attachment, &trace->described.attachments)
        if (attachment->function == function && attachment->type == ATTACHMENT_LINES)
            return;
    if (!block_graph_of(graphs, function))
        lister_add_from_file(&trace->described, function);
}

static struct error *show(struct reading *reading, const struct settings *settings,
                          const id_list *functions, const struct terminal *terminal)
{
    size_t most = settings->format == ANNOTATE_JSON ? 1
                  : settings->shows_all             ? SIZE_MAX
                                                    : USUAL_FUNCTIONS;
    struct block_graphs graphs = {0};
    struct error *error = NULL;
    reading->trace->damaged |= !block_graphs_load(&graphs, &reading->trace->described);
    for (size_t i = 0; !error && i < MIN(functions->count, most) && !ferror(terminal->stream);
         i++) {
        struct annotation annotation;
        find_lines(reading->trace, &graphs, functions->items[i]);
        error = annotation_build(reading->trace, &settings->selection, &graphs, functions->items[i],
                                 reading->progress, &annotation);
        if (annotation.profile.is_unordered && !selection_is_whole(&settings->selection))
            print_warning("its blocks were only counted, so --from, --to and --thread don't apply");
        if (i)
            fputc('\n', terminal->stream);
        if (!error && settings->format == ANNOTATE_JSON)
            annotation_write_json(&annotation, stdout);
        else if (!error)
            annotation_print(&annotation, terminal, settings->shows_all);
        annotation_free(&annotation);
        reading->progress = NULL; /* it would be drawn among the lines */
    }
    block_graphs_free(&graphs);
    if (!error && functions->count > most) {
        auto_free char *place = place_of(reading->trace, functions->items[most]);
        print_warning("%s match%s; name one as %s%s",
                      format_counted(functions->count - most, "more function").text,
                      functions->count - most == 1 ? "es" : "", place,
                      most > 1 ? ", or add --all" : "");
    }
    return error;
}

static int run(char **words)
{
    struct settings settings = {.selection = SELECT_ALL};
    struct arguments arguments;
    if (!command_parse(&annotate_command, words, &settings, &arguments))
        return arguments.status;
    if (!arguments.operand_count)
        return command_misused(&annotate_command, error_new("name a function"));
    const char *glob = *arguments.operands++;
    arguments.operand_count--;
    struct reading reading;
    int status = reading_open(&reading, &annotate_command, &arguments, &settings.selection);
    if (status != EXIT_SUCCESS)
        return status;

    auto_vector id_list functions = {0};
    struct error *error = find_functions(reading.trace, glob, &functions);
    struct pager pager =
        pager_open(!error && !settings.no_pager && settings.format == ANNOTATE_TABLE);
    if (!error)
        error = show(&reading, &settings, &functions, &pager.terminal);
    if (!error && settings.format == ANNOTATE_TABLE && reading.trace->described.notes.count) {
        fputc('\n', pager.terminal.stream);
        print_notes(&pager.terminal, reading.trace);
    }
    pager_close(&pager);
    return reading_finish(&reading, error);
}

static const struct command_option options[] = {
    {"format", 0, OPTION_CHOICE, offsetof(struct settings, format), "FORMAT",
     .help = "for people (default) or for scripts",
     .choices = (const char *const[]){"table", "json", NULL}},
    {"all", 'a', OPTION_FLAG, offsetof(struct settings, shows_all),
     .help = "fold nothing, and list more paths"},
    {"no-pager", 0, OPTION_FLAG, offsetof(struct settings, no_pager),
     .help = "print straight to the terminal"},
    SELECTION_OPTIONS(struct settings),
    {0},
};

static const struct command_example examples[] = {
    {"fluoro annotate main", "the time of each source line and instruction"},
    {"fluoro annotate is_prime", "after record --blocks is_prime, or --step is_prime"},
    {"fluoro annotate vfs_read", "the kernel's own code, after record --kernel"},
    {0},
};

const struct command annotate_command = {
    .name = "annotate",
    .summary = "show a function's code, and what ran of it",
    .usage = "[OPTION…] FUNCTION [FILE]",
    .description = "Disassembles FUNCTION from the bytes in FILE (default: " DEFAULT_TRACE
                   "), or else from its module, with the sampled time of each instruction and "
                   "source line. After "
                   "--blocks or --step it shows the count of each basic block, how often each "
                   "branch was taken and "
                   "the hottest paths; heat is then a block's share of the instructions that ran. "
                   "FUNCTION is a "
                   "name, a glob or MODULE+0xADDRESS.",
    .options = options,
    .examples = examples,
    .most_operands = 2,
    .run = run,
};
