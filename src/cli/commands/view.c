/* fluoro view: a trace on a timeline, in the browser, in a file, or in Tracy. */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "cli/commands/annotate.h"
#include "cli/commands/commands.h"
#include "cli/options/quantity.h"
#include "cli/options/tracy_option.h"
#include "cli/print/message.h"
#include "cli/print/units.h"
#include "sys/output_file.h"
#include "view/page.h"
#include "view/server.h"

/* Small enough for an email. */
#define USUAL_SIZE_MB 10
/* Browsers give up on a text of half a gigabyte. */
#define MOST_SIZE_MB 200
#define BYTES_PER_MB 1000000

struct settings {
    struct selection selection;
    struct tracy_option tracy;
    const char *output;
    uint64_t most_bytes, port;
    bool no_browser;
};

static struct error *parse_page_size(const char *text, void *field)
{
    uint64_t *bytes = field;
    auto_free char *in_megabytes = string_format("%s MB", text);
    auto_error struct error *has_own_unit = parse_size(in_megabytes, bytes);
    struct error *error = has_own_unit ? parse_size(text, bytes) : NULL;
    if (error)
        return error;
    if (!*bytes)
        return error_hint(error_new("no page fits in '%s'", text), "give a size such as 5MB");
    if (*bytes > MOST_SIZE_MB * BYTES_PER_MB)
        return error_hint(error_new("a browser cannot open a page of over %d MB", MOST_SIZE_MB),
                          "for more detail, choose a part with --from, --to or --thread");
    return NULL;
}

static struct error *check_options(const void *context)
{
    const struct settings *settings = context;
    if (settings->tracy.address &&
        (settings->output || settings->most_bytes || settings->port || settings->no_browser))
        return error_hint(error_new("-o, --size, --port and --no-browser are for the web page"),
                          "leave them out, or leave out --tracy");
    if (settings->most_bytes && !settings->output)
        return error_hint(error_new("--size limits a saved page"), "name one with -o page.html");
    if (settings->output && settings->port)
        return error_hint(error_new("-o writes a file, and listens on no port"),
                          "leave out --port");
    if (settings->port > UINT16_MAX)
        return error_new("--port %" PRIu64 " is above %d", settings->port, UINT16_MAX);
    return tracy_option_check(&settings->tracy);
}

static struct error *write_code(struct trace *trace, const struct selection *selection,
                                uint32_t function, struct progress *progress, buffer *out)
{
    auto_free char *json = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&json, &size);
    if (!stream)
        return error_from_errno("cannot annotate");
    struct block_graphs graphs = {0};
    trace->damaged |= !block_graphs_load(&graphs, &trace->described);
    struct annotation annotation;
    struct error *error =
        annotation_build(trace, selection, &graphs, function, progress, &annotation);
    if (!error)
        annotation_write_json(&annotation, stream);
    annotation_free(&annotation);
    block_graphs_free(&graphs);
    fclose(stream);
    buffer_bytes(out, json, size);
    return error;
}

static void say_what_was_saved(const char *path, const struct saved_page *page)
{
    struct terminal terminal = terminal_of(stderr);
    terminal_say(&terminal, STYLE_BOLD, "fluoro: wrote %s, %s", path,
                 format_size(page->html.count).text);
    if (page->merged_ns)
        fprintf(
            stderr,
            "  its timeline merges calls and events shorter than %s; its tables count them all\n"
            "  for more detail, raise --size, or choose a part with --from, --to or --thread\n",
            format_duration(page->merged_ns).text);
    else
        fputs("  nothing was merged: its timeline has every call\n", stderr);
    if (page->without_code)
        fprintf(stderr, "  the code of %s was left out\n",
                format_counted(page->without_code, "function").text);
}

static struct error *save(const struct settings *settings, struct viewer *viewer,
                          struct progress *progress)
{
    bool is_stdout = means_standard_output(settings->output);
    struct output_file file = {.fd = STDOUT_FILENO};
    struct error *error = is_stdout ? NULL : check_replaceable(settings->output);
    if (error || (!is_stdout && (error = output_file_open(settings->output, &file))))
        return error;
    overview_build(&viewer->overview, progress);
    struct saved_page page;
    size_t most_bytes = settings->most_bytes ? settings->most_bytes : USUAL_SIZE_MB * BYTES_PER_MB;
    error = page_save(viewer, &settings->selection, most_bytes, progress, &page);
    if (!error && (error = write_all(file.fd, page.html.items, page.html.count)))
        error = error_wrap(error, "%s", settings->output);
    if (!error && !is_stdout)
        error = output_file_commit(&file);
    if (!is_stdout)
        output_file_close(&file);
    if (!error)
        say_what_was_saved(is_stdout ? "the page" : settings->output, &page);
    vector_free(&page.html);
    return error;
}

static bool is_set(const char *variable)
{
    const char *value = getenv(variable);
    return value && *value;
}

/* In a session of its own, so that Ctrl-C here doesn't close the user's browser. */
static void open_browser(char *url)
{
    if (!is_set("BROWSER") && !is_set("DISPLAY") && !is_set("WAYLAND_DISPLAY"))
        return;
    auto_free char *program = string_copy(is_set("BROWSER") ? getenv("BROWSER") : "xdg-open");
    program[strcspn(program, ":")] = 0;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    int failure =
        posix_spawnp(NULL, program, &actions, &attributes, (char *[]){program, url, NULL}, environ);
    if (failure)
        print_warning("cannot run %s: %s; open the URL yourself", program, strerror(failure));
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
}

/* web/store.js reads the part after the `#`. */
static char *url_at(const char *url, const struct selection *selection)
{
    auto_vector buffer part = {0};
    if (selection->from_ns)
        buffer_format(&part, "&from=%" PRIu64, selection->from_ns);
    if (selection->to_ns != SELECTION_NO_END)
        buffer_format(&part, "&to=%" PRIu64, selection->to_ns);
    if (selection->tid)
        buffer_format(&part, "&thread=%" PRIu64, selection->tid);
    buffer_text(&part, selection->raw ? "&raw=1" : "");
    return part.count ? string_format("%s#%s", url, buffer_finish(&part) + 1) : string_copy(url);
}

static struct error *serve(const struct settings *settings, struct viewer *viewer)
{
    /* Before any thread starts, so that they all leave these to this one. */
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGINT);
    sigaddset(&awaited, SIGTERM);
    sigaddset(&awaited, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &awaited, NULL);
    struct web_server *server;
    struct error *error = web_server_start(viewer, settings->port, &server);
    if (error)
        return error;
    auto_free char *url = url_at(web_server_url(server), &settings->selection);
    struct terminal terminal = terminal_of(stderr);
    terminal_say(&terminal, STYLE_PLAIN, "fluoro: serving %s until Ctrl-C, at",
                 viewer->trace->path);
    puts(url);
    fflush(stdout);
    if (!settings->no_browser)
        open_browser(url);
    for (int number; sigwait(&awaited, &number) == 0 && number == SIGCHLD;)
        waitpid(-1, NULL, WNOHANG);
    pthread_sigmask(SIG_UNBLOCK, &awaited, NULL);
    web_server_stop(server);
    return NULL;
}

static struct error *show(struct reading *reading, void *context)
{
    struct settings *settings = context;
    if (settings->tracy.address)
        return require_timed_calls(reading->trace, "Tracy")
                   ?: tracy_option_serve(&settings->tracy, reading->trace, &settings->selection);
    auto_free char *command = trace_command_line(reading->trace);
    struct viewer viewer = {.trace = reading->trace, .command = command, .write_code = write_code};
    overview_init(&viewer.overview, reading->trace);
    struct error *error =
        settings->output ? save(settings, &viewer, reading->progress) : serve(settings, &viewer);
    reading->trace->damaged |= viewer.overview.stitch.has_gaps;
    overview_free(&viewer.overview);
    return error;
}

static int run(char **words)
{
    struct settings settings = {.selection = SELECT_ALL};
    return reading_run(&view_command, words, &settings, &settings.selection, check_options, show);
}

static const struct command_option options[] = {
    {"output", 'o', OPTION_TEXT, offsetof(struct settings, output), "PAGE",
     .help = "write one HTML file that stands alone, and serve nothing"},
    {"size", 0, OPTION_QUANTITY, offsetof(struct settings, most_bytes), "SIZE",
     .parse = parse_page_size,
     .help = "the most that this file may take (default: 10MB); a bare number is in MB"},
    {"port", 0, OPTION_NUMBER, offsetof(struct settings, port), "PORT",
     .help = "listen on this port of 127.0.0.1 (default: any)"},
    {"no-browser", 0, OPTION_FLAG, offsetof(struct settings, no_browser),
     .help = "only print the URL"},
    TRACY_OPTIONS(struct settings),
    SELECTION_OPTIONS(struct settings),
    {0},
};

static const struct command_example examples[] = {
    {"fluoro view", "open trace.fluoro in the browser"},
    {"fluoro view -o slow.html --from 1.2s --to 1.3s", "one file to send to a colleague"},
    {"fluoro view --tracy", "serve trace.fluoro; then press Connect in Tracy"},
    {"fluoro view --tracy=9000 --min-time 10us run.fluoro", "the longer calls, on another port"},
    {0},
};

const struct command view_command = {
    .name = "view",
    .summary = "explore a trace in the browser, or in Tracy",
    .usage = "[OPTION…] [FILE]",
    .description =
        "Opens FILE (default: " DEFAULT_TRACE ") in the browser, with a timeline, a flame "
        "graph, tables and histograms, and serves it on 127.0.0.1 until Ctrl-C. --from, "
        "--to and --thread say where the page opens, or what -o saves.\n"
        "With --tracy, serves it to the Tracy profiler or its `tracy-capture` instead, "
        "and ends once a viewer has all of it.",
    .options = options,
    .examples = examples,
    .most_operands = 1,
    .run = run,
};
