/* libfluoro's own code in a program, which is never traced or hooked. A port to another binary
 * format finds the section that src/lib/one_section.ld makes. */
#pragma once

#include "binary/image.h"

/* Empty if it has none. */
struct range image_own_code(const struct image *image);
