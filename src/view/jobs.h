/* Answers that may take seconds. Each is worked out on a thread of its own for as long as the page
 * keeps asking for it, and the latest few are remembered. */
#pragma once

#include <pthread.h>

#include "base/buffer.h"
#include "base/progress.h"

struct job;

/* Start with JOBS_INIT. */
struct jobs {
    pthread_mutex_t lock;
    pthread_cond_t finished;
    VECTOR(struct job *) all;
};

#define JOBS_INIT                                                                                  \
    {                                                                                              \
        .lock = PTHREAD_MUTEX_INITIALIZER, .finished = PTHREAD_COND_INITIALIZER                    \
    }

/* `question` is the job's name. The work should end soon once its progress is cancelled. */
typedef struct error *job_work(void *context, const char *question, struct progress *progress,
                               buffer *out);

enum job_state {
    JOB_DONE,    /* `out` is its answer */
    JOB_FAILED,  /* `out` is the message */
    JOB_RUNNING, /* `out` is the share that is done */
};

/* Starts the work unless the question is known, and waits a moment for it. */
enum job_state jobs_ask(struct jobs *jobs, const char *question, job_work *work, void *context,
                        buffer *out);

/* Cancels them all, and waits for their threads. */
void jobs_free(struct jobs *jobs);
