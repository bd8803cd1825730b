/* Starts tasks that end at once, in every way that there is. Each prints its id as /proc has it,
 * and makes one call. With an argument, each of its processes gets a PID namespace too. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define ROUNDS 10

__attribute__((noipa)) static void *say_id(void *unused)
{
    char link[64] = "";
    if (readlink("/proc/thread-self", link, sizeof link - 2) < 0)
        _exit(1);
    size_t length = strlen(link);
    link[length] = '\n';
    if (write(STDOUT_FILENO, link, length + 1) < 0)
        _exit(1);
    return unused;
}

static void *linger(void *unused)
{
    pause();
    return unused;
}

static int in_child(void *unused)
{
    return say_id(unused) != NULL;
}

int main(int argc, char **argv __attribute__((unused)))
{
    static char stack[1 << 16];
    int flags = SIGCHLD | (argc > 1 ? CLONE_NEWPID : 0);
    say_id(NULL);
    for (int i = 0; i < ROUNDS; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, say_id, NULL);
        pthread_join(thread, NULL);
        clone(in_child, stack + sizeof stack, flags, NULL);
        clone(in_child, stack + sizeof stack, flags | CLONE_VM | CLONE_VFORK, NULL);
    }
    while (wait(NULL) > 0)
        continue;
    /* These may not even begin. */
    for (int i = 0; i < ROUNDS; i++)
        pthread_create(&(pthread_t){0}, NULL, linger, NULL);
    return 0;
}
