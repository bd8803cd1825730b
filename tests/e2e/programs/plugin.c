/* A library whose constructor runs before dlopen returns. */
#include "keep.h"

static KEEP void plugin_helper(void)
{
    WORK();
}

static KEEP __attribute__((constructor)) void plugin_load(void)
{
    plugin_helper();
    WORK();
}

KEEP void plugin_run(void)
{
    plugin_helper();
    WORK();
}
