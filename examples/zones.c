/* Zones, an event, a counter and frames: a game loop that records itself.
 *
 *   cc zones.c $(pkg-config --cflags --libs fluoro) && ./a.out && fluoro replay */
#include <fluoro.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void simulate(int frame)
{
    FLUORO_ZONE("simulate");
    fluoro_counter("enemies", 10 + frame);
    if (frame == 3)
        fluoro_event("boss appears", strlen("boss appears"));
    usleep(1000);
}

static void render(void)
{
    FLUORO_ZONE("render");
    usleep(2000);
}

int main(void)
{
    if (fluoro_start(NULL)) {
        fprintf(stderr, "%s\n", fluoro_last_error());
        return 1;
    }
    fluoro_thread_name("game");
    for (int frame = 0; frame < 5; frame++) {
        FLUORO_ZONE("update");
        simulate(frame);
        render();
        fluoro_frame();
    }
    return fluoro_stop() != 0;
}
