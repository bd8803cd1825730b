// A thread that isn't the first execs, with no environment, while others make calls and load a
// library. The first exec fails. A grandchild then outlives everyone.
// build: gcc -O2 -shared -fPIC -DLIB {src} -o plugin.so && gcc -O2 -pthread {src} -o {out}
// calls: main=2 replace=1 second_life=1 orphan=1 leaf=3000 plugin=400
// never: replace>main
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))

#ifdef LIB
KEEP int plugin(int x)
{
    return x * 3;
}
#else
static volatile long sink;
KEEP void leaf(int i)
{
    sink += i;
}
KEEP void spin(void)
{
    sink++;
}
static inline void work(void)
{
    for (int i = 0; i < 1000; i++)
        leaf(i);
}

KEEP void *load(void *unused)
{
    for (int i = 0; i < 200; i++) {
        void *handle = dlopen("./plugin.so", RTLD_NOW);
        sink += ((int (*)(int))dlsym(handle, "plugin"))(i);
        dlclose(handle);
    }
    return NULL;
}

KEEP void *replace(void *self)
{
    pthread_t loader;
    pthread_create(&loader, NULL, load, NULL);
    load(NULL);
    pthread_join(loader, NULL);
    work();
    execve("/no/such/program", (char *[]){self, NULL}, NULL);
    execve(self, (char *[]){self, "again", NULL}, NULL);
    return NULL;
}

KEEP void orphan(pid_t parent)
{
    while (getppid() == parent)
        usleep(1000);
    work();
}

KEEP void second_life(void)
{
    work();
    pid_t parent = getpid();
    if (!fork()) {
        orphan(parent);
        _exit(0);
    }
    puts("replaced");
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc > 1)
        return second_life(), 4;
    pthread_create(&thread, NULL, replace, argv[0]);
    for (;;)
        spin();
}
#endif
