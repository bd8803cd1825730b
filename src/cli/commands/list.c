/* fluoro list: what would be traced in a binary, and why not. */
#include <fcntl.h>
#include <inttypes.h>

#include "cli/commands/commands.h"
#include "cli/commands/list_wasm.h"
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

enum format {
    FORMAT_TABLE,
    FORMAT_JSON
};

struct settings {
    enum format format;
    bool problems_only, with_blocks;
};

struct listing {
    const char *path;
    struct image image;
    struct plan plan;
    struct names *names;
    bool problems_only, with_blocks;
};

static uint64_t address_of(const struct listing *listing, const struct plan_function *function)
{
    return listing->image.code_span.start + function->address;
}

static char *name_of(const struct listing *listing, const struct plan_function *function)
{
    uint64_t address = address_of(listing, function);
    const char *symbol = names_symbol(listing->names, address);
    return symbol ? demangle(symbol)
                  : string_format("%s+0x%" PRIx64, basename(listing->path), address);
}

static bool is_listed(const struct listing *listing, const struct plan_function *function)
{
    return !listing->problems_only || function->reason != REASON_NONE || function->block_refusal;
}

static size_t block_count_of(const struct listing *listing, const struct plan_function *function)
{
    size_t count;
    plan_blocks_of(&listing->plan, function - listing->plan.functions.items, &count);
    return count;
}

static const char *reason_of(const struct plan_function *function)
{
    return function->reason != REASON_NONE ? reason_text(function->reason)
                                           : refusal_text(function->block_refusal);
}

static size_t count_with_status(const struct plan *plan, enum function_status status)
{
    size_t count = 0;
    vector_each (function, &plan->functions)
        count += reason_status(function->reason) == status;
    return count;
}

static void print_json(const struct listing *listing)
{
    struct json json = {.out = stdout};
    json_begin_object(&json, NULL);
    json_string(&json, "path", listing->path);
    json_string(&json, "build_id", listing->image.build_id);
    json_number(&json, "failed_verifications", listing->plan.totals.failed_verifications);
    json_number(&json, "missed_syscalls", listing->plan.totals.missed_syscalls);
    json_begin_object(&json, "totals");
    json_number(&json, "functions", listing->plan.functions.count);
    for (enum function_status status = STATUS_FULL; status <= STATUS_REFUSED; status++)
        json_number(&json, status_text(status), count_with_status(&listing->plan, status));
    json_end_object(&json);
    json_begin_array(&json, "functions");
    vector_each (function, &listing->plan.functions) {
        if (!is_listed(listing, function))
            continue;
        auto_free char *name = name_of(listing, function);
        json_begin_object(&json, NULL);
        json_string(&json, "name", name);
        json_number(&json, "address", address_of(listing, function));
        json_number(&json, "size", function->size);
        json_string(&json, "status", status_text(reason_status(function->reason)));
        json_string(&json, "reason", reason_text(function->reason));
        if (listing->with_blocks) {
            json_number(&json, "blocks", block_count_of(listing, function));
            json_string(&json, "blocks_reason", refusal_text(function->block_refusal));
        }
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
}

static void print_totals(const struct listing *listing, const struct terminal *terminal)
{
    const struct plan *plan = &listing->plan;
    size_t unnamed = 0, all = plan->functions.count, full = count_with_status(plan, STATUS_FULL);
    vector_each (function, &plan->functions)
        unnamed += !names_symbol(listing->names, address_of(listing, function));
    auto_free char *totals = string_format(
        "%s function%s: %s full (%s), %s entry-only, %s refused", format_count(all).text,
        plural(all), format_count(full).text, format_share(full, all).text,
        format_count(count_with_status(plan, STATUS_ENTRY_ONLY)).text,
        format_count(count_with_status(plan, STATUS_REFUSED)).text);
    terminal_print_line(terminal, STYLE_BOLD, totals);
    if (listing->with_blocks) {
        size_t probed = 0;
        vector_each (function, &plan->functions)
            probed += block_count_of(listing, function) > 0;
        auto_free char *blocks = string_format(
            "%s (%s) can have their blocks recorded, %s in all", format_count(probed).text,
            format_share(probed, all).text, format_count(plan->blocks.count).text);
        terminal_print_line(terminal, STYLE_BOLD, blocks);
    }
    if (listing->image.untraceable)
        terminal_print_line(terminal, STYLE_YELLOW, listing->image.untraceable);
    if (unnamed > all / 2) {
        auto_free char *advice = names_advice(listing->path);
        terminal_print_line(terminal, STYLE_DIM, advice);
    }
}

static void print_table(const struct listing *listing)
{
    const struct table_column columns[] = {
        {"address", COLUMN_NUMBER, 0, 0},
        {listing->with_blocks ? "blocks" : "size", COLUMN_NUMBER, 0, 1},
        {"status", COLUMN_TEXT, 0, 0},
        {"function", COLUMN_NAME, 24, 0},
        {"reason", COLUMN_TEXT, 32, 0},
    };
    static const enum style styles[] = {STYLE_GREEN, STYLE_YELLOW, STYLE_RED};
    struct table table = {.columns = columns, .column_count = COUNT_OF(columns)};
    vector_each (function, &listing->plan.functions) {
        if (!is_listed(listing, function))
            continue;
        enum function_status status = reason_status(function->reason);
        auto_free char *address = string_format("0x%" PRIx64, address_of(listing, function));
        auto_free char *name = name_of(listing, function);
        table_add(&table, STYLE_DIM, address);
        table_add(
            &table, STYLE_PLAIN,
            format_count(listing->with_blocks ? block_count_of(listing, function) : function->size)
                .text);
        table_add(&table, styles[status], status_text(status));
        table_add(&table, STYLE_PLAIN, name);
        table_add(&table, STYLE_DIM, reason_of(function));
    }
    struct pager pager = pager_open();
    table_print(&table, &pager.terminal);
    print_totals(listing, &pager.terminal);
    pager_close(&pager);
}

static void plan_all_blocks(struct listing *listing, struct plan_options options)
{
    options.wants_blocks_count = listing->plan.functions.count;
    auto_free bool *all = allocate(options.wants_blocks_count, sizeof *all);
    options.wants_blocks = memset(all, true, options.wants_blocks_count);
    plan_free(&listing->plan);
    plan_cache_get(&listing->image, &options, &listing->plan);
}

static struct error *list(const char *name, const struct settings *settings)
{
    if (wasm_input_is_meant(name))
        return list_wasm(name, settings->format == FORMAT_JSON, settings->problems_only);
    auto_free char *found = NULL;
    struct error *err = access(name, F_OK) ? program_find(name, &found) : NULL;
    if (err)
        return err;
    auto_free char *path = realpath(found ? found : name, NULL);
    auto_close int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0)
        return error_hint(error_from_errno("cannot open %s", name),
                          "name a file that you can read");
    struct listing listing = {.path = path,
                              .problems_only = settings->problems_only,
                              .with_blocks = settings->with_blocks};
    err = image_open(fd, &listing.image);
    if (err)
        return error_wrap(err, "cannot list %s", name);

    struct progress_bar bar;
    struct plan_options options = {.progress = progress_bar_start(&bar), .widens_entries = true};
    plan_cache_get(&listing.image, &options, &listing.plan);
    if (settings->with_blocks)
        plan_all_blocks(&listing, options);
    listing.names = names_open(path, listing.image.bytes, listing.image.size, options.progress);
    if (settings->format == FORMAT_JSON)
        print_json(&listing);
    else
        print_table(&listing);
    names_close(listing.names);
    plan_free(&listing.plan);
    image_close(&listing.image);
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
