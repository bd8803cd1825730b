/* Reads a function's types from DWARF. */
#pragma once

#include <elfutils/libdw.h>

#include "names/prototype.h"

/* For the function whose code starts at `address`. False if DWARF doesn't give its types. */
bool prototype_read(Dwarf_Die *function, uint64_t address, struct prototype *prototype);
