/* Makes the profile of a long recording while it is written, and stores it in the trace.
 *
 * Its thread reads the growing file, and runs only on a processor that has nothing else to do. If
 * that leaves it far behind, the trace does without. */
#pragma once

#include <pthread.h>

#include "trace/reader.h"
#include "trace/writer.h"

struct summariser {
    struct trace_appendix appendix;
    uint64_t patience_ns; /* how long the end of a recording may wait for it */

    /* While it runs. */
    struct trace *trace;
    pthread_t thread;
    struct progress progress;
    _Atomic uint32_t is_file_whole, is_done; /* both are bells */
    _Atomic uint64_t calls_read;
    uint64_t started_ns;
    buffer stored;
};

/* It serves one writer at a time, and holds nothing once that is closed. */
struct trace_appendix *summariser_init(struct summariser *summariser);
