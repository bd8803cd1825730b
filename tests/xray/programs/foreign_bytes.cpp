// A function with a breakpoint on a sled is left alone, and patched once that is gone.
#include <stdio.h>
#include <sys/mman.h>
#include <xray/xray_interface.h>

#include "sleds.h"

static volatile int entries;

TRACED void held()
{
    asm volatile("");
}

TRACED void other()
{
    asm volatile("");
}

static uint8_t swap_first_byte(uint8_t byte)
{
    auto *code = (volatile uint8_t *)held;
    mprotect((void *)((uintptr_t)code & -4096), 4096, PROT_READ | PROT_WRITE | PROT_EXEC);
    uint8_t old = *code;
    *code = byte;
    return old;
}

static void show(int status)
{
    entries = 0;
    held();
    other();
    printf("status %d, entries %d\n", status, entries);
}

int main()
{
    __xray_set_handler([](int32_t, XRayEntryType kind) { entries += kind == ENTRY; });
    uint8_t original = swap_first_byte(0xcc);
    int status = __xray_patch();
    printf("%#x\n", swap_first_byte(original));
    show(status);
    show(__xray_patch());
}
