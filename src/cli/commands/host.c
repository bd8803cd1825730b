#include "cli/commands/host.h"

#include "analysis/summariser.h"
#include "cli/options/tracy_option.h"
#include "cli/print/message.h"
#include "record/lifecycle/host.h"

static struct error *prepare(void *context, const char *tracy, const char *path,
                             struct trace_follower **follower)
{
    struct tracy_option *option = context;
    option->address = tracy;
    struct error *error = tracy_option_listen(option, path);
    *follower = tracy_option_follower(option);
    return error;
}

static void end(void *context)
{
    tracy_option_leave_running(context);
}

int host_run(void)
{
    struct tracy_option tracy = {.is_unattended = true};
    struct summariser summariser;
    struct error *error = host_serve(prepare, end, &tracy, summariser_init(&summariser));
    tracy_option_await_all(&tracy);
    return exit_status_of(error);
}
