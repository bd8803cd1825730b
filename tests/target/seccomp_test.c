#include "agent/linux/seccomp.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "support/test.h"

#define RETURN(verdict) BPF_STMT(BPF_RET | BPF_K, verdict)
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RANDOM_RULES 24
#define FILTERS 300

static struct filter_store store;

static uint32_t forbid(uint32_t outer, uint32_t number, uint32_t verdict)
{
    const struct sock_filter rules[] = {LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
                                        RETURN(verdict), RETURN(SECCOMP_RET_ALLOW)};
    return confinement_add(&store, outer, rules, COUNT_OF(rules));
}

static bool allows(uint32_t confinement, int number)
{
    return confinement_allows(&store, confinement, &(struct seccomp_data){.nr = number});
}

TEST(a_call_needs_the_consent_of_every_filter)
{
    memset(&store, 0, sizeof store);
    uint32_t first = forbid(UNCONFINED, 1, SECCOMP_RET_ERRNO | EPERM);
    uint32_t second = forbid(forbid(first, 2, SECCOMP_RET_TRAP), 3, SECCOMP_RET_LOG);
    assert_false(allows(second, 1) || allows(second, 2) || allows(CONFINED_WHOLLY, 4));
    assert_true(allows(second, 3) && allows(second, 4) && allows(first, 2) &&
                allows(UNCONFINED, 1));
    assert_int_equal(confinement_depth(&store, second), 3);
    assert_int_equal(confinement_of_both(&store, first, second), second);
    uint32_t other = forbid(first, 4, SECCOMP_RET_KILL_PROCESS);
    assert_int_equal(confinement_of_both(&store, other, second), CONFINED_WHOLLY);
}

TEST(the_same_filter_is_kept_once_and_a_full_store_allows_nothing)
{
    memset(&store, 0, sizeof store);
    uint32_t first = forbid(UNCONFINED, 0, SECCOMP_RET_TRAP), last = first;
    for (uint32_t number = 1; last != CONFINED_WHOLLY; number++)
        last = forbid(UNCONFINED, number, SECCOMP_RET_TRAP);
    assert_int_equal(forbid(UNCONFINED, 0, SECCOMP_RET_TRAP), first);
    assert_int_equal(forbid(last, 0, SECCOMP_RET_TRAP), CONFINED_WHOLLY);
}

static struct sock_filter random_rule(unsigned *seed, unsigned rules_left)
{
    static const uint16_t plain[] = {BPF_LD | BPF_IMM,  BPF_LDX | BPF_IMM,  BPF_LD | BPF_LEN,
                                     BPF_LDX | BPF_LEN, BPF_MISC | BPF_TAX, BPF_MISC | BPF_TXA,
                                     BPF_ALU | BPF_NEG};
    static const uint16_t with_cell[] = {BPF_ST, BPF_STX, BPF_LD | BPF_MEM, BPF_LDX | BPF_MEM};
    static const uint16_t operations[] = {BPF_ADD, BPF_SUB, BPF_MUL, BPF_AND, BPF_OR,
                                          BPF_XOR, BPF_LSH, BPF_RSH, BPF_DIV};
    static const uint16_t tests[] = {BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET};
    uint32_t pick = rand_r(seed), k = rand_r(seed), source = rand_r(seed) % 2 ? BPF_X : BPF_K;
    uint8_t reach = MIN(rules_left, 3) + 1;
    switch (rand_r(seed) % 8) {
    case 0:
        return (struct sock_filter)BPF_STMT(plain[pick % COUNT_OF(plain)], k);
    case 1:
        return (struct sock_filter)BPF_STMT(with_cell[pick % COUNT_OF(with_cell)], k % 2);
    case 2:
        return (struct sock_filter)BPF_STMT(BPF_LD | BPF_ABS,
                                            offsetof(struct seccomp_data, args) + k % 12 * 4);
    case 3:
        return (struct sock_filter)BPF_JUMP(BPF_JMP | tests[pick % COUNT_OF(tests)] | source,
                                            k % 64, rand_r(seed) % reach, rand_r(seed) % reach);
    case 4:
        return (struct sock_filter)BPF_STMT(BPF_JMP | BPF_JA, k % reach);
    default:
        return (struct sock_filter)BPF_STMT(
            BPF_ALU | operations[pick % COUNT_OF(operations)] | source, 1 + k % 31);
    }
}

/* Its verdict on getpgid is an errno of 7 bits, or 0 if it kills the thread. */
static int kernel_verdict(struct sock_fprog filter, const struct seccomp_data *call)
{
    int status, child = fork();
    if (!child) {
        if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_DUMPABLE, 0) ||
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
            _exit(255);
        syscall(call->nr, call->args[0], call->args[1], call->args[2], call->args[3], call->args[4],
                call->args[5]);
        _exit(errno);
    }
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

TEST(random_filters_give_the_verdicts_that_the_kernel_does)
{
    const struct sock_filter head[] = {
        LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getpgid, 1, 0), RETURN(SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_ST, 0), BPF_STMT(BPF_ST, 1)};
    const struct sock_filter tail[] = {
        BPF_STMT(BPF_ALU | BPF_MUL, 0x9e3779b1), BPF_STMT(BPF_ALU | BPF_RSH, 26),
        BPF_STMT(BPF_ALU | BPF_ADD, SECCOMP_RET_ERRNO + 1), BPF_STMT(BPF_RET | BPF_A, 0)};
    struct sock_filter rules[COUNT_OF(head) + RANDOM_RULES + COUNT_OF(tail)];
    memcpy(rules, head, sizeof head);
    memcpy(rules + COUNT_OF(head) + RANDOM_RULES, tail, sizeof tail);
    for (unsigned round = 0, seed = 1; round < FILTERS; round++) {
        struct seccomp_data call = {.nr = SYS_getpgid};
        for (size_t i = 0; i < COUNT_OF(call.args); i++)
            call.args[i] = (uint64_t)rand_r(&seed) << 32 | rand_r(&seed) % 64;
        for (unsigned i = 0; i < RANDOM_RULES; i++)
            rules[COUNT_OF(head) + i] = random_rule(&seed, RANDOM_RULES - 1 - i);
        assert_int_equal(filter_run((const void *)rules, COUNT_OF(rules), &call) & SECCOMP_RET_DATA,
                         kernel_verdict((struct sock_fprog){COUNT_OF(rules), rules}, &call));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_needs_the_consent_of_every_filter),
        cmocka_unit_test(the_same_filter_is_kept_once_and_a_full_store_allows_nothing),
        cmocka_unit_test(random_filters_give_the_verdicts_that_the_kernel_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
