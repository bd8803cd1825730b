/* A game loop to watch in the Tracy profiler: start it, then press Connect there.
 *
 *   cc live.c $(pkg-config --cflags --libs fluoro) && ./a.out [ADDR:PORT [FRAMES]] */
#include <fluoro.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define USUAL_FRAMES 3600

static void simulate(long frame)
{
    FLUORO_ZONE("simulate");
    fluoro_counter("enemies", frame % 100);
    if (frame % 100 == 0)
        fluoro_event("a new wave", strlen("a new wave"));
    usleep(2000 + 50 * (frame % 100));
}

static void render(void)
{
    FLUORO_ZONE("render");
    usleep(10000);
}

int main(int argc, char **argv)
{
    struct fluoro_options options = {.size = sizeof options, .tracy = argc > 1 ? argv[1] : ""};
    if (fluoro_start(&options)) {
        fprintf(stderr, "%s\n", fluoro_last_error());
        return 1;
    }
    long frames = argc > 2 ? strtol(argv[2], NULL, 10) : USUAL_FRAMES;
    for (long frame = 0; frame < frames; frame++) {
        simulate(frame);
        render();
        fluoro_frame();
    }
    return fluoro_stop() != 0;
}
