/* Prints the nanoseconds that a zone, a hooked call or an event adds to a turn of a loop. With a
 * second argument it records itself to that file. */
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "fluoro.h"
#include "seconds.h"

enum {
    TURNS = 20000000
};

static volatile unsigned sink;

__attribute__((noipa)) static unsigned tiny(unsigned x)
{
    return (x ^ 1001) + 1000;
}

#define TIMED(name, marker)                                                                        \
    __attribute__((noipa)) static double name(void)                                                \
    {                                                                                              \
        double start = seconds_now();                                                              \
        for (unsigned turn = 0; turn < TURNS; turn++) {                                            \
            marker;                                                                                \
            sink = tiny(turn);                                                                     \
        }                                                                                          \
        return (seconds_now() - start) * 1e9 / TURNS;                                              \
    }

TIMED(bare, )
TIMED(with_zone, FLUORO_ZONE("zone"))
TIMED(with_event, fluoro_event("sixteen bytes...", 16))

int main(int argc, char **argv)
{
    struct fluoro_options options = {.size = sizeof options, .output = argc > 2 ? argv[2] : NULL};
    bool is_hook = strcmp(argv[1], "hook") == 0;
    double untouched = bare();
    if ((options.output && fluoro_start(&options)) || (is_hook && fluoro_install_at(tiny, NULL))) {
        fprintf(stderr, "%s\n", fluoro_last_error());
        return 1;
    }
    double marked = is_hook ? bare() : strcmp(argv[1], "zone") == 0 ? with_zone() : with_event();
    printf("%f\n", marked - untouched);
}
