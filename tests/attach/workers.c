/* A server with workers, of which one has a worker of its own. Each byte on the standard input has
 * every process make one call, of its own function; it answers with their ids. */
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#define ROLE(name)                                                                                 \
    __attribute__((noipa)) static void name(void)                                                  \
    {                                                                                              \
        dprintf(STDOUT_FILENO, "%d ", getpid());                                                   \
    }

ROLE(master)
ROLE(first_worker)
ROLE(second_worker)
ROLE(grandchild)

struct line {
    int orders[2], answers[2];
};

static void order(const struct line *line)
{
    char byte = 0;
    if (write(line->orders[1], &byte, 1) != 1 || read(line->answers[0], &byte, 1) != 1)
        _exit(1);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static struct line start(void (*role)(void), void (*next_role)(void))
{
    struct line line, next;
    if (pipe(line.orders) || pipe(line.answers))
        _exit(1);
    if (fork())
        return line;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (next_role)
        next = start(next_role, NULL);
    for (char byte; read(line.orders[0], &byte, 1) == 1;) {
        role();
        if (next_role)
            order(&next);
        if (write(line.answers[1], &byte, 1) != 1)
            break;
    }
    _exit(0);
}

int main(void)
{
    struct line first = start(first_worker, NULL), second = start(second_worker, grandchild);
    for (char byte; read(STDIN_FILENO, &byte, 1) == 1;) {
        master();
        order(&first);
        order(&second);
        dprintf(STDOUT_FILENO, "\n");
    }
    return 0;
}
