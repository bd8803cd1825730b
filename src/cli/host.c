#include "cli/host.h"

#include "cli/message.h"
#include "record/host.h"

static struct error *prepare(void *context, const char *tracy)
{
    (void)context;
    return tracy ? error_new("no") : NULL;
}

static void begin(void *context, const char *path)
{
    (void)context, (void)path;
}

static void end(void *context)
{
    (void)context;
}

int host_run(void)
{
    return exit_status_of(host_serve(&(struct host_extras){prepare, begin, end, NULL}));
}
