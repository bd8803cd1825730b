/* Takes the input for each of a thread's files. */
#include <string.h>

#include "target/linux/proc_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    auto_free char *text = allocate(size + 1, 1);
    memcpy(text, data, size);
    status_number_from_end(text, "NSpid", 1);
    stat_number(text, 3);
    stat_state(text);
    sched_number(text, "se.exec_start");
    auto_vector mapping_list mappings = {0};
    parse_mappings(text, &mappings);
    vector_each (mapping, &mappings)
        if (strchr(mapping->path, '\n'))
            abort();
    return 0;
}
