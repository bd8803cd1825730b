/* What a module's file tells the linker and the loader: the functions that it imports and exports,
 * and the names of its variables and of its imports' slots. A port to another binary format
 * implements this header. */
#pragma once

#include <stdbool.h>

#include "base/vector.h"

struct linkage;

/* `bytes` is the whole file, and must outlive the result. Damage only means fewer names. */
struct linkage *linkage_open(const void *bytes, size_t size);
/* Accepts NULL. Every name that it gave goes with it. */
void linkage_close(struct linkage *linkage);

enum link_kind {
    LINK_IMPORT,
    LINK_FUNCTION,
    LINK_RESOLVER, /* the loader calls it, to choose the function that has this name */
};

struct linked_name {
    const char *symbol;
    uint64_t address, size;
    enum link_kind kind;
    bool is_weak;
    bool is_old; /* only programs that were linked long ago get this version */
};

typedef VECTOR(struct linked_name) linked_name_list;

void linkage_list(const struct linkage *linkage, linked_name_list *names);

struct data_name {
    uint64_t address, size;
    const char *symbol;
};

/* The variable or the slot that holds `address`, or NULL. */
const struct data_name *linkage_data_at(struct linkage *linkage, uint64_t address);

/* What the system's own tools call the code that jumps to an import. The caller frees it. */
char *linkage_thunk_name(const char *import);
