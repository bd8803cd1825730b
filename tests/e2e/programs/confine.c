/* usage: confine RULE... -- COMMAND...
 * Runs a command under a seccomp filter. A rule is `kill:CALL` or `deny:CALL`, and then perhaps
 * `:VALUE` for the second argument. Other system calls are allowed. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define ADD(...) (rules[count++] = (struct sock_filter)__VA_ARGS__)
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))

int main(int argc, char **argv)
{
    static struct sock_filter rules[BPF_MAXINSNS];
    unsigned short count = 0;
    int word = 1;
    for (; word < argc - 1 && strcmp(argv[word], "--") != 0; word++) {
        char *rest;
        unsigned call = strtoul(argv[word] + strlen("kill:"), &rest, 0);
        ADD(LOAD(nr));
        ADD(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, *rest ? 3 : 1));
        if (*rest) {
            ADD(LOAD(args[1]));
            ADD(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, strtoul(rest + 1, NULL, 0), 0, 1));
        }
        ADD(BPF_STMT(BPF_RET | BPF_K,
                     argv[word][0] == 'k' ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | EPERM));
    }
    ADD(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
    if (word < argc - 1 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){count, rules}) == 0)
        execvp(argv[word + 1], argv + word + 1);
    perror("confine");
    return 1;
}
