#include "xray/table.h"

#include <pthread.h>
#include <sys/mman.h>

#include "xray/system.h"

/* From this version on, an address is relative to the field that holds it. */
#define RELATIVE_VERSION 2

struct table xray_table;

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

static bool starts_function(const struct sled_section *section, const struct sled *sled)
{
    return sled == section->start || xray_sled_function(sled) != xray_sled_function(sled - 1);
}

static bool is_event(const struct sled *sled)
{
    return sled->kind == SLED_EVENT || sled->kind == SLED_TYPED_EVENT;
}

static void add_sled(struct table *table, const struct sled_section *section,
                     const struct sled *sled)
{
    if (starts_function(section, sled))
        table->functions[++table->count] = (struct function){
            .site = {.module = section->module,
                     .address = xray_sled_function(sled) - section->bias},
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
    const struct sled_section section = xray_find_section();
    size_t functions = 0, events = 0;
    for (const struct sled *sled = section.start; sled < section.end; sled++) {
        functions += starts_function(&section, sled);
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
        .has_narrow_events = section.has_narrow_events,
    };
    for (const struct sled *sled = section.start; sled < section.end; sled++)
        add_sled(&xray_table, &section, sled);
}

bool xray_load_table(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return xray_table.count > 0;
}
