/* Takes the input for each kind of quantity. */
#include <string.h>

#include "cli/options/quantity.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    auto_free char *text = allocate(size + 1, 1);
    memcpy(text, data, size);
    uint64_t ns = 0, bytes = 0, count, either_ns, either_bytes;
    double share;
    error_free(parse_duration(text, &ns));
    error_free(parse_size(text, &bytes));
    error_free(parse_share(text, &share));
    error_free(parse_count(text, &count));
    /* A text means the same to an option that takes both. */
    auto_error struct error *error = parse_duration_or_size(text, &either_ns, &either_bytes);
    if (!error && ((either_ns && either_ns != ns) || (either_bytes && either_bytes != bytes)))
        abort();
    return 0;
}
