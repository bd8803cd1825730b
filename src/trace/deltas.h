/* Packs two deltas into a byte. Nearly all are a few ticks, so the Huffman coder then has half the
 * bytes to code, and is no longer held to a whole bit for each delta. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

struct packed_deltas {
    buffer pairs; /* the earlier delta in the low half; 15 stands for the next of `large` */
    buffer large;
    buffer stored; /* scratch */
};

/* Leaves out those of EVENT_AT_ONCE, whose zeroes the Huffman coder could not foresee. */
void deltas_pack(const uint16_t *symbols, const uint8_t *deltas, size_t count,
                 struct packed_deltas *packed);

/* Replaces the content of `deltas`, and each EVENT_AT_ONCE by a return. False unless `packed` holds
 * exactly what the `count` symbols need. */
bool deltas_unpack(struct packed_deltas *packed, uint16_t *symbols, size_t count, buffer *deltas);

void packed_deltas_free(struct packed_deltas *packed);
