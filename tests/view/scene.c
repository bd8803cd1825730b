/* A program with one of everything that the timeline shows, and with text that is out to harm the
 * page. With an argument, it makes that many tiny calls too. */
#include <fluoro.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    REQUESTS = 20,
    SLOW_REQUEST = 13,
};

static const char *const hostile[] = {
    "</script><script>window.harmed=1</script>",
    "<img src=harm onerror=window.harmed=1>",
    "\"'`${window.harmed=1}\\ <!-- {{scripts}} &amp;",
    "\342\200\256reversed\033[2J\377\n",
    "__proto__",
};

__attribute__((noinline)) static void tiny(void)
{
    __asm__ volatile(".nops 8");
}

static void *work(void *unused)
{
    fluoro_thread_name("<b>worker</b>");
    FLUORO_ZONE("work");
    fluoro_flow_end(UINT64_MAX);
    usleep(2000);
    return unused;
}

static void serve(int request)
{
    FLUORO_ZONE("request");
    fluoro_argument(request);
    fluoro_counter("queue <i>", request == 1 ? NAN : (double)request);
    if (request == SLOW_REQUEST) {
        fluoro_event("cache is cold", strlen("cache is cold"));
        usleep(400000);
    }
    fluoro_frame();
}

int main(int argc, char **argv)
{
    for (int request = 0; request < REQUESTS; request++)
        serve(request);
    for (size_t i = 0; i < sizeof hostile / sizeof *hostile; i++) {
        struct fluoro_site *site = fluoro_register(hostile[i], hostile[i], 1);
        fluoro_zone_begin(site);
        fluoro_event(hostile[i], strlen(hostile[i]));
        fluoro_zone_end(site);
    }
    pthread_t worker;
    fluoro_flow_begin(UINT64_MAX);
    pthread_create(&worker, NULL, work, NULL);
    pthread_join(worker, NULL);
    for (long calls = argc > 1 ? strtol(argv[1], NULL, 10) : 1; calls > 0; calls--)
        tiny();
}
