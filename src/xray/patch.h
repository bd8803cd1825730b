/* Turns functions' sleds on and off while threads run them. One caller at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* For the ids from `first` to `last`. False if any function had to be left as it was. */
bool xray_toggle_functions(uint32_t first, uint32_t last, bool is_on);
