/* A thread has the recorder step it. */
#include <errno.h>

#include "lib/library.h"

static static_tls bool is_stepping;

/* The recorder lets the thread go as it comes here. */
__attribute__((noinline)) static int ask_to_end(void)
{
    is_stepping = false;
    return agent_ask(QUESTION_STEP_END, 0, NULL, NULL, NULL);
}

/* So that the compiler calls the very address that the recorder was told. */
static int (*volatile const end)(void) = ask_to_end;

int fluoro_step_begin(void)
{
    if (!recording)
        return fail(EINVAL, "no recording is running; call fluoro_start first");
    if (is_stepping)
        return fail(EALREADY, "this thread is stepping already; call fluoro_step_end first");
    int result = agent_ask(QUESTION_STEP, (uint64_t)end, NULL, NULL, NULL);
    is_stepping = !result;
    return result;
}

int fluoro_step_end(void)
{
    return is_stepping ? end()
                       : fail(EINVAL, "this thread is not stepping; call fluoro_step_begin first");
}

void end_own_stepping(void)
{
    if (is_stepping)
        end();
}
