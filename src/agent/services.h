/* What the agent does for libfluoro. */
#pragma once

#include <stddef.h>

/* A part of a cargo's bytes. */
struct piece {
    const void *bytes;
    size_t size;
};
