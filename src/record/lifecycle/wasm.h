/* Records a WASI command: instruments it, and runs it in an engine. */
#pragma once

#include "record/lifecycle/record.h"
#include "source/wasm/guest.h"

/* As record_program. */
must_check struct error *record_wasm(const struct record_options *options,
                                     struct wasm_option *option, struct record_result *result);
