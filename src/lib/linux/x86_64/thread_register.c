#include <asm/hwcap2.h>
#include <sys/auxv.h>

#include "lib/linux/link.h"

__attribute__((target("fsgsbase"))) bool thread_register_is_set(void)
{
    return getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE && __builtin_ia32_rdgsbase64();
}
