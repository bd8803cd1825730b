/* The drain survives any bytes in the shared memory, ends, and invents no call. */
#include <stdio.h>

#include "record/scribbling.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct scribbled outcome;
    const struct error *error = scribble(bytes, size, &outcome);
    if (error) {
        fprintf(stderr, "%s\n", error->message);
        abort();
    }
    return 0;
}
