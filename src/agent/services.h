/* What the agent does for libfluoro. A program may carry an older library than the fluoro that
 * records it, so nothing here changes: it only grows at its end.
 *
 * Under `fluoro record` the agent is there already. Otherwise the library starts a recorder of its
 * own, the host, which sends it the agent. That agent is a standalone: it sees no system call and
 * no signal, and finds a thread's channel in thread-local storage. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Those that go into the trace as they are have the numbers of their payloads. */
enum blob_type {
    BLOB_EVENT = 1,
    BLOB_TYPED_EVENT,
    BLOB_COUNTER,
    BLOB_FRAME,
    BLOB_FLOW_BEGIN,
    BLOB_FLOW_STEP,
    BLOB_FLOW_END,
    BLOB_ARGUMENT,
    BLOB_THREAD_NAME = 128,
    BLOB_ZONE_NAME, /* number: the name's; bytes: a zone_place, then name, file and module */
    BLOB_LOST,      /* an event was too long, or not readable */
    BLOB_CALLER,    /* only as a probe, for a MARK_CALLER */
    BLOB_STEPS,     /* the recorder's own, for a stepped thread; as a probe, a REQUEST_STEP */
    BLOB_SNAPSHOT,
    BLOB_VALUES, /* see recipe.h */
};

/* Each of the three strings after it ends with a NUL. */
struct zone_place {
    uint64_t address, line;
};

/* A part of a blob's bytes. */
struct piece {
    const void *bytes;
    size_t size;
};

enum question_kind {
    QUESTION_START,  /* `name` is the output, and `module` the address for Tracy after an "=" */
    QUESTION_STOP,   /* ends the recording, unless another process has started it and lives */
    QUESTION_EXIT,   /* the same, and unless another process still records */
    QUESTION_HOOK,   /* the function at `address`, as `name` */
    QUESTION_UNHOOK, /* the same */
    QUESTION_HOOK_MATCHING, /* `name` and `module` are patterns; the answer has a `count` */
    QUESTION_UNHOOK_MATCHING,
    QUESTION_STEP,     /* the asker, until it comes to `address` */
    QUESTION_STEP_END, /* fails unless it was stepped that far */
};

#define QUESTION_TEXT_SIZE 4096
#define ANSWER_TEXT_SIZE 1024

struct answer {
    int32_t error; /* an errno, or 0 */
    uint64_t count;
    char message[ANSWER_TEXT_SIZE];
};

/* A string that isn't given is "". */
struct question {
    uint32_t kind;
    uint64_t address;
    uint64_t last_ns, last_bytes; /* for a start */
    char name[QUESTION_TEXT_SIZE], module[QUESTION_TEXT_SIZE];
};

/* Told of each entry and exit of a hooked function, with every register saved. */
typedef void hook_listener(bool is_exit, uint64_t function, uint64_t first_argument);

struct services {
    size_t size; /* set by the library; the agent fills in that much */
    /* A number for a BLOB_ZONE_NAME, or 0 if they have run out. */
    uint32_t (*new_zone_number)(void);
    void (*zone_begin)(uint32_t number, uint64_t stack); /* as for call_begin */
    void (*zone_end)(uint32_t number);
    void (*send_blob)(enum blob_type type, uint64_t number, const struct piece *pieces,
                      size_t count);
    /* False if the recorder is gone, or can't be asked. */
    bool (*ask)(const struct question *question, struct answer *answer);
    void (*set_listener)(hook_listener *listener);
    /* For a standalone: after a start was answered, and before a stop is asked. */
    void (*set_recording)(bool is_recording);
    /* `stack` is where the return address is. */
    void (*call_begin)(uint32_t number, uint64_t stack);
    void (*call_end)(uint64_t stack);
    bool (*may_read)(uint64_t address, uint64_t size);
};

/* The agent answers this option of prctl, which the kernel doesn't know, by filling in the struct
 * services that the next argument points to. */
#define SERVICES_PRCTL 0x466c756f

/* The host's first message, which comes with the descriptor of the shared memory. The second is the
 * agent's code. */
struct greeting {
    struct answer answer;
    int32_t pid;
    uint32_t shared_size;
    uint32_t data_at, size, join_at; /* of the agent */
};

#define HOST_COMMAND "host-library"
#define HOST_SOCKET 3

/* What the library keeps for the agent in static thread-local storage. */
struct standalone_storage {
    uint64_t words[4];
};

/* `restart_area` is the calling thread's struct rseq, or NULL if the C library registers none. */
typedef void standalone_join(void *shared, struct standalone_storage *storage, void *restart_area,
                             struct services *services);
