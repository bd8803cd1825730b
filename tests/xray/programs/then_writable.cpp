// Switches its sleds on with LLVM's runtime, and then makes all its code writable.
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <xray/xray_interface.h>

static const uintptr_t PAGE = 4096;
static int handled;

[[clang::xray_always_instrument]] __attribute__((noinline)) static int leaf(int x)
{
    __xray_customevent("x", 1);
    return x + 1;
}

int main()
{
    __xray_set_handler([](int32_t, XRayEntryType) { handled++; });
    __xray_set_customevent_handler([](void *, size_t) { handled += 100; });
    __xray_patch();
    leaf(1);
    mprotect((void *)((uintptr_t)leaf / PAGE * PAGE), PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
    leaf(2);
    __xray_unpatch();
    leaf(3);
    printf("%d\n", handled);
}
