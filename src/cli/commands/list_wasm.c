#include "cli/commands/list_wasm.h"

#include <inttypes.h>

#include "cli/print/json.h"
#include "cli/print/pager.h"
#include "cli/print/table.h"
#include "cli/print/units.h"
#include "source/wasm/input.h"
#include "wasm/rewrite.h"

static const char *status_of(const struct wasm_function *function)
{
    return function->is_selected ? "full" : "refused";
}

static const char *reason_of(const struct wasm_function *function)
{
    return function->is_selected ? "" : "at an engine's limit on size or on locals";
}

static void print_json(const struct wasm_input *input, bool problems_only)
{
    struct json json = {.out = stdout};
    json_begin_object(&json, NULL);
    json_string(&json, "path", input->path);
    json_string(&json, "build_id", input->module.build_id);
    json_begin_array(&json, "functions");
    vector_each (function, &input->module.functions) {
        if (problems_only && function->is_selected)
            continue;
        auto_free char *name = wasm_input_name(input, function);
        json_begin_object(&json, NULL);
        json_string(&json, "name", name);
        json_number(&json, "address", function->offset);
        json_number(&json, "size", function->body.size);
        json_string(&json, "status", status_of(function));
        json_string(&json, "reason", reason_of(function));
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
}

static void print_table(const struct wasm_input *input, bool problems_only, uint32_t refused)
{
    static const struct table_column columns[] = {
        {"offset", COLUMN_NUMBER, 0, 0}, {"size", COLUMN_NUMBER, 0, 1},
        {"status", COLUMN_TEXT, 0, 0},   {"function", COLUMN_NAME, 24, 0},
        {"reason", COLUMN_TEXT, 32, 0},
    };
    const struct wasm_module *module = &input->module;
    struct table table = {.columns = columns, .column_count = COUNT_OF(columns)};
    vector_each (function, &module->functions) {
        if (problems_only && function->is_selected)
            continue;
        auto_free char *offset = string_format("0x%" PRIx64, function->offset);
        auto_free char *name = wasm_input_name(input, function);
        table_add(&table, STYLE_DIM, offset);
        table_add(&table, STYLE_PLAIN,
                  function->body.size ? format_count(function->body.size).text : "import");
        table_add(&table, function->is_selected ? STYLE_GREEN : STYLE_RED, status_of(function));
        table_add(&table, STYLE_PLAIN, name);
        table_add(&table, STYLE_DIM, reason_of(function));
    }
    auto_free char *totals =
        string_format("%s function%s: %s imported, %s refused",
                      format_count(module->functions.count).text, plural(module->functions.count),
                      format_count(module->imported_functions).text, format_count(refused).text);
    struct pager pager = pager_open();
    table_print(&table, &pager.terminal);
    terminal_print_line(&pager.terminal, STYLE_BOLD, totals);
    pager_close(&pager);
}

struct error *list_wasm(const char *name, bool as_json, bool problems_only)
{
    struct filter everything = {0};
    struct wasm_input input;
    struct wasm_rewritten trial = {0};
    struct error *err = wasm_input_open(name, &everything, &input);
    if (!err && (err = wasm_rewrite(&input.module, &(struct wasm_rewrite_options){0}, &trial)))
        err = error_wrap(err, "cannot list %s", name);
    if (!err && as_json)
        print_json(&input, problems_only);
    else if (!err)
        print_table(&input, problems_only, trial.refused);
    wasm_rewritten_free(&trial);
    wasm_input_close(&input);
    return err;
}
