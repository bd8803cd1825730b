/* The traced threads and processes, and their place in the shared memory. For the drain alone. */
#pragma once

#include "record/drain/nesting.h"
#include "record/drain/policy.h"
#include "record/drain/running.h"
#include "source/samples/sampling.h"
#include "target/process.h"

struct process {
    int pid; /* 0 until it is known */
    size_t threads;
    struct idle_stacks idle;
    struct sampled_space space;
    uint64_t born_tick;
    /* Once it is over, a round that starts later reads the last of its events. */
    bool is_over, is_drained, was_replaced;
    bool seemed_dead;
    uint64_t end_tick; /* 0 if it gave no sign of its end */
    int signal;
    struct process_account account;
};

struct task {
    struct nested_thread thread;
    struct process *process;
    uint32_t channel;
    bool is_spawned, was_attached, leads_process, has_ended, is_described;
    uint64_t exit_tick;
    struct thread_account account;
    int tid;
    char name[THREAD_NAME_SIZE];
    /* Its chunks that we haven't read to the end, oldest last, and how far the oldest is read. */
    VECTOR(uint32_t) chunks;
    uint32_t newest_chunk, newest_size, read;
    /* An event that waits until all threads are read up to its time: a change of stacks, or a zone
     * whose name another thread has sent. */
    bool is_parked;
    struct raw_event parked;
    uint64_t parked_tick;
    struct kernel_track *track; /* once its id is known, if the kernel reports */
    struct sampled_thread sampled;
};

struct tasks {
    struct shared *shared;
    struct nesting nesting;
    const source_list *sources;
    struct kernel_feed *kernel;    /* the one whose records go among the events, or NULL */
    struct sampling *sampling;     /* or NULL */
    struct flight *limited_flight; /* a flight recorder whose file has a limit, or NULL */
    VECTOR(struct task *) live;
    VECTOR(struct process *) processes;
    bool *channel_is_live;
    bool chunk_is_taken[CHUNK_COUNT + 1]; /* by a live task */
    /* What the shared memory says of these two, unless it was written over. */
    uint32_t recorder_lock;
    bool is_closed;
    size_t next_to_check;    /* of `live` */
    uint32_t returned_bytes; /* since a thread was last woken */
    /* Of the last round: the threads that had a large chunk's worth; and whether one made a task,
     * ended or changed stacks. */
    size_t busy_count;
    bool has_met_special;
    uint64_t unsettled_events; /* the `paced_events` of retired threads, for the policy to take */
    uint32_t thread_count, process_count;
    uint64_t paused_ticks; /* of those that are over */
    uint64_t busy_ticks;   /* of the pauses in which a thread was seen to keep its processor */
};

/* Adds the first thread of a new program. */
void tasks_add_program(struct tasks *tasks, int pid, uint32_t channel, uint64_t tick);

/* Adds a process that we have attached to. */
void tasks_add_running(struct tasks *tasks, int pid, const running_list *threads, uint64_t tick);

struct sample_subject tasks_sample_subject(struct tasks *tasks, struct task *task);

void tasks_describe(struct tasks *tasks, const struct task *task);

/* Takes a MARK_SPAWN with this value. */
void tasks_take_spawn(struct tasks *tasks, struct task *parent, uint64_t value, uint64_t tick);

/* Ends, as inferred, the open calls of these functions in a process. */
void tasks_end_calls(struct tasks *tasks, int pid, const uint32_t *numbers, size_t count,
                     uint64_t tick);

/* Writes what every thread has counted so far. */
void tasks_write_counts(struct tasks *tasks);

/* Lets the programs go: they record no more. */
void tasks_close(struct tasks *tasks);

/* Reads every event so far, and retires the threads that are over. Returns how many it read. */
uint64_t tasks_read(struct tasks *tasks);

/* Marks the processes that are gone. With `refresh_names`, reads each thread's name again. */
void tasks_check_alive(struct tasks *tasks, bool refresh_names);
/* The same for those that wait for a parent other than us. It costs more. */
void tasks_check_zombies(struct tasks *tasks);

void tasks_free(struct tasks *tasks);
