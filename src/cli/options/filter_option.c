#include "cli/options/filter_option.h"

void filter_option_apply(const struct filter_option *option, struct filter *filter)
{
    vector_each (glob, &option->only)
        filter_add_pattern(filter, PATTERN_ONLY, *glob);
    vector_each (glob, &option->except)
        filter_add_pattern(filter, PATTERN_EXCEPT, *glob);
    vector_each (glob, &option->modules)
        filter_add_pattern(filter, PATTERN_MODULE, *glob);
}
