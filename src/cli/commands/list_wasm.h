/* What `fluoro list` does with a WebAssembly module. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

must_check struct error *list_wasm(const char *name, bool as_json, bool problems_only);
