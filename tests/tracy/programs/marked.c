/* Records itself to the address in its argument. For each line of its input it runs a frame, or on
 * "again" starts a new recording; and says so. */
#include <fluoro.h>
#include <stdio.h>
#include <string.h>

static void run_frame(int number)
{
    FLUORO_ZONE("update");
    fluoro_counter("enemies", number);
    fluoro_event("boss", strlen("boss"));
    fluoro_frame();
}

int main(int argc, char **argv)
{
    struct fluoro_options options = {.size = sizeof options, .tracy = argv[argc - 1]};
    int failure = fluoro_start(&options), frames = 0;
    fluoro_thread_name("game");
    for (char line[32]; !failure && fgets(line, sizeof line, stdin); fflush(stdout)) {
        if (strcmp(line, "again\n") == 0)
            failure = fluoro_stop() || fluoro_start(&options);
        else
            run_frame(++frames);
        puts("done");
    }
    if (failure)
        fprintf(stderr, "%s\n", fluoro_last_error());
    return failure != 0;
}
