/* fluoro wasm: instruments a WebAssembly module for a host of the user's own. */
#include <errno.h>
#include <sys/stat.h>

#include "cli/commands/commands.h"
#include "cli/options/filter_option.h"
#include "cli/options/reading.h"
#include "cli/print/message.h"
#include "cli/print/terminal.h"
#include "cli/print/units.h"
#include "source/wasm/input.h"
#include "wasm/javascript.h"
#include "wasm/rewrite.h"

/* Before the umask. */
#define FOLDER_MODE 0777

enum clock {
    CLOCK_EXACT,
    CLOCK_NONE
};

struct settings {
    const char *output, *javascript;
    struct filter_option filter;
    enum clock clock;
    bool quiet;
};

static void print_summary(const struct settings *settings, const struct wasm_module *module,
                          const struct wasm_rewritten *result)
{
    struct terminal terminal = terminal_of(stderr);
    terminal_say(&terminal, STYLE_BOLD, "fluoro: wrote %s, %s (was %s); %s of %s functions are %s",
                 settings->output, format_size(result->bytes.count).text,
                 format_size(module->file.size).text, format_count(result->traced).text,
                 format_count(module->functions.count).text,
                 settings->clock == CLOCK_NONE ? "counted" : "traced");
    vector_each (note, &result->notes)
        terminal_say(&terminal, STYLE_YELLOW, "  note      %s", *note);
    size_t unnamed = 0;
    vector_each (function, &module->functions)
        unnamed += !function->name;
    if (unnamed > module->functions.count / 2)
        terminal_print_line(&terminal, STYLE_PLAIN, "  names     " WASM_NAMES_ADVICE);
    terminal_print_line(&terminal, STYLE_CYAN,
                        settings->javascript
                            ? "  next      load it with the Tracer of " WASM_LIBRARY_FILE
                            : "  next      load it with the Tracer of " WASM_LIBRARY_FILE
                              ", which `fluoro wasm --javascript DIR` writes");
}

static struct error *write_module(const char *path, const buffer *bytes)
{
    if (!means_standard_output(path)) {
        struct error *err = check_replaceable(path);
        return err ? err : wasm_write_file(path, bytes->items, bytes->count);
    }
    if (isatty(STDOUT_FILENO))
        return error_hint(error_new("a module is not for a terminal"), "name a file with -o");
    return write_all(STDOUT_FILENO, bytes->items, bytes->count);
}

static struct error *instrument(const struct settings *settings, const char *name)
{
    struct filter filter = {0};
    filter_option_apply(&settings->filter, &filter);
    struct wasm_rewrite_options options = {.host = HOST_EMBEDDER,
                                           .counts_only = settings->clock == CLOCK_NONE};
    struct wasm_input input;
    struct wasm_rewritten result = {0};
    struct error *err = wasm_input_open(name, &filter, &input);
    if (!err && (err = wasm_rewrite(&input.module, &options, &result)))
        err = error_wrap(err, "cannot take %s", name);
    if (!err)
        err = write_module(settings->output, &result.bytes);
    if (!err && !settings->quiet)
        print_summary(settings, &input.module, &result);
    wasm_rewritten_free(&result);
    wasm_input_close(&input);
    filter_free(&filter);
    return err;
}

static struct error *write_javascript(const char *folder)
{
    if (mkdir(folder, FOLDER_MODE) && errno != EEXIST)
        return error_hint(error_from_errno("cannot make the folder %s", folder),
                          "choose a place that you can write to");
    return wasm_write_library(folder);
}

static int run_with(const struct settings *settings, const char *name)
{
    if (!name && (settings->output || !settings->javascript))
        return command_misused(&wasm_command, error_new("name a module to instrument"));
    if (name && !settings->output)
        return command_misused(&wasm_command, error_new("name the new module with -o"));
    struct error *err = name ? instrument(settings, name) : NULL;
    if (!err && settings->javascript)
        err = write_javascript(settings->javascript);
    return exit_status_of(err);
}

static int run(char **words)
{
    struct settings settings = {0};
    struct arguments arguments;
    int status = command_parse(&wasm_command, words, &settings, &arguments)
                     ? run_with(&settings, arguments.operands[0])
                     : arguments.status;
    command_free_lists(&wasm_command, &settings);
    return status;
}

const struct command wasm_command = {
    .name = "wasm",
    .summary = "instrument a WebAssembly module for your own host",
    .usage = "IN.wasm -o OUT.wasm [OPTION…]",
    .description =
        "Adds probes to every function of a module. In node or a browser, load the result with "
        "fluoro's JavaScript, which gives a trace file:\n"
        "  import { Tracer } from './fluoro/fluoro.mjs';\n"
        "  const tracer = new Tracer();\n"
        "  tracer.install(); /* then load and use the module as always */\n"
        "  writeFileSync('trace.fluoro', tracer.trace());\n"
        "A WASI command needs none of this: `fluoro record prog.wasm` runs it.",
    .options =
        (const struct command_option[]){
            {"output", 'o', OPTION_TEXT, offsetof(struct settings, output), "FILE",
             .help = "where to write the new module; - is the standard output"},
            {"javascript", 0, OPTION_TEXT, offsetof(struct settings, javascript), "DIR",
             .help = "write fluoro.mjs, its types and what it imports into this folder"},
            FUNCTION_OPTIONS(struct settings),
            {"clock", 0, OPTION_CHOICE, offsetof(struct settings, clock), "CLOCK",
             .help = "time each call (default), or only count",
             .choices = (const char *const[]){"exact", "none", NULL}},
            {"quiet", 'q', OPTION_FLAG, offsetof(struct settings, quiet),
             .help = "print no summary"},
            {0}},
    .examples =
        (const struct command_example[]){
            {"fluoro wasm sql-wasm.wasm -o traced.wasm --javascript fluoro",
             "instrument a library, and get the JavaScript"},
            {"fluoro wasm app.wasm -o counted.wasm --clock none", "count calls, at full speed"},
            {0}},
    .most_operands = 1,
    .run = run,
};
