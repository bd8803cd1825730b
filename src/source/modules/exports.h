/* A module's public functions, under the names that their callers know them by. */
#pragma once

#include "base/map.h"
#include "binary/image.h"

/* Adds to a set of names. */
void exports_add_imports(const struct image *image, struct map *imports);

/* `symbol` lasts only for the call. */
typedef void export_taker(void *context, uint64_t address, const char *symbol);

/* Of several names for an address, the best comes first: one of `imports`, and then the plainest.
 * Each of the functions that the loader chooses among has the name that it is chosen for. */
void exports_each(const struct image *image, const struct map *imports, export_taker *take_export,
                  void *context);
