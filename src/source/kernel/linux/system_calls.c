#include "source/kernel/system_calls.h"

#include "base/memory.h"

static const char *const names[] = {
#include "system_calls.inc"
};

const char *system_call_name(uint64_t number)
{
    return number < COUNT_OF(names) ? names[number] : NULL;
}
