#include "view/jobs.h"

#include <time.h>

#include "sys/clock.h"
#include "view/reply.h"

#define NS_PER_SECOND 1000000000L
/* The page then asks again at once, and moves its progress bar. */
#define WAIT_NS (NS_PER_SECOND / 5)
/* Nobody has asked for this long, so the user has moved on. */
#define ABANDONED_NS NS_PER_SECOND
#define MOST_JOBS 24

struct job {
    struct progress progress;
    struct jobs *jobs;
    char *question;
    job_work *work;
    void *context;
    pthread_t thread;
    _Atomic uint64_t asked_ns;
    _Atomic double share;
    enum job_state state; /* under the lock */
    size_t waiters;
    buffer answer;
};

static void note_progress(struct progress *progress, const char *task, uint64_t done,
                          uint64_t total)
{
    struct job *job = (struct job *)progress;
    if (task && total)
        job->share = (double)done / (double)total;
    if (task && monotonic_ns() > job->asked_ns + ABANDONED_NS)
        progress->is_cancelled = true;
}

static void *run(void *argument)
{
    struct job *job = argument;
    auto_error struct error *error =
        job->work(job->context, job->question, &job->progress, &job->answer);
    if (error) {
        auto_free char *text = error_line(error);
        job->answer.count = 0;
        reply_text(&job->answer, text);
    }
    pthread_mutex_lock(&job->jobs->lock);
    job->state = error ? JOB_FAILED : JOB_DONE;
    pthread_cond_broadcast(&job->jobs->finished);
    pthread_mutex_unlock(&job->jobs->lock);
    return NULL;
}

static void job_free(struct job *job)
{
    free(job->question);
    vector_free(&job->answer);
    free(job);
}

/* Forgets the ended job that was asked for longest ago, if there are too many. */
static bool make_room(struct jobs *jobs)
{
    if (jobs->all.count < MOST_JOBS)
        return true;
    struct job **oldest = NULL;
    vector_each (job, &jobs->all)
        if ((*job)->state != JOB_RUNNING && !(*job)->waiters &&
            (!oldest || (*job)->asked_ns < (*oldest)->asked_ns))
            oldest = job;
    if (!oldest)
        return false;
    pthread_join((*oldest)->thread, NULL);
    job_free(*oldest);
    *oldest = vector_pop(&jobs->all);
    return true;
}

/* NULL if no more can run now. */
static struct job *find_or_start(struct jobs *jobs, const char *question, job_work *work,
                                 void *context)
{
    vector_each (job, &jobs->all)
        if (!(*job)->progress.is_cancelled && strcmp((*job)->question, question) == 0)
            return *job;
    if (!make_room(jobs))
        return NULL;
    struct job *job = allocate(1, sizeof *job);
    *job = (struct job){.progress.update = note_progress,
                        .jobs = jobs,
                        .question = string_copy(question),
                        .work = work,
                        .context = context,
                        .asked_ns = monotonic_ns(),
                        .state = JOB_RUNNING};
    if (pthread_create(&job->thread, NULL, run, job) == 0)
        return vector_push(&jobs->all, job);
    job_free(job);
    return NULL;
}

enum job_state jobs_ask(struct jobs *jobs, const char *question, job_work *work, void *context,
                        buffer *out)
{
    int64_t until_ns = (int64_t)monotonic_ns() + WAIT_NS;
    struct timespec until = {until_ns / NS_PER_SECOND, until_ns % NS_PER_SECOND};
    pthread_mutex_lock(&jobs->lock);
    struct job *job = find_or_start(jobs, question, work, context);
    if (job) {
        job->asked_ns = monotonic_ns();
        job->waiters++;
    }
    while ((!job || job->state == JOB_RUNNING) &&
           pthread_cond_clockwait(&jobs->finished, &jobs->lock, CLOCK_MONOTONIC, &until) == 0) {
    }
    if (job)
        job->waiters--;
    enum job_state state = job && !job->progress.is_cancelled ? job->state : JOB_RUNNING;
    if (state == JOB_RUNNING)
        reply_real(out, job ? job->share : 0);
    else
        buffer_bytes(out, job->answer.items, job->answer.count);
    pthread_mutex_unlock(&jobs->lock);
    return state;
}

void jobs_free(struct jobs *jobs)
{
    vector_each (job, &jobs->all)
        (*job)->progress.is_cancelled = true;
    vector_each (job, &jobs->all) {
        pthread_join((*job)->thread, NULL);
        job_free(*job);
    }
    vector_free(&jobs->all);
}
