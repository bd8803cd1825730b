/* The rows of inlined code. A recorder knows that code only at its end, when its stored profile is
 * made already, so they come from a pass of their own over the samples alone. */
#pragma once

#include "analysis/profile.h"

/* `profile` is of that selection, and has none yet. */
must_check struct error *inlined_rows_add(struct trace *trace, const struct selection *selection,
                                          struct profile *profile);
