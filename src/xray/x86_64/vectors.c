#include "xray/x86_64/vectors.h"

#include <cpuid.h>

#define LEAF_FEATURES 1
#define LEAF_XSAVE 0xd
#define HAS_XCR1 (1 << 2)

/* The area of fxsave, and the header of xsave after it. */
#define LEGACY_BYTES (512 + 64)

uint32_t xray_state_mask, xray_xcr_in_use;
uint64_t xray_state_bytes = LEGACY_BYTES;

void xray_find_vectors(void)
{
    uint32_t a, b, c, d;
    __cpuid(LEAF_FEATURES, a, b, c, d);
    if (!(c & bit_OSXSAVE))
        return;

    __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
    xray_state_mask =
        a & (STATE_X87 | STATE_XMM | STATE_YMM | STATE_MASKS | STATE_ZMM | STATE_MORE_ZMM);
    for (uint32_t part = __builtin_ctz(STATE_YMM); xray_state_mask >> part; part++) {
        if (!(xray_state_mask >> part & 1))
            continue;
        uint32_t size, offset;
        __cpuid_count(LEAF_XSAVE, part, size, offset, c, d);
        if (offset + size > xray_state_bytes)
            xray_state_bytes = offset + size;
    }

    /* Without XCR1, XCR0 stands in: it has every register as used. */
    __cpuid_count(LEAF_XSAVE, 1, a, b, c, d);
    xray_xcr_in_use = a & HAS_XCR1 ? 1 : 0;
}
