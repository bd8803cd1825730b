/* Describes the program's own zones in the trace. */
#include <fcntl.h>

#include "names/demangle.h"
#include "names/names.h"
#include "source/modules/naming.h"
#include "source/modules/selection.h"

/* The module of the zones that name none. */
static const char no_module[] = "zones";

static struct zone_module *module_of(struct modules *modules, struct trace_writer *writer,
                                     const char *path)
{
    vector_each (known, &modules->of_zones)
        if (strcmp(known->path, path) == 0)
            return known;
    struct zone_module module = {.path = string_copy(path), .id = modules->described_count++};
    auto_close int fd = path[0] == '/' ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    auto_error struct error *err = fd < 0 ? NULL : image_open(fd, &module.image);
    if (fd >= 0 && !err)
        module.names = names_open(path, module.image.bytes, module.image.size, NULL);
    trace_write_module(
        writer,
        &(struct trace_module){.id = module.id, .path = path, .build_id = module.image.build_id});
    vector_push(&modules->of_zones, module);
    return vector_last(&modules->of_zones);
}

bool modules_find_probed(struct modules *modules, const struct zone_name *name, uint32_t *number)
{
    const struct module *module = NULL;
    pthread_mutex_lock(&modules->lock);
    vector_each (each, &modules->all)
        if (!*name->name && (*each)->is_traced && strcmp((*each)->path, name->module) == 0)
            module = *each;
    pthread_mutex_unlock(&modules->lock);
    if (!module)
        return false;
    uint32_t function = 0;
    auto_error struct error *err = module_function_at(module, name->address, &function);
    *number = module->first_function + function;
    return !err;
}

void modules_introduce_zone(struct modules *modules, struct trace_writer *writer,
                            const struct zone_name *name, uint32_t id)
{
    const struct zone_module *module =
        module_of(modules, writer, *name->module ? name->module : no_module);
    struct trace_function function = {.id = id,
                                      .module = module->id,
                                      .address = name->address,
                                      .name = name->name,
                                      .file = name->file,
                                      .line = name->line};
    const char *symbol =
        !*name->name && module->names ? names_symbol(module->names, name->address) : NULL;
    auto_free char *demangled = symbol ? demangle(symbol) : NULL;
    function.name = demangled ? demangled : function.name;
    if (symbol && !*name->file &&
        !names_source(module->names, name->address, &function.file, &function.line))
        function.file = "";
    trace_write_function(writer, &function);
}
