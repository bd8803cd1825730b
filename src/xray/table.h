/* The program's instrumented functions and their sleds, from its section `xray_instr_map`. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

#pragma GCC visibility push(default)
#include "fluoro.h"
#pragma GCC visibility pop

#include "xray/kinds.h"

/* As the compiler writes it. The section may be unaligned. */
struct __attribute__((packed)) sled {
    int64_t address, function;
    uint8_t kind, is_always_instrumented, version, padding[13];
};

struct function {
    struct fluoro_site site;
    const struct sled *sleds;
    uint32_t sled_count;
    atomic_bool is_on; /* the program has asked for it to be patched */
};

/* An event's sled doesn't pass its function's id. */
struct event_sled {
    uintptr_t address;
    uint32_t id;
};

struct table {
    struct function *functions; /* by id, from 1 to `count` */
    uint32_t count;
    struct event_sled *events;
    size_t event_count;
    uintptr_t lowest, highest; /* the addresses of sleds */
    bool has_narrow_events;    /* a type has 16 bits and a size 32, with rubbish above them */
};

/* Ready once xray_load_table has returned, and so whenever a sled is on. */
extern struct table xray_table;

/* Reads the section on the first call. False if there are no sleds, or no memory for them. */
bool xray_load_table(void);

uintptr_t xray_sled_address(const struct sled *sled);
uintptr_t xray_sled_function(const struct sled *sled);
