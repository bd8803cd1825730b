/* The memory that traced threads share with the recorder, and what they write into it.
 *
 * A thread owns one channel, and fills one chunk at a time with raw events. Everything here can be
 * overwritten by a faulty program, so the recorder checks every index that it reads. */
#pragma once

/* For the assembly routines. */
#define CHANNEL_POSITION 0
#define CHANNEL_SHARED 8
#define CHANNEL_SELF 16
#define CHANNEL_BLOCK_LOG 24
#define CHANNEL_ORIGIN 32
#define CHANNEL_CREDIT 36
#define CHANNEL_WATCH 40
#define CHANNEL_WHERE 48
#define CHANNEL_BURST 56
#define CHANNEL_COUNTER_STATE 60
#define RAW_EVENT_SIZE 16
#define SHARED_COARSE_CYCLES 72
#define SHARED_VERDICTS 128
#define SITE_OF_COUNT 2
#define SITE_OF_TAIL_CALL 6

/* A channel's `where`, in stubs that locate. An entry stores the complement of its function's
 * number, and a return the address that it goes to. The runtime's functions that traced code
 * imports do so too. It is 0 until the first. */
#define WHERE_IN_PROBE 1 /* while an event is written */
/* The values between, up to this, stand for pauses, so that one can be told from the next. */
#define WHERE_AFTER_PAUSES 4096

#ifndef __ASSEMBLER__

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "agent/confinement.h"
#include "agent/services.h"

/* No bool, as the program may leave any value in it. */
typedef uint8_t shared_flag;

/* The whole stack pointer makes nesting exact, and 48 bits of the clock last for hours. The extra
 * bytes are written while the processor waits for the clock. An event whose clock is 0 has the time
 * of the event before it. */
struct raw_event {
    uint64_t stack : 48;
    uint64_t clock_low : 16;
    uint32_t clock_high;
    uint32_t site;
};

/* A site is `number << SITE_KIND_BITS | kind`. */
enum site_kind {
    SITE_ENTER,     /* number: the function */
    SITE_EXIT,      /* the frame whose return address is on top of the stack ends */
    SITE_MARK,      /* number: an enum mark */
    SITE_BLOCK_LOG, /* of basic blocks; see blocks.h */
};
#define SITE_KIND_BITS 2
#define SITE_MOST_NUMBERS (1U << 29) /* a stub pushes its site as a signed number */
#define SITE(kind, number) ((uint32_t)(number) << SITE_KIND_BITS | (kind))

enum mark {
    MARK_COUNT,     /* of one; `stack`: the counter. See counters.h */
    MARK_TAIL_CALL, /* the frame on top of the stack is handed on; detail: the target's low bits */
    MARK_LEAVE,     /* the stack pointer is about to be replaced */
    MARK_SWAP_RETURN,   /* code that saved and replaced it returns, */
    MARK_SWAP_JUMP,     /* or jumps */
    MARK_UNWIND_RETURN, /* code that only replaced it returns, */
    MARK_UNWIND_JUMP,   /* or jumps */
    MARK_SIGHTINGS, /* before each of those: one or two sightings, the lower in the higher bits */
    MARK_SIGNAL,    /* a handler starts; `stack` is the interrupted one */
    MARK_SIGNAL_RETURN, /* `stack`: where the thread goes on */
    MARK_SPAWN,         /* `stack`: the channel of a new task, and enum spawn_flag */
    MARK_PAUSE,         /* `stack`: the cycles that just went to waiting for the recorder */
    MARK_LOST,          /* `stack`: how many events were dropped in the pause before it */
    MARK_FILLER,        /* written only to be timed */
    MARK_COST,          /* `stack`: the cycles that COST_SAMPLE_EVENTS fillers took */
    MARK_THREAD_EXIT,
    MARK_PROCESS_EXIT,
    MARK_ZONE_BEGIN, /* detail: the number of its name */
    MARK_ZONE_END,   /* the same */
    MARK_CALL_BEGIN, /* an entry, named like a zone */
    MARK_CALL_END,   /* an exit */
    MARK_BLOB,       /* detail: a serial number; `stack`: a blob_label */
    MARK_BLOB_DATA,  /* detail: the same; the 12 bytes before the site are the next of its data */
    MARK_OUTER_TAIL_CALL, /* for --libcalls: traced code is about to jump out of its module, */
    MARK_INNER_TAIL_CALL, /* or the runtime is, whose call goes on */
    MARK_CALLER, /* also for those; `stack`: the module that the next entry will return to */
};

/* Above its kind, a mark's number may hold a detail. */
#define MARK_KIND_BITS 6
#define MARK_DETAIL_SHIFT (SITE_KIND_BITS + MARK_KIND_BITS)
#define MARK_MOST_DETAILS (1U << (32 - MARK_DETAIL_SHIFT))
#define MARK_SITE(kind, detail) (SITE(SITE_MARK, kind) | (uint32_t)(detail) << MARK_DETAIL_SHIFT)

/* So much of a tail call's target is the same wherever its module is loaded. */
#define TAIL_TARGET_MODULUS 4096

/* Blob is data of any length in a run of marks: a 64-bit number, then bytes. A signal handler may
 * send its own in the middle, which the serial number tells apart. */
#define BLOB_DATA_BYTES 12
#define BLOB_MOST_BYTES (1U << 20)

static inline uint64_t blob_label(enum blob_type type, uint32_t size)
{
    return (uint64_t)type << 32 | size;
}

#define COST_SAMPLE_EVENTS 64

/* A sighting is an address in code that lies on the stack: which word it is, and a hash of it.
 * Never 0. */
#define SIGHTING_BITS 24
#define SIGHTING_HASH_BITS 16
#define SIGHTING_WORDS 128
#define MOST_SIGHTINGS 8

static inline uint32_t sighting(uint64_t word, uint64_t address)
{
    return (word + 1) << SIGHTING_HASH_BITS | (uint16_t)(address ^ address >> SIGHTING_HASH_BITS);
}

static inline uint32_t sighting_word(uint32_t seen)
{
    return (seen >> SIGHTING_HASH_BITS) - 1;
}

static inline uint16_t sighting_hash(uint32_t seen)
{
    return seen;
}

enum spawn_flag {
    SPAWN_CHANNEL_MASK = 0xffffff,
    SPAWN_PROCESS = 1 << 24,    /* and not a thread */
    SPAWN_SAME_STACK = 1 << 25, /* so it inherits the open frames */
};

/* A thread starts on small chunks, so that ten thousand idle ones fit in little address space.
 * There are more small chunks than threads, so some are always free or about to be. */
#define MOST_THREADS 16384
/* Above those channels lie a few roomy ones, which have counters of their own; see counters.h. */
#define CHANNEL_COUNT (2 * MOST_THREADS)
#define ROOMY_CHANNEL_SPACING 128
#define ROOMY_CHANNELS (MOST_THREADS / ROOMY_CHANNEL_SPACING - 1)
/* Functions with higher numbers are always timed. */
#define MOST_VERDICTS (1U << 21)
#define SMALL_CHUNK_SIZE 1024
#define SMALL_CHUNK_COUNT (MOST_THREADS + 4096)
#define SMALL_CHUNKS_FIRST 8
/* 16 MiB holds 10 ms of the busiest thread, which rides out a late recorder. */
#define LARGE_CHUNK_SIZE 65536
#define LARGE_CHUNK_COUNT 256
/* A thread gives up a chunk only by taking another, so the rest are always free or about to be. */
#define MOST_LARGE_OWNERS (LARGE_CHUNK_COUNT / 4)
/* Chunks and channels are numbered from 1, small chunks first. 0 is none. */
#define CHUNK_COUNT (SMALL_CHUNK_COUNT + LARGE_CHUNK_COUNT)

/* A channel's position is `end << 32 | -room`: the offset of its chunk's end in the shared memory,
 * and minus the bytes left. Large chunks lie first, so that even halves of two positions make an
 * address in some chunk. */
struct channel {
    _Alignas(64) _Atomic uint64_t position;
    uint64_t shared;    /* the shared memory's address in this thread's process */
    uint64_t self;      /* the channel's own */
    uint64_t block_log; /* see blocks.h */
    uint32_t origin;
    /* These are for counters.h. The recorder writes `credit`, `burst` and `counter_state`. */
    _Atomic uint32_t credit; /* calls that may be timed before verdicts rise */
    uint64_t watch;          /* a stack pointer */
    _Atomic uint64_t where;
    _Atomic uint32_t burst;        /* calls of counted functions that are to be timed */
    _Atomic uint8_t counter_state; /* what a MARK_COUNT sets a counter's top byte to */
    _Atomic int32_t tid;           /* 0 until it is known, negative if the task could not be made */
    uint64_t chunks_taken;
    uint32_t blobs_sent;
    _Atomic uint32_t confinement;
    _Atomic shared_flag ended;
    _Atomic shared_flag held; /* by its creator, which has yet to store the tid */
    shared_flag is_unasked;   /* whether it may read the cycle counter: we didn't see it begin */
    char name[16];
    /* Only for the threads of a standalone program, which no other thread announces. */
    _Atomic int32_t pid;
    uint64_t born_cycles;
    /* `tid` holds in the PID namespace of the thread's creator. These lead to the recorder's id. */
    _Atomic int32_t outer_tid;  /* once it is known */
    _Atomic uint32_t namespace; /* the creator's until then, and then its own; 0: the recorder's */
    int32_t creator;            /* its outer id, or that of another thread in that namespace */
    _Atomic shared_flag is_nameless; /* it can't tell its id, and its creator waits for its exec */
    /* The position, inverted, at which it last slept on the recorder. A pause comes next. */
    _Atomic uint64_t napped_at;
    _Atomic uint64_t dropped; /* events, while the recorder stood still; until a MARK_LOST */
};

enum request_kind {
    REQUEST_NONE,
    REQUEST_LOAD,    /* code was mapped; arguments: address, size, descriptor, file offset */
    REQUEST_EXEC,    /* about to exec; arguments: directory descriptor, path */
    REQUEST_NO_EXEC, /* the exec failed */
    REQUEST_RESTORE, /* code is about to change; arguments: module, code, stubs, their size */
    REQUEST_LOCK, /* lock all but this memory; arguments: mlockall's flags, which become 0 if it did
                   */
    REQUEST_STARTED, /* the program's entry point is reached */
    REQUEST_STEP,    /* a function that is to be stepped is entered; argument: the stack pointer */
    REQUEST_SLEDS, /* arguments: stubs, which become 0 if it was done; address, size, is writable */
    REQUEST_WITHDRAW, /* the program is about to take the thread register */
    REQUEST_IDENTIFY, /* find this task in its PID namespace; argument: and all others */
    REQUEST_REMAPPED, /* code was mapped anew; arguments: its stubs, address, size */
    REQUEST_COARSE,   /* the program is about to give up the cycle counter */
    REQUEST_EVICT, /* the program wants a range; arguments: stubs that are in it, address, size */
    /* The program needs the agent's or the buffer's place. For want of address space, arguments:
     * how much it may have in use, and how much we can free. The first becomes 0 unless it is safe.
     */
    REQUEST_LEAVE,
    REQUEST_PEEK, /* argument: an address, which becomes 0 unless READABLE_BYTES can be read */
};

#define READABLE_BYTES 32

/* Written by a channel's thread, which then waits for `kind` to be REQUEST_NONE again. */
struct request {
    _Atomic uint32_t kind;
    uint64_t arguments[4];
    uint64_t settings; /* the address of the thread's struct agent_settings */
};

/* For the library's questions, which need no channel. */
struct mailbox {
    _Atomic int32_t asker; /* the thread that has it, or 0 */
    _Atomic uint32_t is_asked;
    int32_t outer_asker; /* as the recorder knows it */
    uint64_t settings;   /* as in a request */
    struct question question;
    struct answer answer;
};

/* Why the agent let code run untraced. record/control/untraced.c has the words for each. */
enum untraced_cause {
    UNTRACED_NONE,
    /* It could not ask for a library or a program to be patched. */
    UNTRACED_NO_CHANNEL,
    UNTRACED_WITHDRAWN,
    UNTRACED_STALLED,
    UNTRACED_FOREIGN_LOADER,
    UNTRACED_WRITABLE_COPY,
    /* Its process records no more. */
    UNTRACED_THREAD_REGISTER,
    UNTRACED_CLOCK,
    UNTRACED_HANDLERS,
    UNTRACED_ALONE,
    /* A new thread got no channel. */
    UNTRACED_TOO_MANY_THREADS,
    UNTRACED_CAUSE_COUNT,
};

enum untraced_subject {
    UNTRACED_PROCESS,
    UNTRACED_PROGRAM,
    UNTRACED_LIBRARY,
    UNTRACED_CODE,
    UNTRACED_THREADS,
};

struct untraced_report {
    _Atomic uint32_t cause; /* taken by setting it */
    uint32_t subject;
    char thread_name[16];
    char path[232]; /* "" if it isn't known */
};

#define MOST_UNTRACED_REPORTS 64

/* A lock-free stack of numbers: the low half is the top, the high half counts changes. */
struct free_list {
    _Alignas(64) _Atomic uint64_t top;
    _Atomic uint32_t never_used; /* how many numbers were handed out for the first time */
};

#define MOST_ADDRESS_LIMITS 255

struct shared {
    /* The recorder holds a robust lock here, so the kernel marks its death. */
    _Alignas(64) _Atomic uint32_t recorder_lock[16];
    _Atomic uint32_t closed;   /* the recorder has let the program go */
    _Atomic uint32_t doorbell; /* changes with each request */
    _Atomic uint64_t
        coarse_cycles; /* `--clock coarse`: the counter, as the recorder last read it */
    shared_flag has_coarse_clock;
    _Atomic shared_flag some_lack_counter; /* processes, which have that clock too */
    shared_flag
        is_impatient; /* threads drop events rather than wait for a recorder that stands still */
    _Alignas(64) _Atomic uint8_t verdicts[MOST_VERDICTS]; /* by function; see counters.h */
    _Alignas(64) _Atomic uint32_t hungry; /* a thread waits for a chunk or a channel */
    _Atomic shared_flag
        is_unheard;            /* a thread has rung the doorbell, but may not wake the recorder */
    _Atomic uint32_t sleepers; /* 1 while some may sleep on this word, to be woken one by one */
    _Atomic int32_t large_owners;  /* threads whose chunk is large */
    _Atomic uint32_t heartbeat;    /* changes every few milliseconds while the recorder runs */
    _Atomic uint32_t stalled_beat; /* the one at which a thread gave up waiting, inverted */
    _Atomic uint64_t dropped;      /* events of threads that have no channel */
    _Atomic uint32_t stepped_threads;
    _Atomic uint32_t unseen_steps;          /* by threads that could not ask */
    shared_flag probes_blocks, logs_blocks; /* see blocks.h */
    shared_flag has_counters;
    _Atomic uint32_t first_credit; /* of a new thread */
    struct free_list free_small, free_large, free_channels, free_roomy;
    _Atomic uint32_t roomy_links[ROOMY_CHANNELS + 1];
    _Atomic uint64_t requesters[CHANNEL_COUNT / 64 + 1];
    _Atomic uint64_t newcomers[CHANNEL_COUNT / 64 +
                               1]; /* channels that a standalone program's threads have taken */
    _Atomic uint32_t generation;   /* counts a host's recordings */
    _Atomic uint32_t zone_numbers;
    _Atomic uint64_t address_limits[MOST_ADDRESS_LIMITS]; /* see linux/address_limit.c */
    struct mailbox mailbox;
    struct untraced_report untraced[MOST_UNTRACED_REPORTS];
    /* In a free list, the next number. For a chunk in use, the one that its thread had before. */
    _Atomic uint32_t chunk_links[CHUNK_COUNT + 1];
    _Atomic uint32_t channel_links[CHANNEL_COUNT + 1];
    struct filter_store filters;
    struct request requests[CHANNEL_COUNT + 1];
    struct channel channels[CHANNEL_COUNT + 1];
    _Alignas(4096) uint8_t large_chunks[LARGE_CHUNK_COUNT][LARGE_CHUNK_SIZE];
    uint8_t small_chunks[SMALL_CHUNK_COUNT][SMALL_CHUNK_SIZE];
};

_Static_assert(sizeof(struct raw_event) == RAW_EVENT_SIZE, "the assembly relies on it");
_Static_assert(offsetof(struct channel, shared) == CHANNEL_SHARED, "the assembly relies on it");
_Static_assert(offsetof(struct shared, coarse_cycles) == SHARED_COARSE_CYCLES,
               "the assembly relies on it");
_Static_assert(offsetof(struct channel, self) == CHANNEL_SELF, "the assembly relies on it");
_Static_assert(offsetof(struct channel, credit) == CHANNEL_CREDIT &&
                   offsetof(struct channel, watch) == CHANNEL_WATCH &&
                   offsetof(struct channel, where) == CHANNEL_WHERE &&
                   offsetof(struct channel, burst) == CHANNEL_BURST &&
                   offsetof(struct channel, counter_state) == CHANNEL_COUNTER_STATE &&
                   offsetof(struct shared, verdicts) == SHARED_VERDICTS &&
                   SITE(SITE_MARK, MARK_COUNT) == SITE_OF_COUNT &&
                   SITE(SITE_MARK, MARK_TAIL_CALL) == SITE_OF_TAIL_CALL && MARK_DETAIL_SHIFT == 8,
               "the assembly relies on it");

/* False if the word holds an address, or neither. */
static inline bool where_is_function(uint64_t where, uint32_t *number)
{
    *number = ~where;
    return ~where < SITE_MOST_NUMBERS;
}

static inline uint64_t where_of_pause(uint64_t start_cycles)
{
    return WHERE_IN_PROBE + 1 + start_cycles % (WHERE_AFTER_PAUSES - WHERE_IN_PROBE - 1);
}

static inline bool where_is_pause(uint64_t where)
{
    return where > WHERE_IN_PROBE && where < WHERE_AFTER_PAUSES;
}

static inline bool chunk_is_large(uint32_t chunk)
{
    return chunk > SMALL_CHUNK_COUNT;
}

static inline uint32_t chunk_size(uint32_t chunk)
{
    return chunk_is_large(chunk) ? LARGE_CHUNK_SIZE : SMALL_CHUNK_SIZE;
}

/* As an offset in the shared memory. */
static inline uint32_t chunk_end(uint32_t chunk)
{
    if (chunk_is_large(chunk))
        return offsetof(struct shared, large_chunks) +
               (chunk - SMALL_CHUNK_COUNT) * LARGE_CHUNK_SIZE;
    return offsetof(struct shared, small_chunks) + chunk * SMALL_CHUNK_SIZE;
}

static inline uint64_t position_at_start(uint32_t chunk)
{
    return (uint64_t)chunk_end(chunk) << 32 | -chunk_size(chunk);
}

static inline uint32_t position_room(uint64_t position)
{
    return -(uint32_t)position;
}

static inline uint32_t position_chunk(uint64_t position)
{
    const uint32_t small = offsetof(struct shared, small_chunks);
    const uint32_t large = offsetof(struct shared, large_chunks);
    uint32_t end = position >> 32;
    if (end > small)
        return (end - small) / SMALL_CHUNK_SIZE;
    return end > large ? SMALL_CHUNK_COUNT + (end - large) / LARGE_CHUNK_SIZE : 0;
}

/* Takes one of the numbers `first` to `last`, the most recently used if it can, or gives 0. */
static inline uint32_t free_list_take(struct free_list *list, _Atomic uint32_t *links,
                                      uint32_t first, uint32_t last)
{
    for (uint64_t top = list->top; (uint32_t)top >= first && (uint32_t)top <= last;) {
        uint64_t below = ((top >> 32) + 1) << 32 | links[(uint32_t)top];
        if (atomic_compare_exchange_weak(&list->top, &top, below))
            return (uint32_t)top;
    }
    for (uint32_t used = list->never_used; used <= last - first;)
        if (atomic_compare_exchange_weak(&list->never_used, &used, used + 1))
            return first + used;
    return 0;
}

static inline void free_list_give(struct free_list *list, _Atomic uint32_t *links, uint32_t number)
{
    uint64_t top = list->top;
    do
        atomic_store_explicit(&links[number], (uint32_t)top, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&list->top, &top, ((top >> 32) + 1) << 32 | number));
}

static inline void chunk_give_back(struct shared *shared, uint32_t chunk)
{
    free_list_give(chunk_is_large(chunk) ? &shared->free_large : &shared->free_small,
                   shared->chunk_links, chunk);
}

static inline bool channel_is_roomy(uint64_t number)
{
    return number > MOST_THREADS && number < CHANNEL_COUNT && number % ROOMY_CHANNEL_SPACING == 0;
}

static inline uint32_t channel_take(struct shared *shared)
{
    uint32_t roomy = shared->has_counters ? free_list_take(&shared->free_roomy, shared->roomy_links,
                                                           1, ROOMY_CHANNELS)
                                          : 0;
    return roomy ? MOST_THREADS + roomy * ROOMY_CHANNEL_SPACING
                 : free_list_take(&shared->free_channels, shared->channel_links, 1, MOST_THREADS);
}

static inline void channel_give_back(struct shared *shared, uint32_t number)
{
    if (channel_is_roomy(number))
        free_list_give(&shared->free_roomy, shared->roomy_links,
                       (number - MOST_THREADS) / ROOMY_CHANNEL_SPACING);
    else
        free_list_give(&shared->free_channels, shared->channel_links, number);
}

/* Goes through the channels that were ever taken: from 0, until it gives 0. */
static inline uint32_t channel_after(const struct shared *shared, uint32_t number)
{
    if (number < MOST_THREADS && number < shared->free_channels.never_used)
        return number + 1;
    uint32_t roomy = number > MOST_THREADS ? (number - MOST_THREADS) / ROOMY_CHANNEL_SPACING : 0;
    return roomy < ROOMY_CHANNELS && roomy < shared->free_roomy.never_used
               ? MOST_THREADS + (roomy + 1) * ROOMY_CHANNEL_SPACING
               : 0;
}

#endif
