// A handler runs on an alternate stack with 1 KiB to spare and makes enough calls to
// fill a buffer there. With -DABOVE that stack lies above the interrupted frames.
// build: gcc -O2 -Wl,-z,now {src} -o {out}
// build: gcc -O2 -Wl,-z,now -DABOVE {src} -o {out}
// calls: sender=21 on_signal=21 leaf=400000 after=21
// nest: on_signal>leaf
// nest: main>sender>after
// never: on_signal>after
#include <signal.h>
#include <stdio.h>
#include <string.h>
#define KEEP __attribute__((noipa))
#define SIZE 65536

static char *volatile handler_frame;
static volatile long sink, rounds;

KEEP void leaf(long i)
{
    sink += i;
}
KEEP void after(void)
{
    sink++;
}
KEEP void sender(void)
{
    raise(SIGUSR1);
    after();
    sink++;
}

KEEP void on_signal(int number)
{
    handler_frame = __builtin_frame_address(0);
    for (long i = 0; i < rounds; i++)
        leaf(i);
}

int main(void)
{
#ifndef ABOVE
    static
#endif
        char area[SIZE] __attribute__((aligned(64)));
    stack_t old;
    sigaltstack(&(stack_t){.ss_sp = area, .ss_size = SIZE}, &old);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    sender(); // measures the kernel's signal frame, which depends on the CPU

    long unused = handler_frame - area - 1024, damaged = 0;
    memset(area, 0x5a, unused);
    rounds = 20000;
    for (int i = 0; i < 20; i++)
        sender();
    for (long i = 0; i < unused; i++)
        damaged += ((volatile char *)area)[i] != 0x5a;
    printf("%ld, had a stack %d, overran %d\n", sink, !(old.ss_flags & SS_DISABLE), damaged > 0);
}
