/* Whatever comes first, the last option that is spelled out counts. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "xray/options.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char last[] = " patch_premain=true";
    auto_free char *text = memcpy(allocate(size + sizeof last, 1), data, size);
    xray_parse_options(text);
    bool may_be_quoted = strpbrk(text, "'\"");
    memcpy(text + strlen(text), last, sizeof last);
    if (!xray_parse_options(text).patch_premain && !may_be_quoted)
        abort();
    return 0;
}
