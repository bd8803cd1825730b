// Five tiny calls in a loop, with sleds. Prints the nanoseconds that a call takes.
// Usage: xray_calls TURNS plain|handler|fdr
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xray/xray_interface.h>
#include <xray/xray_log_interface.h>

#include "seconds.h"

// Only LLVM's runtime has these.
#pragma weak __xray_log_select_mode
#pragma weak __xray_log_init_mode

#define TINY(name, constant)                                                                       \
    __attribute__((xray_always_instrument, noinline)) unsigned name(unsigned x)                    \
    {                                                                                              \
        return (x ^ (constant)) + 1000;                                                            \
    }

TINY(first, 1001)
TINY(second, 2002)
TINY(third, 3003)
TINY(fourth, 4004)
TINY(fifth, 5005)

// With a threshold, it would take back the records of calls as short as these.
static bool start_flight_recorder()
{
    return __xray_log_select_mode("xray-fdr") == XRAY_REGISTRATION_OK &&
           __xray_log_init_mode("xray-fdr", "func_duration_threshold_us=0") ==
               XRAY_LOG_INITIALIZED &&
           __xray_patch() == SUCCESS;
}

static bool start_empty_handler()
{
    return __xray_set_handler([](int32_t, XRayEntryType) {}) && __xray_patch() == SUCCESS;
}

__attribute__((xray_never_instrument)) int main(int argc, char **argv)
{
    if (argc != 3 || (strcmp(argv[2], "fdr") == 0 && !start_flight_recorder()) ||
        (strcmp(argv[2], "handler") == 0 && !start_empty_handler()))
        return 1;
    long turns = strtol(argv[1], NULL, 10);
    unsigned x = 1;
    double start = seconds_now();
    for (long turn = 0; turn < turns; turn++)
        x = fifth(fourth(third(second(first(x)))));
    printf("%f %u\n", (seconds_now() - start) * 1e9 / (5 * turns), x);
}
