/* The instructions that the agent's C needs. Included by agent.h. */
#pragma once

#include "agent/own_calls.h"
#include "agent/x86_64/probe.h"

#define PAGE_BYTES 4096
#define SYSCALL_SIZE 2
#define USER_ADDRESSES_END (1ULL << 47) /* unless a program asks for more */

/* GS points at the thread's channel. FS would be no safe key: it is unset early in a static
 * program, shared after a raw clone or a vfork, and reused by the C library. */
static inline struct channel *current_channel(void)
{
    struct channel *channel;
    if (!agent_settings.is_recording)
        return &agent_no_channel;
    if (agent_settings.options.is_standalone)
        return standalone_channel();
    __asm__ volatile("mov %%gs:%c1, %0" : "=r"(channel) : "i"(CHANNEL_SELF));
    return channel ? channel : &agent_no_channel;
}

static inline uint64_t read_thread_register(void)
{
    uint64_t value;
    __asm__ volatile("rdgsbase %0" : "=r"(value));
    return value;
}

static inline void write_thread_register(uint64_t value)
{
    __asm__ volatile("wrgsbase %0" : : "r"(value) : "memory");
}

static inline void set_current_channel(const struct channel *channel)
{
    if (agent_settings.is_recording)
        write_thread_register((uint64_t)channel);
}

static inline uint64_t thread_pointer(void)
{
    uint64_t pointer;
    __asm__ volatile("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

static inline uint64_t read_cycles(void)
{
    if (current_channel()->is_unasked)
        ask_for_counter();
    return agent_settings.options.lacks_counter ? shared_memory()->coarse_cycles
                                                : __builtin_ia32_rdtsc();
}

static inline void relax(void)
{
    __asm__ volatile("pause");
}

/* Asks for the part of a new chunk that the record routine doesn't. */
static inline void prefetch_chunk(const uint8_t *start)
{
    for (unsigned at = 0; at < PREFETCH_DISTANCE; at += 64)
        __asm__ volatile("prefetchw (%0)" : : "r"(start + at));
}

static inline long tagged_call(uint64_t tag, long number, uint64_t a, uint64_t b, uint64_t c,
                               uint64_t d, uint64_t e, uint64_t f)
{
    register uint64_t r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "b"(tag), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

/* A call of the agent's own, which the trace leaves out. It fails with -EPERM, and is not made,
 * unless the program's sandbox allows it. */
long own_call(long number, const uint64_t arguments[6]);
#define kernel_call(number, ...) own_call(number, (const uint64_t[6]){__VA_ARGS__})
/* One that it makes for the program. */
#define program_call(...) tagged_call(0, __VA_ARGS__)

/* A system call that the program is about to make, as the routines lay it on the stack. */
struct syscall_frame {
    long number; /* then the result */
    uint64_t arguments[6];
    uint64_t go_to; /* at first, the program's own instruction */
    uint64_t after; /* the one after it */
    uint64_t flags;
    uint8_t red_zone[RED_ZONE];
};

static inline uint64_t frame_stack_pointer(const struct syscall_frame *frame)
{
    return (uint64_t)(frame + 1);
}
