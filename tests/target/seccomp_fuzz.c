/* Takes the input for the store of filters, which a traced program can overwrite, and for a filter.
 */
#include <stdlib.h>
#include <string.h>

#include "agent/linux/seccomp.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct filter_store store;
    static struct sock_filter rules[BPF_MAXINSNS];
    const struct seccomp_data call = {.nr = (int)size, .args = {size}};
    size = size < sizeof rules ? size : sizeof rules;
    memset(&store, 0, sizeof store);
    memcpy(rules, data, size);
    uint32_t length = size / sizeof *rules, first = confinement_add(&store, 0, rules, length);
    if (confinement_add(&store, 0, rules, length) != first)
        abort();
    confinement_allows(&store, first, &call);

    memcpy(&store, data, size);
    for (uint32_t confinement = 0; confinement < 4; confinement++) {
        uint32_t added = confinement_add(&store, confinement, rules, 1);
        confinement_allows(&store, confinement, &call);
        confinement_allows(&store, confinement_of_both(&store, added, confinement), &call);
    }
    return 0;
}
