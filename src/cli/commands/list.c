/* fluoro list: what would be traced in a binary, and why not. */
#include <fcntl.h>
#include <inttypes.h>

#include "cli/commands/commands.h"
#include "cli/print/json.h"
#include "cli/print/message.h"
#include "cli/print/pager.h"
#include "cli/print/progress_bar.h"
#include "cli/print/table.h"
#include "cli/print/units.h"
#include "names/demangle.h"
#include "names/names.h"
#include "patch/plan_cache.h"
#include "source/wasm/input.h"
#include "sys/program.h"
#include "wasm/rewrite.h"

enum format {
    FORMAT_TABLE,
    FORMAT_JSON
};

struct settings {
    enum format format;
    bool problems_only, with_blocks;
};

struct listed_function {
    char *name;
    uint64_t address, size;
    enum function_status status;
    const char *reason, *blocks_reason;
    size_t blocks;
};

struct listing {
    struct settings settings;
    const char *path, *build_id;
    const struct plan *plan;                  /* NULL for WebAssembly */
    VECTOR(struct listed_function) functions; /* those that are shown */
    size_t all, by_status[STATUS_REFUSED + 1];
};

static void add_function(struct listing *listing, struct listed_function function, bool has_problem)
{
    listing->all++;
    listing->by_status[function.status]++;
    if (has_problem || !listing->settings.problems_only)
        vector_push(&listing->functions, function);
    else
        free(function.name);
}

static void print_json(const struct listing *listing)
{
    struct json json = {.out = stdout};
    json_begin_object(&json, NULL);
    json_string(&json, "path", listing->path);
    json_string(&json, "build_id", listing->build_id);
    if (listing->plan) {
        json_number(&json, "failed_verifications", listing->plan->totals.failed_verifications);
        json_number(&json, "missed_syscalls", listing->plan->totals.missed_syscalls);
        json_begin_object(&json, "totals");
        json_number(&json, "functions", listing->all);
        for (enum function_status status = STATUS_FULL; status <= STATUS_REFUSED; status++)
            json_number(&json, status_text(status), listing->by_status[status]);
        json_end_object(&json);
    }
    json_begin_array(&json, "functions");
    vector_each (function, &listing->functions) {
        json_begin_object(&json, NULL);
        json_string(&json, "name", function->name);
        json_number(&json, "address", function->address);
        json_number(&json, "size", function->size);
        json_string(&json, "status", status_text(function->status));
        json_string(&json, "reason", function->reason);
        if (listing->settings.with_blocks) {
            json_number(&json, "blocks", function->blocks);
            json_string(&json, "blocks_reason", function->blocks_reason);
        }
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
}

static void print_table(const struct listing *listing, const struct terminal *terminal)
{
    bool with_blocks = listing->settings.with_blocks;
    const struct table_column columns[] = {
        {listing->plan ? "address" : "offset", COLUMN_NUMBER, 0, 0},
        {with_blocks ? "blocks" : "size", COLUMN_NUMBER, 0, 1},
        {"status", COLUMN_TEXT, 0, 0},
        {"function", COLUMN_NAME, 24, 0},
        {"reason", COLUMN_TEXT, 32, 0},
    };
    static const enum style styles[] = {STYLE_GREEN, STYLE_YELLOW, STYLE_RED};
    struct table table = {.columns = columns, .column_count = COUNT_OF(columns)};
    vector_each (function, &listing->functions) {
        struct figure size = format_count(with_blocks ? function->blocks : function->size);
        table_add(&table, STYLE_DIM, format_figure("0x%" PRIx64, function->address).text);
        table_add(&table, STYLE_PLAIN, listing->plan || function->size ? size.text : "import");
        table_add(&table, styles[function->status], status_text(function->status));
        table_add(&table, STYLE_PLAIN, function->name);
        table_add(&table, STYLE_DIM,
                  *function->reason ? function->reason : function->blocks_reason);
    }
    table_print(&table, terminal);
}

/* Frees the functions. Returns whether it was a table, whose totals go to the pager next. */
static bool print_listing(struct listing *listing, struct pager *pager)
{
    bool is_table = listing->settings.format == FORMAT_TABLE;
    *pager = pager_open(is_table);
    if (is_table)
        print_table(listing, &pager->terminal);
    else
        print_json(listing);
    vector_each (function, &listing->functions)
        free(function->name);
    vector_free(&listing->functions);
    return is_table;
}

static void list_module(struct listing *listing, const struct wasm_input *input)
{
    listing->path = input->path;
    listing->build_id = input->module.build_id;
    listing->settings.with_blocks = false;
    vector_each (function, &input->module.functions) {
        bool is_refused = !function->is_selected;
        add_function(listing,
                     (struct listed_function){
                         wasm_input_name(input, function), function->offset, function->body.size,
                         is_refused ? STATUS_REFUSED : STATUS_FULL,
                         is_refused ? "at an engine's limit on size or on locals" : "", "", 0},
                     is_refused);
    }
    struct pager pager;
    if (print_listing(listing, &pager))
        terminal_say(&pager.terminal, STYLE_BOLD, "%s: %s imported, %s refused",
                     format_counted(listing->all, "function").text,
                     format_count(input->module.imported_functions).text,
                     format_count(listing->by_status[STATUS_REFUSED]).text);
    pager_close(&pager);
}

static struct error *list_wasm(struct listing *listing, const char *name)
{
    struct filter everything = {0};
    struct wasm_input input;
    struct wasm_rewritten trial = {0};
    struct error *err = wasm_input_open(name, &everything, &input);
    if (!err && (err = wasm_rewrite(&input.module, &(struct wasm_rewrite_options){0}, &trial)))
        err = error_wrap(err, "cannot list %s", name);
    if (!err)
        list_module(listing, &input);
    wasm_rewritten_free(&trial);
    wasm_input_close(&input);
    return err;
}

static void print_totals(const struct listing *listing, size_t probed,
                         const struct terminal *terminal)
{
    size_t all = listing->all, full = listing->by_status[STATUS_FULL];
    terminal_say(terminal, STYLE_BOLD, "%s: %s full (%s), %s entry-only, %s refused",
                 format_counted(all, "function").text, format_count(full).text,
                 format_share(full, all).text,
                 format_count(listing->by_status[STATUS_ENTRY_ONLY]).text,
                 format_count(listing->by_status[STATUS_REFUSED]).text);
    if (listing->settings.with_blocks)
        terminal_say(terminal, STYLE_BOLD, "%s (%s) can have their blocks recorded, %s in all",
                     format_count(probed).text, format_share(probed, all).text,
                     format_count(listing->plan->blocks.count).text);
}

static void list_image(struct listing *listing, const struct image *image, struct names *names)
{
    size_t unnamed = 0, probed = 0;
    vector_each (function, &listing->plan->functions) {
        uint64_t address = image->code_span.start + function->address;
        const char *symbol = names_symbol(names, address);
        struct listed_function listed = {
            symbol ? demangle(symbol)
                   : string_format("%s+0x%" PRIx64, basename(listing->path), address),
            address,
            function->size,
            reason_status(function->reason),
            reason_text(function->reason),
            .blocks_reason = refusal_text(function->block_refusal)};
        plan_blocks_of(listing->plan, function - listing->plan->functions.items, &listed.blocks);
        add_function(listing, listed, function->reason != REASON_NONE || function->block_refusal);
        unnamed += !symbol;
        probed += listed.blocks > 0;
    }
    struct pager pager;
    if (print_listing(listing, &pager)) {
        print_totals(listing, probed, &pager.terminal);
        if (image->untraceable)
            terminal_print_line(&pager.terminal, STYLE_YELLOW, image->untraceable);
        auto_free char *advice = unnamed > listing->all / 2 ? names_advice(listing->path) : NULL;
        if (advice)
            terminal_print_line(&pager.terminal, STYLE_DIM, advice);
    }
    pager_close(&pager);
}

static void plan_all_blocks(struct image *image, struct plan_options options, struct plan *plan)
{
    options.wants_blocks_count = plan->functions.count;
    auto_free bool *all = allocate(options.wants_blocks_count, sizeof *all);
    options.wants_blocks = memset(all, true, options.wants_blocks_count);
    plan_free(plan);
    plan_cache_get(image, &options, plan);
}

static struct error *list(const char *name, const struct settings *settings)
{
    if (wasm_input_is_meant(name))
        return list_wasm(&(struct listing){.settings = *settings}, name);
    auto_free char *found = NULL;
    struct error *err = access(name, F_OK) ? program_find(name, &found) : NULL;
    if (err)
        return err;
    auto_free char *path = realpath(found ? found : name, NULL);
    auto_close int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0)
        return error_hint(error_from_errno("cannot open %s", name),
                          "name a file that you can read");
    struct image image = {0};
    if ((err = image_open(fd, &image)))
        return error_wrap(err, "cannot list %s", name);

    struct progress_bar bar;
    struct plan_options options = {.progress = progress_bar_start(&bar)};
    struct plan plan = {0};
    plan_cache_get(&image, &options, &plan);
    if (settings->with_blocks)
        plan_all_blocks(&image, options, &plan);
    struct names *names = names_open(path, image.bytes, image.size, options.progress);
    list_image(&(struct listing){*settings, path, image.build_id, .plan = &plan}, &image, names);
    names_close(names);
    plan_free(&plan);
    image_close(&image);
    return NULL;
}

static int run(char **words)
{
    struct settings settings = {0};
    struct arguments arguments;
    if (!command_parse(&list_command, words, &settings, &arguments))
        return arguments.status;
    if (!arguments.operand_count)
        return command_misused(&list_command, error_new("name a program or a library to list"));
    return exit_status_of(list(arguments.operands[0], &settings));
}

const struct command list_command = {
    .name = "list",
    .summary = "show what would be traced in a binary, and why not",
    .usage = "BINARY [OPTION…]",
    .description =
        "Lists the functions of a program or library. A `full` one gets exact entries and "
        "exits. The ends of an `entry-only` one may have to be inferred. A `refused` one "
        "is left alone.",
    .options =
        (const struct command_option[]){
            {"format", 0, OPTION_CHOICE, offsetof(struct settings, format), "FORMAT",
             .help = "how to print the list",
             .choices = (const char *const[]){"table", "json", NULL}},
            {"problems", 0, OPTION_FLAG, offsetof(struct settings, problems_only),
             .help = "leave out the functions that are traced in full"},
            {"blocks", 0, OPTION_FLAG, offsetof(struct settings, with_blocks),
             .help = "show each function's basic blocks, or why `record --blocks` gets none"},
            {0}},
    .examples =
        (const struct command_example[]){
            {"fluoro list --problems python3", "see what fluoro can't fully trace in Python"}, {0}},
    .most_operands = 1,
    .run = run,
};
