/* The output of an export: gathered, written in large pieces, and checked once at the end. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

struct sink {
    int fd;
    buffer pending; /* append here */
    uint64_t written;
    struct error *failure;
};

/* Writes what is pending, if that is enough. False once a write has failed. */
bool sink_drain(struct sink *sink);

/* Writes the rest, frees the buffer, and hands over the first failure. */
must_check struct error *sink_close(struct sink *sink);

void append_decimal(buffer *out, uint64_t number);

#define append_literal(out, text) vector_append(out, "" text, sizeof(text) - 1)
