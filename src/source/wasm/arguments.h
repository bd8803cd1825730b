/* `--args` for a guest: fits the types that were written, or else a function's own, to its
 * parameters. */
#pragma once

#include "source/modules/argument_spec.h"
#include "source/wasm/input.h"

/* Fills in `call` and `values`, and gives the function the second. */
void wasm_arguments_apply(const struct wasm_module *module, struct wasm_function *function,
                          const struct argument_spec *spec, struct wasm_details *details);
void wasm_arguments_free(struct wasm_details *details);
