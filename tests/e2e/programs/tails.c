/* Functions that end in tail calls, each of which takes long in its callee. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))
#define NAP_US 20000

static volatile int sink;

KEEP int query(unsigned us)
{
    usleep(us);
    return sink;
}

KEEP int handler(unsigned us)
{
    usleep(us);
    return sink + 1;
}

static int (*volatile own_handler)(unsigned) = handler;
static int (*volatile runtime_handler)(unsigned) = usleep;

KEEP int directly(void)
{
    return query(NAP_US);
}

KEEP int by_pointer(void)
{
    return own_handler(NAP_US);
}

KEEP int into_the_runtime(void)
{
    return usleep(NAP_US);
}

KEEP int into_the_runtime_by_pointer(void)
{
    return runtime_handler(NAP_US);
}

KEEP int compare(const void *a, const void *b)
{
    return strcmp(a, b); /* which the loader chooses among several */
}

KEEP void sort(char *letters)
{
    qsort(letters, 2, 2, compare);
}

KEEP void after(void)
{
    sink++;
}

int main(void)
{
    char letters[] = "b\0a";
    directly();
    by_pointer();
    into_the_runtime();
    into_the_runtime_by_pointer();
    sort(letters);
    after();
    return 0;
}
