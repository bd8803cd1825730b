/* `--blocks` for a guest: how often each ran, with its source lines. There are no edges, and no
 * code. */
#pragma once

#include "wasm/stream.h"

/* For the functions that ran. */
void wasm_blocks_write(const struct wasm_stream *stream);
