#include <sys/syscall.h>

#include "scenario.h"

static volatile int sink;

OPAQUE static void native(void)
{
    sink++;
}

OPAQUE static void with_zones(void)
{
    FLUORO_ZONE("outer");
    native();
    for (int i = 0; i < 3; i++) {
        FLUORO_ZONE("inner");
        native();
    }
}

static void everything(void)
{
    fluoro_thread_name("a name of more than fifteen bytes");
    CHECK(!fluoro_start(NULL));
    with_zones();
    FLUORO_ZONE("markers");
    fluoro_argument(42);
    fluoro_event("first", 5);
    fluoro_event("\0\xff", 2);
    fluoro_typed_event(7, "typed", 5);
    fluoro_counter("load", 2.5);
    fluoro_frame();
    fluoro_flow_begin(12);
    fluoro_flow_step(12);
    fluoro_flow_end(12);
}

OPAQUE static void only_a_zone(void)
{
    FLUORO_ZONE("whole body");
    sink++;
}

static void off(void)
{
    only_a_zone();
    with_zones();
    fluoro_event("unseen", 6);
    fluoro_zone_begin(fluoro_register("unseen", NULL, 0));
    fluoro_zone_end(NULL);
}

static void sizes(void)
{
    static char text[FLUORO_MOST_EVENT_BYTES + 1];
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = (char)('a' + i % 23);
    CHECK(!fluoro_start(NULL));
    for (size_t size = 1; size <= 40; size++)
        fluoro_event(text, size);
    fluoro_event(text, FLUORO_MOST_EVENT_BYTES);
    fluoro_event(text, FLUORO_MOST_EVENT_BYTES + 1);
}

OPAQUE static void guest_enter(const char *name)
{
    fluoro_zone_begin(fluoro_register(name, NULL, 0));
    sink++;
}

OPAQUE static void guest_enter_and_call(const char *name)
{
    fluoro_zone_begin(fluoro_register(name, NULL, 0));
    native();
    sink++;
}

OPAQUE static void guest_leave(const char *name)
{
    fluoro_zone_end(fluoro_register(name, NULL, 0));
    sink++;
}

OPAQUE static void payload(void)
{
    sink++;
}

static void wrappers(void)
{
    CHECK(!fluoro_start(NULL));
    for (int i = 0; i < 100; i++) {
        guest_enter("f");
        guest_enter_and_call("g");
        payload();
        guest_leave("g");
        guest_leave("f");
        guest_leave("never begun");
    }
    sink++;
}

static atomic_long handled;

static void on_alarm(int number)
{
    FLUORO_ZONE("handler");
    fluoro_event("from the handler, and long enough for several marks", 51);
    handled += number == SIGALRM;
}

static void *keep_busy(void *count)
{
    for (long *done = count; *done < 200000 || handled < 500; ++*done) {
        FLUORO_ZONE("busy");
        if (*done % 64 == 0)
            fluoro_event("from the thread, which is interrupted anywhere", 46);
    }
    return NULL;
}

static void signals(void)
{
    pthread_t threads[2];
    long counts[2] = {0};
    CHECK(!fluoro_start(NULL));
    alarm_every(50, on_alarm);
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, keep_busy, &counts[i]);
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    printf("%ld %ld %ld\n", counts[0] + counts[1], (long)handled,
           (counts[0] + 63) / 64 + (counts[1] + 63) / 64);
}

static void *use_each_name(void *unused)
{
    for (int i = 0; i < 70000; i++) {
        char name[16];
        snprintf(name, sizeof name, "name %d", i);
        struct fluoro_site *site = fluoro_register(name, "guest.lua", i);
        CHECK(site == fluoro_register(name, "guest.lua", i));
        fluoro_zone_begin(site);
        fluoro_zone_end(site);
    }
    return unused;
}

static void many_names(void)
{
    pthread_t threads[3];
    CHECK(!fluoro_start(NULL));
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, use_each_name, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

static void *one_zone(void *unused)
{
    FLUORO_ZONE("brief");
    return unused;
}

static void many_threads(void)
{
    CHECK(!fluoro_start(NULL));
    for (int i = 0; i < 17000; i++) {
        pthread_t thread;
        CHECK(!pthread_create(&thread, NULL, one_zone, NULL) && !pthread_join(thread, NULL));
    }
}

static void forks(void)
{
    CHECK(!fluoro_start(NULL));
    for (int i = 0; i < 4; i++) {
        FLUORO_ZONE("parent");
        pid_t child = i % 2 ? fork() : (pid_t)syscall(SYS_fork);
        for (int k = 0; k < 10000; k++)
            one_zone(NULL);
        if (!child)
            exit(0);
        wait_for_success(child);
    }
    CHECK(wait(NULL) < 0 && errno == ECHILD);
}

static atomic_bool is_over;

static void *mark_until_over(void *unused)
{
    while (!is_over) {
        FLUORO_ZONE("background");
        usleep(1);
    }
    return unused;
}

static void restarts(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, mark_until_over, NULL);
    for (int i = 0; i < 80; i++) {
        start_to(i % 2 ? "odd.fluoro" : "even.fluoro");
        for (int k = 0; k < 1000 + i; k++)
            one_zone(NULL);
        CHECK(!fluoro_stop());
        one_zone(NULL);
    }
    is_over = true;
    pthread_join(thread, NULL);
}

static void snapshots(void)
{
    struct fluoro_options options = {.size = sizeof options, .last_ns = 200000000};
    CHECK(!fluoro_start(&options));
    with_zones();
    fluoro_snapshot();
    CHECK(getchar() == '\n'); /* It has been saved. */
    one_zone(NULL);
    usleep(1000000); /* That zone grows old. */
}

static void daemonise(void)
{
    CHECK(!fluoro_start(NULL));
    pid_t parent = getpid();
    if (fork())
        return;
    while (getppid() == parent)
        usleep(1000);
    with_zones();
    CHECK(!fluoro_stop());
}

static void nested(void)
{
    close(STDIN_FILENO);
    CHECK(!fluoro_start(NULL) && dup(STDOUT_FILENO) == STDIN_FILENO);
    one_zone(NULL);
    pid_t child = fork();
    if (!child)
        execl("/proc/self/exe", "prog", "everything", NULL);
    wait_for_success(child);
    printf("trace.%d.fluoro", child);
}

static void crash(void)
{
    CHECK(!fluoro_start(NULL));
    with_zones();
    FLUORO_ZONE("dying");
    raise(SIGKILL);
}

static void on_child(int number)
{
    _exit(number);
}

static void errors(void)
{
    signal(SIGCHLD, on_child);
    CHECK(!*fluoro_last_error());
    CHECK(fluoro_stop() == -EINVAL && last_error_says("fluoro_start"));
    CHECK(fluoro_start(&(struct fluoro_options){0}) == -EINVAL && last_error_says("size"));
    setenv("FLUORO_RECORDER", "/nonexistent", 1);
    CHECK(fluoro_start(NULL) == -ENOENT && last_error_says("FLUORO_RECORDER"));
    unsetenv("FLUORO_RECORDER");
    setenv("FLUORO_OUTPUT", "no/such/folder", 1);
    CHECK(fluoro_start(NULL) == -ENOENT && last_error_says("no/such/folder"));
    setenv("FLUORO_OUTPUT", "given.fluoro", 1);
    CHECK(!fluoro_start(NULL));
    CHECK(fluoro_start(NULL) == -EALREADY);
    one_zone(NULL);
    CHECK(!fluoro_stop());
    start_to("/dev/full");
    CHECK(fluoro_stop() == -ENOSPC && last_error_says("cut short"));
}

static void outlive_recorder(void)
{
    CHECK(!fluoro_start(NULL));
    puts("started");
    fflush(stdout);
    getchar();
    for (int i = 0; i < 3000000; i++)
        one_zone(NULL);
    CHECK(fluoro_stop() == -EPIPE);
}

int main(int argc, char **argv)
{
    static const struct scenario all[] = {
        SCENARIO(everything),   SCENARIO(off),       SCENARIO(sizes),
        SCENARIO(wrappers),     SCENARIO(signals),   SCENARIO(many_names),
        SCENARIO(many_threads), SCENARIO(forks),     SCENARIO(restarts),
        SCENARIO(snapshots),    SCENARIO(daemonise), SCENARIO(nested),
        SCENARIO(crash),        SCENARIO(errors),    SCENARIO(outlive_recorder),
    };
    return argc > 1 ? run_scenario(all, COUNT_OF(all), argv[1]) : 2;
}
