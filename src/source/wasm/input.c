#include "source/wasm/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "source/wasm/arguments.h"
#include "wasm/naming.h"

#define READ_BYTES (1U << 16)

bool wasm_input_is_meant(const char *name)
{
    const char *suffix = strrchr(name, '.');
    struct stat status;
    char magic[WASM_MAGIC_SIZE];
    if (suffix && strcmp(suffix, ".wasm") == 0)
        return true;
    /* Any other name without a slash is looked for in PATH. */
    if (!strchr(name, '/') || stat(name, &status) || !S_ISREG(status.st_mode))
        return false;
    auto_close int fd = open(name, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && read(fd, magic, sizeof magic) == sizeof magic &&
           memcmp(magic, WASM_MAGIC, sizeof magic) == 0;
}

static struct error *too_large(const char *name)
{
    return error_hint(error_new("%s is larger than 1 GiB, the most that engines take", name),
                      "strip its debug sections, or split it");
}

static struct error *read_file(const char *name, buffer *bytes)
{
    auto_close int fd = open(name, O_RDONLY | O_CLOEXEC);
    struct stat status;
    ssize_t got = -1;
    if (fd >= 0 && fstat(fd, &status) == 0) {
        if (status.st_size > WASM_MOST_BYTES)
            return too_large(name);
        /* It may be a pipe, and an endless one. */
        do {
            vector_reserve(bytes, MAX(bytes->count, (size_t)status.st_size) + READ_BYTES);
            got = read(fd, bytes->items + bytes->count, bytes->capacity - bytes->count);
            bytes->count += MAX(got, 0);
        } while (got > 0 && bytes->count <= WASM_MOST_BYTES &&
                 memcmp(bytes->items, WASM_MAGIC, MIN(bytes->count, WASM_MAGIC_SIZE)) == 0);
    }
    if (got < 0)
        return error_hint(error_from_errno("cannot read %s", name),
                          "name a .wasm file that you can read");
    return bytes->count > WASM_MOST_BYTES ? too_large(name) : NULL;
}

char *wasm_input_name(const struct wasm_input *input, const struct wasm_function *function)
{
    return function->name ? string_copy(function->name)
                          : string_format("%s+0x%" PRIx64, basename(input->path), function->offset);
}

static struct wasm_function *picked_function(struct wasm_input *input, const struct pick *pick)
{
    struct wasm_module *module = &input->module;
    size_t index = vector_lower_bound(&module->functions, offset, pick->address);
    bool is_found = pick_is_in(pick, input->path, "", true) && index < module->functions.count &&
                    module->functions.items[index].offset == pick->address;
    return is_found ? &module->functions.items[index] : NULL;
}

/* An import also goes by MODULE.NAME. */
static bool is_wanted(const struct wasm_input *input, struct filter *filter,
                      const struct wasm_function *function, typeof(filter_wants_function) *wants)
{
    auto_free char *name = wasm_input_name(input, function);
    if (!function->import_name.bytes)
        return wants(filter, &name, 1);
    auto_free char *module =
        string_of_bytes(function->import_module.bytes, function->import_module.size);
    auto_free char *field =
        string_of_bytes(function->import_name.bytes, function->import_name.size);
    auto_free char *both = string_format("%s.%s", module, field);
    return wants(filter, (char *[]){name, field, both}, 3);
}

/* The quickest to fire of those that name it. */
static const struct trigger *trigger_for(const struct wasm_input *input, struct filter *filter,
                                         const struct wasm_function *function)
{
    const struct trigger *found = NULL;
    vector_each (trigger, &filter->triggers)
        if (is_wanted(input, trigger->functions, function, filter_wants_function) &&
            (!found || trigger->ns < found->ns))
            found = trigger;
    return found;
}

static struct error *select_functions(struct wasm_input *input, struct filter *filter)
{
    vector_each (pick, &filter->picks) {
        struct wasm_function *function = picked_function(input, pick);
        pick->has_matched = function;
        if (!function) {
            pick->problem = string_copy("no function starts at that offset");
        } else if (pick->name) {
            free(function->name);
            function->name = string_copy(pick->name);
        }
    }
    bool wants_module = filter_wants_module(filter, input->path, "", true);
    bool has_patterns = filter_has_name_patterns(filter);
    vector_each (function, &input->module.functions)
        function->is_selected = wants_module && (!has_patterns || is_wanted(input, filter, function,
                                                                            filter_wants_function));
    vector_each (pick, &filter->picks)
        if (pick->has_matched)
            picked_function(input, pick)->is_selected = true;
    input->details = allocate(input->module.functions.count + 1, sizeof *input->details);
    vector_each (function, &input->module.functions) {
        struct wasm_details *details = &input->details[function - input->module.functions.items];
        if (wants_module && function->body.size && filter_has_blocks(filter) &&
            is_wanted(input, filter, function, filter_wants_blocks)) {
            function->is_selected = true;
            wasm_find_blocks(&input->module, details - input->details);
        }
        details->trigger = trigger_for(input, filter, function);
        function->is_always_timed = filter_has(filter, PATTERN_TIMED) &&
                                    is_wanted(input, filter, function, filter_wants_timed);
        /* The last one given wins. */
        for (size_t i = filter->arguments.count; i--;) {
            struct argument_spec *spec = filter->arguments.items[i];
            if (!is_wanted(input, &spec->functions, function, filter_wants_function) ||
                !function->is_selected)
                continue;
            spec->names_traced = spec->was_applied = true;
            if (!details->call)
                wasm_arguments_apply(&input->module, function, spec, details);
        }
    }
    return filter_check(filter);
}

struct error *wasm_input_open(const char *name, struct filter *filter, struct wasm_input *input)
{
    *input = (struct wasm_input){.path = realpath(name, NULL) ?: string_copy(name)};
    struct error *err = read_file(name, &input->bytes);
    if (err)
        return err;
    err = wasm_module_read(input->path, (struct wasm_span){input->bytes.items, input->bytes.count},
                           &input->module);
    if (err)
        return error_wrap(err, "cannot take %s", name);
    wasm_name_functions(&input->module);
    return select_functions(input, filter);
}

void wasm_input_close(struct wasm_input *input)
{
    for (size_t i = 0; input->details && i < input->module.functions.count; i++)
        wasm_arguments_free(&input->details[i]);
    free(input->details);
    wasm_module_free(&input->module);
    vector_free(&input->bytes);
    free(input->path);
}
