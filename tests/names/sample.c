/* The library whose names the tests look for. `#line` keeps the lines that they expect in place. */

/* Enough types for dwz to find something worth sharing. */
#include <pthread.h>
#include <stdio.h>
FILE stream_type;
pthread_mutex_t mutex_type;

#line 100
static inline int inlined(int x)
{
    return x * 7;
}

#line 200
static __attribute__((noinline)) int internal(int x)
{
    return inlined(x);
}

#line 300
int exported(int x)
{
    return internal(x) + 1;
}

#define ALIAS(target) __attribute__((alias(#target)))

int strong_alias(void)
{
    return 1;
}
__attribute__((weak)) int a_weak(void) ALIAS(strong_alias);
static __attribute__((used)) int a_local(void) ALIAS(strong_alias);
int derived(void) __asm__("a.localalias") ALIAS(strong_alias);

int __fetch(void)
{
    return 2;
}
__attribute__((weak)) int fetch(void) ALIAS(__fetch);

int _versioned(void)
{
    return 3;
}
__asm__(".symver _versioned, current@@V2\n"
        ".symver _versioned, old@V1");
