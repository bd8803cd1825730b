/* Any bytes, read as a module, give names that can each be looked up again. */
#include <stdlib.h>

#include "names/names.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    unsetenv("DEBUGINFOD_URLS");
    struct names *names = names_open("fuzzed.so", data, size, NULL);
    size_t count;
    const struct name *all = names_all(names, &count);
    for (size_t i = 0; i < count; i++) {
        if (!names_symbol(names, all[i].address))
            abort();
        const char *file;
        uint32_t line;
        names_source(names, all[i].address, &file, &line);
    }
    names_close(names);
    return 0;
}
