// Two plugins are loaded and unloaded in turn, normally at one address. Each load has to
// be patched afresh before its constructor runs, and its calls given the right names.
// build: gcc -O2 -shared -fPIC -DLIB=1 {src} -o a.so && gcc -O2 -shared -fPIC -DLIB=2 {src} -o b.so && gcc -O2 {src} -Wl,-rpath,'$ORIGIN' -ldl -o {out}
// calls: use=20 entry=20 apple=1000 banana=3000 loaded=20 unloaded=20
// nest: main>use>entry>apple
// nest: main>use>entry>banana
#include <dlfcn.h>
#include <stdio.h>
#define KEEP __attribute__((noipa))

#ifdef LIB
static volatile long state;
static KEEP __attribute__((constructor)) void loaded(void)
{
    state += LIB;
}
static KEEP __attribute__((destructor)) void unloaded(void)
{
    printf("state %ld\n", state);
}
#if LIB == 1
static KEEP void apple(long i)
{
    state += i;
}
KEEP long entry(void)
{
    for (int i = 0; i < 100; i++)
        apple(i);
    return state;
}
#else
static KEEP void banana(long i)
{
    state = (state * 7 + i) % 10007;
}
KEEP long entry(void)
{
    for (int i = 0; i < 300; i++)
        banana(i);
    return -state;
}
#endif
#else
KEEP long use(const char *name)
{
    void *handle = dlopen(name, RTLD_NOW); // found only through this program's run path
    if (!handle) {
        printf("cannot load %s\n", name);
        return 0;
    }
    long result = ((long (*)(void))dlsym(handle, "entry"))();
    dlclose(handle);
    printf("%s still loaded: %d\n", name, dlopen(name, RTLD_NOW | RTLD_NOLOAD) != NULL);
    return result;
}

int main(void)
{
    long sum = 0;
    printf("pending error: %d\n", dlerror() != NULL);
    for (int i = 0; i < 20; i++)
        sum += use(i % 2 ? "b.so" : "a.so");
    printf("%ld\n", sum);
}
#endif
