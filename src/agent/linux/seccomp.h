/* Seccomp filters, kept and run by us, so that we make no system call that one would punish. The
 * agent judges its own calls, and the recorder those that it injects.
 *
 * The store is in the shared memory, so any of its bytes may be wrong. */
#pragma once

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>

#include "agent/confinement.h"

#define AUDIT_ARCH_NATIVE AUDIT_ARCH_X86_64

union filter_word {
    uint64_t bits;
    struct sock_filter rule;
    /* Before a filter's rules. */
    struct {
        uint32_t outer; /* the confinement that it was added to, which is a lower number */
        uint32_t length;
    };
};

static inline bool filter_compares(uint16_t operation, uint32_t left, uint32_t right)
{
    return operation == BPF_JEQ   ? left == right
           : operation == BPF_JGT ? left > right
           : operation == BPF_JGE ? left >= right
                                  : left & right;
}

/* False where the kernel would end the filter. */
static inline bool filter_computes(uint16_t operation, uint32_t *left, uint32_t right)
{
    if (operation == BPF_DIV && !right)
        return false;
    *left = operation == BPF_ADD   ? *left + right
            : operation == BPF_SUB ? *left - right
            : operation == BPF_MUL ? *left * right
            : operation == BPF_DIV ? *left / right
            : operation == BPF_AND ? *left & right
            : operation == BPF_OR  ? *left | right
            : operation == BPF_XOR ? *left ^ right
            : operation == BPF_LSH ? *left << right % 32
            : operation == BPF_RSH ? *left >> right % 32
                                   : -*left;
    return true;
}

/* Classic BPF, as far as seccomp accepts it. Jumps only go forward, so it ends. */
static inline uint32_t filter_run(const _Atomic uint64_t *rules, uint32_t length,
                                  const struct seccomp_data *call)
{
    uint32_t a = 0, x = 0, cells[BPF_MEMWORDS] = {0};
    for (uint64_t at = 0; at < length; at++) {
        struct sock_filter rule = (union filter_word){rules[at]}.rule;
        uint32_t operand = BPF_SRC(rule.code) == BPF_X ? x : rule.k;
        uint32_t *cell = &cells[rule.k % BPF_MEMWORDS];
        switch (BPF_CLASS(rule.code)) {
        case BPF_LD:
        case BPF_LDX:
            operand = BPF_MODE(rule.code) == BPF_MEM   ? *cell
                      : BPF_MODE(rule.code) == BPF_LEN ? sizeof *call
                                                       : rule.k;
            if (BPF_MODE(rule.code) == BPF_ABS && rule.k > sizeof *call - sizeof operand)
                return SECCOMP_RET_KILL_PROCESS;
            if (BPF_MODE(rule.code) == BPF_ABS)
                __builtin_memcpy(&operand, (const char *)call + rule.k, sizeof operand);
            *(BPF_CLASS(rule.code) == BPF_LD ? &a : &x) = operand;
            break;
        case BPF_ST:
            *cell = a;
            break;
        case BPF_STX:
            *cell = x;
            break;
        case BPF_ALU:
            if (!filter_computes(BPF_OP(rule.code), &a, operand))
                return SECCOMP_RET_KILL_THREAD;
            break;
        case BPF_JMP:
            at += BPF_OP(rule.code) == BPF_JA                      ? rule.k
                  : filter_compares(BPF_OP(rule.code), a, operand) ? rule.jt
                                                                   : rule.jf;
            break;
        case BPF_RET:
            return BPF_RVAL(rule.code) == BPF_A ? a : rule.k;
        default:
            if (BPF_MISCOP(rule.code) == BPF_TAX)
                x = a;
            else
                a = x;
        }
    }
    return SECCOMP_RET_KILL_PROCESS;
}

/* The word before the newest filter's rules. Its length is 0 if there is no such filter. */
static inline union filter_word filter_head(const struct filter_store *store, uint32_t confinement)
{
    union filter_word head = {0};
    if (confinement && confinement < FILTER_STORE_WORDS)
        head.bits = store->words[confinement - 1];
    bool fits = head.outer < confinement && head.length <= FILTER_STORE_WORDS - confinement;
    return fits ? head : (union filter_word){0};
}

/* Whether the call would be made as if there were no filter. */
static inline bool confinement_allows(const struct filter_store *store, uint32_t confinement,
                                      const struct seccomp_data *call)
{
    for (union filter_word head; confinement; confinement = head.outer) {
        head = filter_head(store, confinement);
        if (!head.length)
            return false;
        uint32_t action =
            filter_run(&store->words[confinement], head.length, call) & SECCOMP_RET_ACTION_FULL;
        if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG)
            return false;
    }
    return true;
}

static inline uint32_t confinement_depth(const struct filter_store *store, uint32_t confinement)
{
    uint32_t depth = 0;
    for (; confinement; confinement = filter_head(store, confinement).outer)
        depth++;
    return depth;
}

/* One that forbids all that either does. */
static inline uint32_t confinement_of_both(const struct filter_store *store, uint32_t a, uint32_t b)
{
    uint32_t newer = a > b ? a : b, older = a > b ? b : a, at = newer;
    while (at > older)
        at = filter_head(store, at).outer;
    return at == older ? newer : CONFINED_WHOLLY;
}

/* Adds a filter to a confinement. A server may add the same one in each child, so that is looked
 * for first. */
static inline uint32_t confinement_add(struct filter_store *store, uint32_t outer,
                                       const struct sock_filter *rules, uint32_t length)
{
    const union filter_word head = {.outer = outer, .length = length};
    for (uint64_t at = 0; length && outer != CONFINED_WHOLLY && at + length < FILTER_STORE_WORDS;) {
        union filter_word found = {0};
        bool is_new = atomic_compare_exchange_strong(&store->words[at], &found.bits, head.bits);
        bool is_same = is_new || found.bits == head.bits;
        for (uint32_t i = 0; is_same && i < length; i++) {
            uint64_t bits = (union filter_word){.rule = rules[i]}.bits;
            if (is_new)
                store->words[at + 1 + i] = bits;
            is_same = store->words[at + 1 + i] == bits;
        }
        if (is_same)
            return at + 1;
        at += 1 + (uint64_t)found.length;
    }
    return CONFINED_WHOLLY;
}
