/* Adds to the trace what debug files know of the sampled code. For after modules_finish. */
#pragma once

#include "source/samples/code.h"

/* Names the functions that had none, and gives the code of the hottest, and what was inlined there.
 */
void sampled_code_finish(struct sampled_code *code, struct trace_writer *writer);
