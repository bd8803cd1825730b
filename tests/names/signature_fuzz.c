/* Any text, cut down as a name, gives a part of itself. */
#include <stdint.h>
#include <string.h>

#include "base/memory.h"
#include "names/demangle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    auto_free char *name = memcpy(allocate(size + 1, 1), data, size);
    auto_free char *shortened = name_without_signature(name);
    if (!strstr(name, shortened))
        abort();
    return 0;
}
