/* Gives up the cycle counter, through strict seccomp if it has an argument, and with a second one
 * forbids inspection first. Then it answers each line with the number of its calls so far. */
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((noipa)) static int leaf(int calls)
{
    return calls + 1;
}

int main(int argc, char **argv __attribute__((unused)))
{
    char line[16];
    if ((argc > 2 && prctl(PR_SET_DUMPABLE, 0)) ||
        (argc > 1 ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) : prctl(PR_SET_TSC, PR_TSC_SIGSEGV)))
        return 1;
    for (int calls = 0; read(STDIN_FILENO, line, sizeof line) > 0;) {
        calls = leaf(calls);
        if (write(STDOUT_FILENO, line, sprintf(line, "%d\n", calls)) < 0)
            break;
    }
    return (int)syscall(SYS_exit, 0);
}
