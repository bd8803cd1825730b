/* Which registers beyond the integer ones this processor has, for xray_call_out to save. */
#pragma once

/* Bits of XCR0. The others, such as AMX's tiles, hold no argument or result. */
#define STATE_X87 0x01
#define STATE_XMM 0x02
#define STATE_YMM 0x04
#define STATE_MASKS 0x20
#define STATE_ZMM 0x40
#define STATE_MORE_ZMM 0x80

#ifndef __ASSEMBLER__
#include <stdint.h>

extern uint32_t xray_state_mask;  /* for xsave; 0 if there is only fxsave */
extern uint64_t xray_state_bytes; /* what either writes */
extern uint32_t xray_xcr_in_use;  /* the XCR whose bits are clear for registers that are unused */

void xray_find_vectors(void);
#endif
