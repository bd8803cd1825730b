/* Any file can be opened as the kernel's memory, and read around the edges of its segments. */
#include <elf.h>
#include <sys/mman.h>

#include "source/kernel/kcore.h"

#define MOST_SEGMENTS_READ 8

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    auto_close int fd = memfd_create("kcore", 0);
    error_free(write_all(fd, data, size));
    /* Random bytes would hardly ever get past these. */
    const uint8_t identity[] = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, 1 + size / 2 % 2, ELFDATA2LSB};
    if (size % 2 && pwrite(fd, identity, sizeof identity, 0) < 0)
        abort();
    struct kcore kcore;
    error_free(kcore_open(fd, &kcore));
    for (size_t i = 0; i < MIN(kcore.segments.count, MOST_SEGMENTS_READ); i++) {
        const struct kcore_segment *segment = &kcore.segments.items[i];
        uint8_t bytes[64];
        if (kcore_read(&kcore, segment->address, bytes, sizeof bytes) > sizeof bytes ||
            kcore_read(&kcore, segment->address + segment->size - 1, bytes, sizeof bytes) >
                sizeof bytes)
            abort();
    }
    kcore_close(&kcore);
    return 0;
}
