/* Any text as the address of --tracy. One that is accepted reads back the same. Nothing listens. */
#include <string.h>

#include "tracy/network.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    auto_free char *text = strndup((const char *)data, size);
    struct tracy_address address, again;
    auto_error struct error *error = tracy_address_parse(text, &address);
    if (error)
        return 0;
    auto_free char *written = tracy_address_text(&address);
    if (tracy_address_parse(written, &again))
        abort();
    auto_free char *written_again = tracy_address_text(&again);
    if (strcmp(written, written_again) != 0)
        abort();
    return 0;
}
