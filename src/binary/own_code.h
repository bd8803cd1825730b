/* libfluoro's own code in a program, which is never traced or hooked. */
#pragma once

#include "binary/image.h"

/* Empty if it has none. */
struct range image_own_code(const struct image *image);
