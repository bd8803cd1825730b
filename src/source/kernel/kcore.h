/* Reads the kernel's memory by address, from a core file. A port whose system has none lets
 * kcore_open_running fail, and samples then have no code. */
#pragma once

#include "base/buffer.h"

struct kcore_segment {
    uint64_t address, size, offset;
};

struct kcore {
    int fd;
    VECTOR(struct kcore_segment) segments;
};

/* The descriptor stays the caller's. After an error there are no segments. */
must_check struct error *kcore_open(int fd, struct kcore *kcore);
/* That of the running kernel. The caller closes `kcore->fd`, unless it is -1. */
must_check struct error *kcore_open_running(struct kcore *kcore);
void kcore_close(struct kcore *kcore);

/* Returns how many bytes from the start of the range could be read. It may span segments. */
size_t kcore_read(const struct kcore *kcore, uint64_t address, uint8_t *bytes, size_t size);
