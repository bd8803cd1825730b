/* Keeps what took a full read of a large trace in the user's cache. It is used again only by this
 * very build of fluoro, for this very file, and if it is whole. Any trouble only costs time. */
#pragma once

#include "analysis/profile.h"

/* `subject` tells apart what is kept of one trace. False if there is nothing. */
bool kept_load(const struct trace *trace, const char *subject, buffer *bytes);

/* Does nothing for a trace that is damaged, or quick to read. Leaves `bytes` longer. */
void kept_store(const struct trace *trace, const char *subject, buffer *bytes);

/* Gives what profile_build would. That of a whole trace is kept, unless the file has it. */
must_check struct error *kept_profile(struct trace *trace, const struct selection *selection,
                                      struct progress *progress, struct profile *profile);
