// A shadow stack faults on a return to an address that no call left. Few machines have one, so a
// parent steps its child and keeps one for it, by the processor's and the kernel's rules. Signals
// land all over the probes, and one handler has a restorer that can't be patched.
// build: gcc -O2 {src} -o {out}
// calls: on_signal=30
// nest: work>soon_calls>leaf
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>
#define KEEP __attribute__((noipa))
#define FN(name, body)                                                                             \
    asm(".pushsection .text\n.globl " #name "\n.type " #name ",@function\n" #name                  \
        ":\n.cfi_startproc\n" body "\n.cfi_endproc\n.size " #name ",.-" #name "\n.popsection")

#define SIGNALS 30
#define ARCH_SHSTK_ENABLE 0x5001
#define SA_RESTORER 0x04000000
#define TOKEN 1

static volatile int handled;

KEEP int leaf(int x)
{
    return x * 3 + 1;
}

FN(soon_calls, "push %rbx; .cfi_adjust_cfa_offset 8; call leaf; 1: call leaf; dec %bl;"
               "test $1, %bl; jnz 1b; pop %rbx; .cfi_adjust_cfa_offset -8; ret");
FN(passes_on, "jmp soon_calls");
int soon_calls(int), passes_on(int);
asm(".text; bare_restorer: mov $15, %eax; syscall");
void bare_restorer(void);

KEEP int chooses(int x, int (*next)(int))
{
    static const void *const cases[] = {&&odd, &&even};
    goto *cases[x & 1];
odd:
    return next(x);
even:
    return x;
}

KEEP void on_signal(int number)
{
    handled += number > 0;
}

KEEP void work(void)
{
    for (int i = 0; handled < SIGNALS; i++)
        soon_calls(i), passes_on(i), chooses(i, leaf);
}

static void run_child(void)
{
    signal(SIGUSR1, on_signal);
    syscall(SYS_rt_sigaction, SIGUSR2,
            (long[]){(long)on_signal, SA_RESTORER, (long)bare_restorer, 0}, NULL, sizeof(long));
    ptrace(PTRACE_TRACEME, 0, 0, 0);
    raise(SIGSTOP);
    long result = SYS_arch_prctl;
    asm volatile("syscall"
                 : "+a"(result)
                 : "D"(ARCH_SHSTK_ENABLE), "S"(1)
                 : "rcx", "r11", "memory");
    work();
    asm volatile("syscall" : : "a"(SYS_exit_group), "D"(result));
}

static unsigned long shadow[4096];
static int depth, is_on;

static void expect(unsigned long address, unsigned long pc)
{
    if (is_on && (!depth || shadow[--depth] != address)) {
        printf("the return at %lx faults\n", pc);
        exit(1);
    }
}

/* Runs one instruction. False once the child has ended. */
static int step(pid_t child, struct user_regs_struct *r, int *in_handler)
{
    long word = ptrace(PTRACE_PEEKTEXT, child, r->rip, 0);
    unsigned char code[16] = {0}, *op = code;
    memcpy(code, &word, sizeof word);
    unsigned long pc = r->rip;
    while (*op == 0x2e || *op == 0x3e || *op == 0xf2 || *op == 0xf3 || (*op & 0xf0) == 0x40)
        op++;
    int is_syscall = op[0] == 0x0f && op[1] == 0x05, status;
    int enables = is_syscall && r->rax == SYS_arch_prctl && r->rdi == ARCH_SHSTK_ENABLE;
    int reads_pointer = code[0] == 0xf3 && op[0] == 0x0f && op[1] == 0x1e && op[2] >> 3 == 031;
    if (enables || (reads_pointer && is_on)) {
        unsigned long long *by_number[] = {&r->rax, &r->rcx, &r->rdx, &r->rbx, &r->rsp, &r->rbp,
                                           &r->rsi, &r->rdi, &r->r8,  &r->r9,  &r->r10, &r->r11,
                                           &r->r12, &r->r13, &r->r14, &r->r15};
        *by_number[enables ? 0 : (op[2] & 7) | (op[-1] & 1) << 3] = enables ? 0 : (long)shadow;
        r->rip += op - code + (enables ? 2 : 3);
        is_on = 1;
        return !ptrace(PTRACE_SETREGS, child, 0, r);
    }
    if (is_syscall && r->rax == SYS_rt_sigreturn)
        expect(TOKEN, pc), *in_handler = 0;
    ptrace(PTRACE_SINGLESTEP, child, 0, 0);
    if (waitpid(child, &status, 0) < 0 || !WIFSTOPPED(status) || WSTOPSIG(status) != SIGTRAP) {
        printf("ended with %x\n", status);
        return 0;
    }
    ptrace(PTRACE_GETREGS, child, 0, r);
    if (is_on && (*op == 0xe8 || (*op == 0xff && (op[1] >> 3 & 7) == 2)))
        shadow[depth++] = ptrace(PTRACE_PEEKDATA, child, r->rsp, 0);
    if (*op == 0xc3 || *op == 0xc2)
        expect(r->rip, pc);
    return 1;
}

int main(void)
{
    cpu_set_t here = {0}; // Steps are several times quicker on one processor.
    CPU_SET(sched_getcpu(), &here);
    sched_setaffinity(0, sizeof here, &here);
    pid_t child = fork();
    if (!child)
        run_child();
    struct user_regs_struct r;
    int sent = 0, in_handler = 0, until_signal = 1000;
    waitpid(child, NULL, 0);
    ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_EXITKILL);
    ptrace(PTRACE_GETREGS, child, 0, &r);
    while (step(child, &r, &in_handler)) {
        if (!is_on || in_handler || sent == SIGNALS || until_signal--)
            continue;
        ptrace(PTRACE_SINGLESTEP, child, 0, sent++ % 2 ? SIGUSR1 : SIGUSR2);
        waitpid(child, NULL, 0);
        ptrace(PTRACE_GETREGS, child, 0, &r);
        shadow[depth++] = TOKEN;
        shadow[depth++] = ptrace(PTRACE_PEEKDATA, child, r.rsp, 0);
        in_handler = 1;
        until_signal = 1 + rand() % 60;
    }
    printf("%d signals\n", sent);
}
