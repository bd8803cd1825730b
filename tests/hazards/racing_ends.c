// A process exits, or execs, from one thread while others are in the middle of loading a library or
// of an exec that fails: just when a tracer holds them. Thirty children in a row meet it at different moments.
// build: gcc -O2 -shared -fPIC -DLIB {src} -o plugin.so && gcc -O2 -pthread -DEND='_exit(7)' {src} -o {out}
// build: gcc -O2 -shared -fPIC -DLIB {src} -o plugin.so && gcc -O2 -pthread -DEND='execl(self, self, "again", NULL)' {src} -o {out}
// calls: child=30 ender=30
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))

#ifdef LIB
KEEP int plugin(int x)
{
    return x * 3;
}
#else
static char *self;

KEEP void *ender(void *delay)
{
    usleep((long)delay);
    END;
    return NULL;
}

KEEP void *failer(void *unused)
{
    for (;;)
        execl("/no/such/program", "none", NULL);
}

KEEP void child(long round)
{
    pthread_t thread;
    pthread_create(&thread, NULL, ender, (void *)(2000 + round * 97));
    for (int i = 0; i < round % 3; i++)
        pthread_create(&thread, NULL, failer, NULL);
    for (;;)
        dlclose(dlopen("./plugin.so", RTLD_NOW));
}

int main(int argc, char **argv)
{
    self = argv[0];
    if (argc > 1)
        return 7;
    for (int round = 0, status; round < 30; round++) {
        if (!fork())
            child(round);
        wait(&status);
        dprintf(1, "%x\n", status);
    }
}
#endif
