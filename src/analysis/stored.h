/* The profile that a large trace carries in itself, so that a report needs no walk. */
#pragma once

#include "analysis/profile.h"

/* The bytes of an ATTACHMENT_PROFILE. The profile is of all calls, by the times of `clock`. */
void stored_profile_write(buffer *out, const struct trace_clock *clock,
                          const struct profile *profile);

/* False if the bytes are malformed, go by another clock, or have an id from `function_count` up. */
bool stored_profile_read(struct cursor in, const struct trace_clock *clock, size_t function_count,
                         struct profile *profile);

/* False unless the trace has one, and is whole. To be sure of that it tests the checksum of every
 * record, and notes damage. */
bool stored_profile_load(struct trace *trace, struct progress *progress, struct profile *profile);
