#include "wasm/javascript.h"

#include "base/buffer.h"
#include "sys/output_file.h"

/* From embedded.S; each ends with a NUL. */
extern const char js_fluoro[], js_types[], js_probes[], js_trace[], js_writer[], js_xxh3[],
    js_pace[], js_run[];

struct script {
    const char *name, *text;
};

struct error *wasm_write_file(const char *path, const void *bytes, size_t size)
{
    struct output_file file;
    struct error *err = output_file_open(path, &file);
    if (err)
        return err;
    err = write_all(file.fd, bytes, size);
    err = err ? error_wrap(err, "%s", path) : output_file_commit(&file);
    output_file_close(&file);
    return err;
}

static struct error *write_scripts(const char *folder, const struct script *scripts, size_t count)
{
    struct error *err = NULL;
    for (size_t i = 0; i < count && !err; i++) {
        auto_free char *path = string_format("%s/%s", folder, scripts[i].name);
        err = wasm_write_file(path, scripts[i].text, strlen(scripts[i].text));
    }
    return err;
}

struct error *wasm_write_library(const char *folder)
{
    static const struct script scripts[] = {
        {WASM_LIBRARY_FILE, js_fluoro}, {"fluoro.d.mts", js_types}, {"probes.mjs", js_probes},
        {"trace.mjs", js_trace},        {"writer.mjs", js_writer},  {"xxh3.mjs", js_xxh3},
    };
    return write_scripts(folder, scripts, COUNT_OF(scripts));
}

struct error *wasm_write_runner(const char *folder)
{
    static const struct script scripts[] = {
        {WASM_RUNNER_FILE, js_run}, {"probes.mjs", js_probes}, {"pace.mjs", js_pace}};
    return write_scripts(folder, scripts, COUNT_OF(scripts));
}
