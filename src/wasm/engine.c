#include "wasm/engine.h"

#include <fcntl.h>
#include <sys/resource.h>

#include "base/text.h"
#include "sys/program.h"
#include "wasm/javascript.h"

/* Four times node's own, since probes make frames larger. */
#define NODE_STACK_BYTES (4U << 20)

struct engine_kind {
    const char *name;
    enum wasm_host host;
    const char *stream_path;
    const char *folder_option;
    const char *folder_separator; /* between the host's name and the guest's; NULL for two words */
    bool needs_dashes;            /* before the guest's arguments */
    bool shows_path;
};

/* In the order in which they are looked for. wasmer mounts folders in one tree, and preopens its
 * root; wasmtime preopens each. */
static const struct engine_kind kinds[] = {
    {"node", HOST_RUNNER, NULL, "--dir", NULL, true, false},
    {"wasmtime", HOST_WASI, WASM_STREAM_NAME, "--dir", "::", false, false},
    {"wasmer", HOST_WASI, WASM_STREAM_NAME "/" WASM_STREAM_NAME, "--volume", ":", true, true},
};

static struct error *find_as(const struct engine_kind *kind, const char *name,
                             struct wasm_engine *engine)
{
    *engine = (struct wasm_engine){NULL, kind, kind->host, kind->stream_path, kind->shows_path};
    return program_find(name, &engine->path);
}

struct error *wasm_engine_find(const char *name, struct wasm_engine *engine)
{
    for (const struct engine_kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
        if (name && !text_starts_with(basename(name), kind->name))
            continue;
        struct error *err = find_as(kind, name ? name : kind->name, engine);
        if (!err)
            return NULL;
        if (name)
            return error_hint(err, "install %s, or give its path with --engine", kind->name);
        error_free(err);
    }
    if (name)
        return error_hint(error_new("'%s' is not an engine that fluoro knows", name),
                          "use --engine node, wasmtime or wasmer, or the path of one");
    return error_hint(error_new("no WebAssembly engine was found in PATH"),
                      "install node (`apt install nodejs`), wasmtime or wasmer");
}

struct error *wasm_engine_check(const struct wasm_engine *engine, const struct wasm_module *module)
{
    static const char own_host[] =
        "instrument it with `fluoro wasm`, and load it from its own JavaScript";
    if (!wasm_find_export(module, "_start", KIND_FUNCTION))
        return error_hint(error_new("it is not a WASI command: it exports no _start"), own_host);
    if (engine->host == HOST_WASI)
        return NULL;
    vector_each (import, &module->imports)
        if (!wasm_span_is(import->module, "wasi_snapshot_preview1") &&
            !wasm_span_is(import->module, "wasi_unstable"))
            return error_hint(error_new("it imports %.*s.%.*s, which is not part of WASI",
                                        (int)import->module.size, import->module.bytes,
                                        (int)import->name.size, import->name.bytes),
                              own_host);
    if (!wasm_find_export(module, "memory", KIND_MEMORY))
        return error_hint(error_new("it is not a WASI command: it exports no memory"), own_host);
    return NULL;
}

static void add(owned_words *words, const char *word)
{
    vector_push(words, string_copy(word));
}

static void add_folder(const struct engine_kind *kind, const char *host, const char *guest,
                       owned_words *words)
{
    add(words, kind->folder_option);
    if (kind->folder_separator) {
        vector_push(words, string_format("%s%s%s", host, kind->folder_separator, guest));
    } else {
        add(words, host);
        add(words, guest);
    }
}

static struct error *add_users_folder(const struct engine_kind *kind, const char *text,
                                      owned_words *words)
{
    const char *separator = strstr(text, "::");
    auto_free char *host =
        separator ? string_format("%.*s", (int)(separator - text), text) : string_copy(text);
    auto_close int fd = open(host, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return error_hint(error_from_errno("cannot open the folder %s", host),
                          "--dir takes a folder, as HOST or HOST::GUEST");
    add_folder(kind, host, separator ? separator + 2 : host, words);
    return NULL;
}

static void add_variable(const char *text, owned_words *words)
{
    bool has_value = strchr(text, '=');
    const char *own = has_value ? NULL : getenv(text);
    if (!has_value && !own)
        return;
    add(words, "--env");
    vector_push(words, own ? string_format("%s=%s", text, own) : string_copy(text));
}

static void add_node_options(owned_words *words)
{
    add(words, "--no-warnings"); /* that WASI is experimental */
    struct rlimit stack;
    if (getrlimit(RLIMIT_STACK, &stack) == 0 && stack.rlim_cur >= 2 * NODE_STACK_BYTES)
        vector_push(words, string_format("--stack-size=%u", NODE_STACK_BYTES >> 10));
}

struct error *wasm_engine_command(const struct wasm_engine *engine,
                                  const struct wasm_launch *launch, const struct wasm_files *files,
                                  owned_words *words)
{
    const struct engine_kind *kind = engine->kind;
    bool is_node = kind->host == HOST_RUNNER;
    add(words, engine->path);
    if (is_node)
        add_node_options(words);
    else
        add(words, "run");
    for (const char *const *option = launch->engine_options; *option; option++)
        add(words, *option);
    if (is_node) {
        vector_push(words, string_format("%s/" WASM_RUNNER_FILE, files->folder));
        add(words, files->module);
        vector_push(words, string_format("%d", files->stream_fd));
    }
    for (const char *const *variable = launch->variables; *variable; variable++)
        add_variable(*variable, words);
    for (const char *const *folder = launch->folders; *folder; folder++) {
        struct error *err = add_users_folder(kind, *folder, words);
        if (err)
            return err;
    }
    if (!is_node) {
        auto_free char *folder = string_format("%s/" WASM_STREAM_NAME, files->folder);
        add_folder(kind, folder, "/" WASM_STREAM_NAME, words);
        add(words, files->module);
    }
    if (kind->needs_dashes)
        add(words, "--");
    /* The others give the guest its file's name as its own. */
    for (char *const *word = launch->command + !is_node; *word; word++)
        add(words, *word);
    vector_push(words, NULL);
    return NULL;
}
