/* A recorder reads debug files only when its program has ended, and a viewer asks for each name
 * once. So while a trace grows, we look in them ourselves, which costs the program nothing. */
#include "tracy/source.h"

#include <fcntl.h>

#include "base/text.h"
#include "binary/image.h"
#include "names/demangle.h"
#include "names/names.h"

struct module_names {
    struct image image;
    struct names *names; /* NULL if the file is not the one that ran */
};

static struct module_names *open_module(const struct trace_module *module)
{
    struct module_names *opened = allocate(1, sizeof *opened);
    auto_close int fd = open(module->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return opened;
    auto_error struct error *error = image_open(fd, &opened->image);
    if (!error && strcmp(opened->image.build_id, module->build_id) == 0)
        opened->names = names_open(module->path, opened->image.bytes, opened->image.size, NULL);
    return opened;
}

/* NULL where the trace says all that can be known. */
static struct names *names_for(struct tracy_source *source, const struct trace_function *function)
{
    const struct descriptions *described = &source->trace->described;
    if (!source->is_growing || *function->file || !function->address ||
        function->module >= described->modules.count ||
        function->flags & (FUNCTION_SYSTEM_CALL | FUNCTION_KERNEL | FUNCTION_IMPORT))
        return NULL;
    vector_resize(&source->modules, described->modules.count);
    struct module_names **module = &source->modules.items[function->module];
    if (!*module)
        *module = open_module(&described->modules.items[function->module]);
    return (*module)->names;
}

struct tracy_place tracy_source_place(struct tracy_source *source, uint32_t function)
{
    const struct trace *trace = source->trace;
    function = MIN(function, trace_unknown_function(trace));
    const struct trace_function *described = &trace->described.functions.items[function];
    struct names *names = names_for(source, described);

    const char *symbol =
        names && !*described->name ? names_symbol(names, described->address) : NULL;
    auto_free char *demangled = symbol ? demangle(symbol) : NULL;
    const char *file;
    uint32_t line;
    if (!names || !names_source(names, described->address, &file, &line)) {
        file = described->file;
        line = described->line;
    }
    /* Not the module's path, which the viewer would load as a source file. */
    const char *module = trace_module_name(trace, function);
    auto_free char *stand_in = string_format("<%s>", described->flags & FUNCTION_KERNEL ? "kernel"
                                                     : *module                          ? module
                                                               : "unknown");
    return (struct tracy_place){
        .name = text_printable(demangled ? demangled : trace_function_name(trace, function)),
        .file = text_printable(*file ? file : stand_in),
        .line = line,
    };
}

const char *tracy_source_program(const struct tracy_source *source)
{
    const struct descriptions *described = &source->trace->described;
    return described->command.count ? basename(described->command.items[0]) : "fluoro";
}

void tracy_source_free(struct tracy_source *source)
{
    vector_each (module, &source->modules) {
        if (!*module)
            continue;
        names_close((*module)->names);
        image_close(&(*module)->image);
        free(*module);
    }
    vector_free(&source->modules);
}
