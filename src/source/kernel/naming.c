#include "source/kernel/naming.h"

#include <fcntl.h>
#include <inttypes.h>

#include "isa/decode.h"
#include "source/kernel/system_calls.h"
#include "sys/cache_folder.h"
#include "sys/clock.h"
#include "target/kernel_files.h"
#include "target/shared_memory.h"
#include "trace/listing.h"

/* Keys among the trace's functions. A kernel function's is its address, which is above these. */
#define SYSTEM_CALL_KEYS (1ULL << 62)
#define UNKNOWN_KEY (SYSTEM_CALL_KEYS - 1)
/* Some code never has a symbol, such as a seccomp filter. */
#define CHECK_FOR_MODULES_NS 100000000

static const char cache_name[] = "kernel.symbols";

/* The kernel takes longer to print its symbols than many programs run, so the text is cached. Its
 * last line gives the version, and shows that it is whole. */
static char *version_line(uint64_t version)
{
    return string_format("version %016" PRIx64 "\n", version);
}

static char *cached_symbols(int folder, uint64_t version)
{
    auto_close int fd = openat(folder, cache_name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    auto_free char *expected = version_line(version);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) || status.st_size < (off_t)strlen(expected) ||
        status.st_size > INT32_MAX)
        return NULL;
    auto_free char *text = allocate(status.st_size + 1, 1);
    bool is_current = read(fd, text, status.st_size) == status.st_size &&
                      strcmp(text + status.st_size - strlen(expected), expected) == 0;
    return is_current ? take(text) : NULL;
}

/* Leaves them in the cache, if `folder` is open. */
static void read_symbols(struct kernel_names *names, int folder)
{
    char *text = kernel_symbols_text();
    auto_free char *last_line = version_line(names->symbols_version);
    auto_free char *file = text && folder >= 0 ? string_format("%s%s", text, last_line) : NULL;
    kernel_symbols_free(&names->symbols);
    kernel_symbols_parse(text, false, &names->symbols);
    if (file && names->symbols.functions.count)
        cache_store(folder, cache_name, file, strlen(file));
}

struct error *kernel_names_load_symbols(struct kernel_names *names)
{
    names->symbols_version = kernel_symbols_version();
    auto_close int folder = cache_open_folder();
    kernel_symbols_parse(cached_symbols(folder, names->symbols_version), true, &names->symbols);
    if (!names->symbols.functions.count)
        read_symbols(names, folder);
    return names->symbols.functions.count ? NULL : kernel_symbols_obstacle();
}

void kernel_names_free(struct kernel_names *names)
{
    kernel_symbols_free(&names->symbols);
    close_indirect(&names->memory.fd);
    kcore_close(&names->memory);
    vector_each (module, &names->described)
        free(module->path);
    vector_free(&names->described);
}

static uint32_t module_named(struct kernel_names *names, struct trace_writer *writer,
                             const char *name)
{
    auto_free char *path = string_format("[%s]", *name ? name : "kernel");
    vector_each (module, &names->described)
        if (strcmp(module->path, path) == 0)
            return module->id;
    uint32_t id = names->modules->described_count++;
    trace_write_module(writer, &(struct trace_module){.id = id, .path = path, .build_id = ""});
    vector_push(&names->described, (struct kernel_module){take(path), id});
    return id;
}

static uint32_t introduce(struct kernel_names *names, struct sink sink, uint64_t key,
                          const char *module, struct trace_function function)
{
    function.id = sink.function_ids->count;
    function.module = module_named(names, sink.writer, module);
    function.file = "";
    *map_insert(sink.function_ids, key) = function.id;
    trace_write_function(sink.writer, &function);
    return function.id;
}

uint32_t kernel_names_system_call(struct kernel_names *names, struct sink sink, uint32_t number)
{
    const uint64_t *known = map_find(sink.function_ids, SYSTEM_CALL_KEYS + number);
    if (known)
        return *known;
    const char *name = system_call_name(number);
    auto_free char *unknown = string_format("syscall_%d", (int32_t)number);
    return introduce(names, sink, SYSTEM_CALL_KEYS + number, "syscall",
                     (struct trace_function){.address = number,
                                             .flags = FUNCTION_SYSTEM_CALL,
                                             .name = name ? name : unknown});
}

/* Names the other functions that the code calls or jumps to. */
static void label_targets(const struct kernel_symbols *symbols, const struct kernel_symbol *symbol,
                          const uint8_t *code, size_t size, buffer *labels)
{
    struct map seen = {0};
    for (size_t at = 0; at < size;) {
        struct insn insn;
        bool is_sound = insn_decode(code + at, size - at, symbol->address + at, &insn);
        at += is_sound ? insn.length : 1;
        const struct kernel_symbol *target = is_sound && insn_has_target(insn.kind)
                                                 ? kernel_symbols_find(symbols, insn.target)
                                                 : NULL;
        if (target && target != symbol && target->address == insn.target &&
            !(*map_insert(&seen, target->address))++)
            listing_add_label(labels, (struct label){target->address, target->name});
    }
    map_free(&seen);
}

static void write_code(const struct kernel_names *names, struct trace_writer *writer,
                       const struct kernel_symbol *symbol, uint32_t id)
{
    auto_free uint8_t *code = allocate(symbol->size, 1);
    size_t size = kcore_read(&names->memory, symbol->address, code, symbol->size);
    if (!size)
        return;
    trace_write_attachment(
        writer, &(struct trace_attachment){ATTACHMENT_CODE, id, symbol->address, code, size});
    auto_vector buffer labels = {0};
    label_targets(&names->symbols, symbol, code, size, &labels);
    if (labels.count)
        trace_write_attachment(writer, &(struct trace_attachment){ATTACHMENT_LABELS, id, 0,
                                                                  labels.items, labels.count});
}

/* `symbol` is NULL for an address that has none. */
static uint32_t function_of(struct kernel_names *names, struct sink sink,
                            const struct kernel_symbol *symbol)
{
    uint64_t key = symbol ? symbol->address : UNKNOWN_KEY;
    const uint64_t *known = map_find(sink.function_ids, key);
    if (known)
        return *known;
    if (!symbol)
        return introduce(names, sink, key, "",
                         (struct trace_function){.flags = FUNCTION_KERNEL, .name = "[unknown]"});
    uint32_t id = introduce(names, sink, key, symbol->module,
                            (struct trace_function){.address = symbol->address,
                                                    .size = symbol->size,
                                                    .flags = FUNCTION_KERNEL,
                                                    .name = symbol->name});
    write_code(names, sink.writer, symbol, id);
    return id;
}

/* An address without a symbol may be in a module that has been loaded since. */
static const struct kernel_symbol *find_symbol(struct kernel_names *names, uint64_t address)
{
    const struct kernel_symbol *symbol = kernel_symbols_find(&names->symbols, address);
    if (symbol || !names->symbols.functions.count ||
        monotonic_ns() - names->checked_ns < CHECK_FOR_MODULES_NS)
        return symbol;
    uint64_t version = kernel_symbols_version();
    if (version != names->symbols_version || names->symbols.lacks_generated) {
        names->symbols_version = version;
        read_symbols(names, -1);
    }
    names->checked_ns = monotonic_ns();
    return kernel_symbols_find(&names->symbols, address);
}

void kernel_names_stack(struct kernel_names *names, struct sink sink, const uint64_t *addresses,
                        size_t count, sample_stack *frames)
{
    bool was_unknown = false;
    for (size_t i = count; i--;) {
        /* A call that never returns may be its function's last instruction. */
        const struct kernel_symbol *symbol = find_symbol(names, addresses[i] - (i > 0));
        if (symbol || !was_unknown)
            vector_push(frames,
                        (struct sample_frame){function_of(names, sink, symbol),
                                              symbol ? addresses[i] - symbol->address : 0, false});
        was_unknown = !symbol;
    }
    if (!count)
        vector_push(frames, (struct sample_frame){function_of(names, sink, NULL), 0, false});
}
