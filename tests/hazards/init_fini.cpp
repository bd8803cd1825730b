// Code that runs outside main: library and program constructors, preinit, an ifunc
// resolver, TLS and key destructors, atexit handlers and destructors.
// build: g++ -O2 -DLIB -shared -fPIC {src} -o libearly.so && g++ -O2 -pthread {src} -L. -learly -Wl,-rpath,'$ORIGIN' -o {out}
// calls: lib_init=1 lib_fini=1 note=13 preinit=1 init=1 fini=1 at_exit=1 chosen=100
// calls: Global::Global=1 Global::~Global=1 Local::~Local=2 key_gone=3 thread_main=1
#include <cstdio>
#include <cstdlib>
#include <pthread.h>
#define KEEP extern "C" __attribute__((noinline, noipa))

#ifdef LIB
KEEP void note(const char *what)
{
    std::puts(what);
}
KEEP __attribute__((constructor)) void lib_init()
{
    note("library constructor");
}
KEEP __attribute__((destructor)) void lib_fini()
{
    note("library destructor");
}
#else
extern "C" void note(const char *);
static pthread_key_t key;

// The resolver runs during relocation. It has to work, but need not be counted.
KEEP int chosen(int x)
{
    return x * 2;
}
KEEP void *resolver()
{
    return (void *)chosen;
}
extern "C" int dispatched(int) __attribute__((ifunc("resolver")));

KEEP void preinit()
{
    note("preinit");
}
__attribute__((used, section(".preinit_array"))) static void (*preinit_slot)() = preinit;
KEEP __attribute__((constructor)) void init()
{
    note("constructor");
}
KEEP __attribute__((destructor)) void fini()
{
    note("destructor");
}
KEEP void at_exit()
{
    note("atexit");
}

struct Global {
    __attribute__((noipa)) Global()
    {
        note("global built");
    }
    __attribute__((noipa)) ~Global()
    {
        note("global gone");
    }
} global;

struct Local {
    int uses;
    __attribute__((noipa)) ~Local()
    {
        note("thread_local gone");
    }
};
thread_local Local local;

// Setting the key again makes this run in later rounds, after other keys' destructors.
KEEP void key_gone(void *rounds)
{
    note("key gone");
    pthread_setspecific(key, (void *)((long)rounds - 1));
}

KEEP void *thread_main(void *)
{
    local.uses++;
    pthread_setspecific(key, (void *)3);
    return nullptr;
}

int main()
{
    pthread_t thread;
    for (int i = 0; i < 100; i++)
        local.uses += dispatched(i);
    std::atexit(at_exit);
    pthread_key_create(&key, key_gone);
    pthread_create(&thread, nullptr, thread_main, nullptr);
    pthread_join(thread, nullptr);
    std::printf("%d\n", local.uses);
}
#endif
