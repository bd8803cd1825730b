/* The one marker that takes a floating-point register. markers.c is compiled without those. */
#include "lib/library.h"
#include "lib/text.h"

void(fluoro_counter)(const char *name, double value)
{
    uint64_t bits;
    __builtin_memcpy(&bits, &value, sizeof bits);
    send_marker(BLOB_COUNTER, bits, (struct piece){name, text_length(name)});
}
