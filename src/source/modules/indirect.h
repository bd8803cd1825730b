/* An indirect function (IFUNC, target_clones) is several, of which its resolver picks one. */
#pragma once

#include "names/names.h"
#include "source/modules/modules.h"

struct implementation {
    uint64_t address;
    char *name; /* of the indirect function, demangled */
};

typedef VECTOR(struct implementation) implementation_list;

/* By address. Some addresses may start no function. The caller frees the names. */
implementation_list indirect_implementations(const struct module *module,
                                             const struct names *names);
