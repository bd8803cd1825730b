/* Takes the input for an option's value, and what follows its first NUL for a function's name. */
#include "source/modules/filter.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    auto_free char *value = allocate(size + 2, 1);
    memcpy(value, data, size);
    char *name = value + strlen(value) + 1;
    struct filter filter = {0};
    error_free(filter_add_pick(&filter, value));
    filter_add_pattern(&filter, PATTERN_ONLY, value);
    filter_wants_function(&filter, &name, 1);
    error_free(filter_check(&filter));
    filter_free(&filter);
    return 0;
}
