#include "xray/table.h"

#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

/* From this version on, an address is relative to the field that holds it. */
#define RELATIVE_VERSION 2

/* The linker defines these in the program, and exports them if a shared library asks. */
#define FROM_LINKER __attribute__((weak, visibility("default")))
extern const struct sled __start_xray_instr_map[] FROM_LINKER, __stop_xray_instr_map[] FROM_LINKER;
extern const char __start_xray_fn_idx[] FROM_LINKER;

struct table xray_table;

struct module {
    const char *path;
    uintptr_t bias;
};

static uintptr_t resolve(const struct sled *sled, size_t field, int64_t value)
{
    return sled->version < RELATIVE_VERSION ? (uintptr_t)value : (uintptr_t)sled + field + value;
}

uintptr_t xray_sled_address(const struct sled *sled)
{
    return resolve(sled, offsetof(struct sled, address), sled->address);
}

uintptr_t xray_sled_function(const struct sled *sled)
{
    return resolve(sled, offsetof(struct sled, function), sled->function);
}

static bool starts_function(const struct sled *sled)
{
    return sled == __start_xray_instr_map ||
           xray_sled_function(sled) != xray_sled_function(sled - 1);
}

static bool is_event(const struct sled *sled)
{
    return sled->kind == SLED_EVENT || sled->kind == SLED_TYPED_EVENT;
}

static int match_module(struct dl_phdr_info *info, size_t size __attribute__((unused)), void *found)
{
    uintptr_t section = (uintptr_t)__start_xray_instr_map - info->dlpi_addr;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && section - segment->p_vaddr < segment->p_memsz) {
            *(struct module *)found = (struct module){info->dlpi_name, info->dlpi_addr};
            return true;
        }
    }
    return false;
}

static struct module find_module(void)
{
    static char program[PATH_MAX];
    struct module module = {"", 0};
    dl_iterate_phdr(match_module, &module);
    if (!module.path[0] && readlink("/proc/self/exe", program, sizeof program - 1) > 0)
        module.path = program;
    return module;
}

static void add_sled(struct table *table, const struct sled *sled, struct module module)
{
    if (starts_function(sled))
        table->functions[++table->count] = (struct function){
            .site = {.module = module.path, .address = xray_sled_function(sled) - module.bias},
            .sleds = sled,
        };
    table->functions[table->count].sled_count++;

    uintptr_t address = xray_sled_address(sled);
    if (is_event(sled))
        table->events[table->event_count++] = (struct event_sled){address, table->count};
    if (address < table->lowest)
        table->lowest = address;
    if (address > table->highest)
        table->highest = address;
}

static void load(void)
{
    size_t functions = 0, events = 0;
    for (const struct sled *sled = __start_xray_instr_map; sled < __stop_xray_instr_map; sled++) {
        functions += starts_function(sled);
        events += is_event(sled);
    }
    if (!functions)
        return;

    /* Not from malloc, which may be the program's own, instrumented and not yet ready. */
    size_t size = (functions + 1) * sizeof(struct function) + events * sizeof(struct event_sled);
    struct function *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return;

    xray_table = (struct table){
        .functions = memory,
        .events = (struct event_sled *)(memory + functions + 1),
        .lowest = UINTPTR_MAX,
        /* The index is the one thing in memory that tells clang 19's output from 14's. */
        .has_narrow_events = !__start_xray_fn_idx,
    };
    struct module module = find_module();
    for (const struct sled *sled = __start_xray_instr_map; sled < __stop_xray_instr_map; sled++)
        add_sled(&xray_table, sled, module);
}

bool xray_load_table(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return xray_table.count > 0;
}
