/* What depends on the processor: the bytes of a sled, and the registers around one. A port
 * implements this header, and trampolines that call the functions of dispatch.h. */
#pragma once

#include "xray/table.h"

/* Makes the trampolines usable from sleds between these addresses. False if it can't. */
bool xray_prepare_trampolines(uintptr_t lowest, uintptr_t highest);

size_t xray_sled_bytes(const struct sled *sled);

/* False if the sled holds something else than the compiler's bytes or ours, such as a breakpoint or
 * another tool's hook. */
bool xray_sled_is_intact(const struct sled *sled, uint32_t id);

/* Writes the part of a sled that no thread runs while it is off. False if that was there already.
 */
bool xray_sled_fill(const struct sled *sled, uint32_t id);

/* Turns a filled sled on, or any off, with one store. */
void xray_sled_toggle(const struct sled *sled, uint32_t id, bool is_on);

/* The start of what a trampoline has saved. */
struct sled_frame {
    uint64_t arguments[3];
};

/* An address in the sled that called the trampoline, or just after it. Not for exits. */
uintptr_t xray_return_address(const struct sled_frame *frame);

/* False if the jump after a tail sled has a condition, and won't be taken. */
bool xray_tail_is_taken(const struct sled_frame *frame);

/* Trampolines save only integer registers. Code that may use others must be called through this,
 * which keeps those that are live at a sled of that kind. */
void xray_call_out(uint64_t first, uint64_t second, uint64_t third, void *function, int kind);
