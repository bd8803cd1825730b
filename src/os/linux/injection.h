/* System calls that a held thread makes for us. For this folder only. */
#pragma once

#include "os/tracee.h"

must_check struct error *tracee_call(struct tracee *tracee, long number,
                                     const uint64_t arguments[6], uint64_t *result);
