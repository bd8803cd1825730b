#include "cli/host.h"

#include <signal.h>

#include "cli/message.h"
#include "cli/tracy_option.h"
#include "record/host.h"

/* A viewer of the recording before goes on being served until the next starts. */
static struct error *prepare(void *context, const char *address, const char *output,
                             struct trace_follower **follower)
{
    struct tracy_option *tracy = context;
    tracy_option_finish(tracy, false);
    *tracy = (struct tracy_option){.address = address};
    struct error *err = tracy_option_listen(tracy, output);
    *follower = tracy_option_follower(tracy);
    return err;
}

/* Nobody could press Ctrl-C for us, so we act as if they had: only a viewer that is there already
 * gets the rest. */
static void serve_the_rest(struct tracy_option *tracy)
{
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    pthread_sigmask(SIG_BLOCK, &interrupt, NULL);
    raise(SIGINT);
    tracy_option_finish(tracy, true);
}

int host_run(void)
{
    struct tracy_option tracy = {0};
    struct error *err = host_serve(prepare, &tracy);
    serve_the_rest(&tracy);
    return exit_status_of(err);
}
