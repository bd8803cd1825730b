#include "target/clock_source.h"

#include <cpuid.h>
#include <string.h>

#include "base/memory.h"
#include "target/linux/proc.h"

#define CLOCK_SOURCES "/sys/devices/system/clocksource/clocksource0/"
#define CPUID_POWER_MANAGEMENT 0x80000007
#define INVARIANT_COUNTER (1U << 8)
#define IN_HYPERVISOR (1U << 31)

/* A hypervisor keeps the rate steady, but hides the bit so that its guest can be moved. */
static bool has_steady_rate(void)
{
    unsigned a = 0, b = 0, c = 0, d = 0;
    return (__get_cpuid(1, &a, &b, &c, &d) && c & IN_HYPERVISOR) ||
           (__get_cpuid(CPUID_POWER_MANAGEMENT, &a, &b, &c, &d) && d & INVARIANT_COUNTER);
}

/* The kernel compares the counters of all processors with each other and with another clock, and
 * takes them off this list if they stray. It may prefer a hypervisor's clock all the same.
 * Hyper-V's takes their place in the list, but is those counters with one scale, and named so. */
const char *clock_source_doubt(void)
{
    auto_free char *usable = read_small_file(CLOCK_SOURCES "available_clocksource", NULL);
    if (usable && !strstr(usable, "tsc"))
        return "the kernel has found the cycle counter unstable, and keeps time by another clock";
    return has_steady_rate() ? NULL : "this processor's cycle counter changes its rate";
}
