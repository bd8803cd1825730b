/* The functions that were inlined at the sampled places of a function. Debug files tell of those
 * only when the samples are written, so readers add the frames. */
#pragma once

#include "base/keyed.h"
#include "trace/samples.h"

/* An ATTACHMENT_INLINED is any number of these. `offset` is within the instruction, and the
 * outermost function comes first. */
void inlined_add_place(buffer *bytes, uint64_t offset, const uint32_t *functions, size_t count);

/* The list of functions at each place. It points into the attachments. */
typedef KEYED(struct cursor) inlined_places;

/* What is unsound is left out. */
void inlined_places_read(inlined_places *places, uint32_t function, struct cursor bytes);

/* Puts each after the frame whose code it is. Functions are not checked against the trace. */
void inlined_places_expand(const inlined_places *places, sample_stack *frames);
