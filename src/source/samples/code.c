#include "source/samples/code.h"

#include "isa/decode.h"
#include "names/demangle.h"
#include "source/modules/exports.h"
#include "source/modules/naming.h"
#include "source/modules/selection.h"
#include "sys/descriptor.h"

/* Keys among the trace's functions, for those that are in no plan. */
#define FIRST_KEY (6ULL << 40)

void sampled_code_free(struct sampled_code *code)
{
    vector_each (item, &code->files) {
        struct sampled_file *file = *item;
        lister_free(&file->lister);
        map_free(&file->inlined_ids);
        if (file->owns_module)
            module_free(file->module);
        frame_index_free(&file->frames);
        vector_free(&file->functions);
        vector_free(&file->sites);
        map_free(&file->function_places);
        map_free(&file->site_places);
        for (size_t i = 0; i < file->exports.capacity; i++)
            free((char *)file->exports.entries[i].value);
        map_free(&file->exports);
        free(file);
    }
    vector_free(&code->files);
    map_free(&code->moved);
}

struct sampled_file *sampled_file_of(struct sampled_code *code, struct module *module)
{
    vector_each (file, &code->files)
        if ((*file)->module == module)
            return *file;
    struct sampled_file *file = allocate(1, sizeof *file);
    file->module = file->lister.module = module;
    return vector_push(&code->files, file);
}

static struct sampled_file *add_own(struct sampled_code *code, char *path, struct image image)
{
    struct module *module = allocate(1, sizeof *module);
    *module = (struct module){.path = path, .image = image};
    module->description = (struct trace_module){.path = path, .build_id = module->image.build_id};
    struct sampled_file *file = sampled_file_of(code, module);
    file->owns_module = true;
    return file;
}

struct sampled_file *sampled_file_open(struct sampled_code *code, int fd)
{
    struct stat identity;
    if (fstat(fd, &identity))
        return NULL;
    vector_each (file, &code->files)
        if (module_is_file((*file)->module, &identity))
            return *file;
    struct module *planned = NULL;
    pthread_mutex_lock(&code->modules->lock);
    vector_each (module, &code->modules->all)
        planned = module_is_file(*module, &identity) ? *module : planned;
    pthread_mutex_unlock(&code->modules->lock);
    if (planned)
        return sampled_file_of(code, planned);
    struct image image;
    auto_error struct error *err = image_open(fd, &image);
    if (err) {
        image_close(&image);
        return NULL;
    }
    struct sampled_file *file = add_own(code, descriptor_path(fd), image);
    file->module->identity = identity;
    return file;
}

struct sampled_file *sampled_file_named(struct sampled_code *code, const char *name)
{
    vector_each (file, &code->files)
        if ((*file)->owns_module && strcmp((*file)->module->path, name) == 0)
            return *file;
    return add_own(code, string_copy(name), (struct image){.soname = ""});
}

struct sampled_file *sampled_file_of_system(struct sampled_code *code, const char *name)
{
    struct sampled_file *file = sampled_file_named(code, name);
    size_t size;
    const void *bytes = file->module->image.bytes ? NULL : process_system_code(&size);
    if (bytes)
        error_free(image_parse(bytes, size, &file->module->image));
    return file;
}

/* An export that only jumps on lends its name to where it goes, unless that has its own. */
static void take_export(void *context, uint64_t address, const char *symbol)
{
    struct sampled_file *file = context;
    uint64_t *name = map_insert(&file->exports, address);
    if (*name)
        return;
    *name = (uint64_t)string_copy(symbol);
    struct cursor code = image_at(&file->module->image, address);
    struct insn insn;
    if (file->owns_module && cursor_left(&code) &&
        insn_decode(code.at, cursor_left(&code), address, &insn) && insn.kind == INSN_JUMP)
        take_export(context, insn.target, symbol);
}

/* What the file itself tells. Debug files would keep the drain waiting. */
static char *quick_name(struct sampled_file *file, uint64_t address, bool is_thunk)
{
    struct module *module = file->module;
    if (!address)
        return string_copy(module->image.bytes ? "[unknown]" : module->path);
    if (is_thunk)
        return lister_import_name(&file->lister, address);
    if (!file->exports.count)
        exports_each(&module->image, &(struct map){0}, take_export, file);
    const uint64_t *symbol = map_find(&file->exports, address);
    return symbol ? demangle((const char *)*symbol) : NULL;
}

void sampled_function_write(struct trace_writer *writer, const struct sampled_file *file,
                            const struct sampled_function *function, const char *name)
{
    trace_write_function(writer,
                         &(struct trace_function){.id = function->id,
                                                  .module = file->module->description.id,
                                                  .address = function->code.start,
                                                  .size = function->code.end - function->code.start,
                                                  .flags = FUNCTION_UNCOUNTED,
                                                  .name = name,
                                                  .file = ""});
}

static void introduce(struct sampled_code *code, struct sink sink, struct sampled_file *file,
                      struct sampled_function *function, bool is_thunk)
{
    struct module *module = file->module;
    if (function->index != NO_INDEX) {
        uint32_t number = module->first_function + function->index;
        const uint64_t *known = map_find(sink.function_ids, number);
        function->id = known ? *known : sink.function_ids->count;
        function->is_named = true;
        if (!known)
            modules_introduce(code->modules, sink.writer, number, function->id);
        *map_insert(sink.function_ids, number) = function->id;
        return;
    }
    function->id = sink.function_ids->count;
    *map_insert(sink.function_ids, FIRST_KEY + function->id) = function->id;
    modules_describe(code->modules, sink.writer, module);
    auto_free char *name = quick_name(file, function->code.start, is_thunk);
    function->is_named = name;
    sampled_function_write(sink.writer, file, function, name);
}

/* `covered` is what the unwind table has there, or else empty. All the file's code that neither
 * knows is one function, at 0. */
static uint32_t function_at(struct sampled_code *code, struct sink sink, struct sampled_file *file,
                            uint64_t address, struct range covered, bool is_readable)
{
    const struct module *module = file->module;
    struct sampled_function function = {
        covered, .index = module->is_traced ? module_function_around(module, address) : NO_INDEX};
    uint64_t thunk = 0;
    if (function.index != NO_INDEX) {
        function.code.start = module_address_of(module, function.index);
        function.code.end = function.code.start + module->plan.functions.items[function.index].size;
    } else if (is_readable && (thunk = image_thunk_at(&module->image, address))) {
        function.code = (struct range){thunk, thunk};
    }
    uint64_t *place = map_insert(&file->function_places, function.code.start);
    if (!*place) {
        introduce(code, sink, file, &function, thunk);
        vector_push(&file->functions, function);
        *place = file->functions.count;
    }
    return *place - 1;
}

/* It lies in bytes that belong to other code, or to none. */
static bool is_island(const struct module *module, uint64_t address)
{
    const struct plan *plan = &module->plan;
    uint64_t offset = address - module->image.code_span.start, reach = 2 * INT8_MAX;
    for (size_t i = vector_lower_bound(&plan->moves, address, offset - MIN(offset, reach));
         i < plan->moves.count && plan->moves.items[i].address < offset + reach; i++) {
        const struct move *move = &plan->moves.items[i];
        if ((move->door == DOOR_SHORT || move->door == DOOR_OVERLAP) &&
            move->address + move->island == offset)
            return true;
    }
    return false;
}

/* None, unless the file holds all of them. */
static struct insn_bytes bytes_between(const struct image *image, uint64_t start, uint64_t end)
{
    struct cursor code = image_at(image, start);
    return (struct insn_bytes){code.at, end - start <= cursor_left(&code) ? end - start : 0};
}

/* `start` is that of the code around `address`. */
static void look_behind(struct sampled_code *code, struct sink sink, struct sampled_file *file,
                        uint64_t start, struct code_site *site)
{
    const struct module *module = file->module;
    uint64_t end = site->address + 1;
    site->follows_syscall =
        idiom_ends_in_syscall(bytes_between(&module->image, start, site->address));
    uint64_t callee = idiom_last_callee(bytes_between(&module->image, start, end), end);
    uint32_t index = module->is_traced && range_contains(module->image.code_span, callee)
                         ? module_function_around(module, callee)
                         : NO_INDEX;
    if (index != NO_INDEX && module_address_of(module, index) == callee &&
        !range_contains(module->own_code, callee))
        site->callee = function_at(code, sink, file, callee, (struct range){0}, true);
}

const struct code_site *sampled_site(struct sampled_code *code, struct sink sink,
                                     struct sampled_file *file, uint64_t address)
{
    struct module *module = file->module;
    address = range_contains(module->image.code_span, address) ? address : 0;
    uint64_t *place = map_insert(&file->site_places, address);
    if (*place)
        return &file->sites.items[*place - 1];
    struct code_site site = {address,
                             .is_ours = range_contains(module->own_code, address) ||
                                        (address && is_island(module, address)),
                             .callee = NO_INDEX};
    struct range covered = {0};
    bool is_readable = address && module_was_just_intact(module);
    if (is_readable && !site.is_ours)
        frame_rule_at(&module->image, &file->frames, address, &site.rule, &covered);
    if (covered.end)
        look_behind(code, sink, file, covered.start, &site);
    if (!site.is_ours)
        site.function = function_at(code, sink, file, address, covered, is_readable);
    vector_push(&file->sites, site);
    *place = file->sites.count;
    return vector_last(&file->sites);
}

bool sampled_function_numbered(struct sampled_code *code, struct sink sink, uint32_t number,
                               uint32_t *id)
{
    struct module *module = (struct module *)modules_with_function(code->modules, number);
    if (!module)
        return false;
    struct sampled_file *file = sampled_file_of(code, module);
    const struct code_site *site =
        sampled_site(code, sink, file, module_address_of(module, number - module->first_function));
    *id = site->is_ours ? 0 : file->functions.items[site->function].id;
    return !site->is_ours;
}
