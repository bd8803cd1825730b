/* A process that was running by itself, held as a whole at a moment of our choosing. */
#pragma once

#include "target/tracee.h"

/* Takes hold of its threads, but no more than `most`. The caller releases them, after a failure
 * too. EAGAIN says that none can stop before we have answered a request. */
must_check struct error *held_stop(int pid, size_t most, tracee_list *threads);
/* When the first was stopped, by monotonic_ns. */
uint64_t held_since_ns(const tracee_list *threads);
void held_release(tracee_list *threads);

/* Does the work in a process that shares our memory and descriptors, and waits for it. So the work
 * is finished even if we are killed, and never leaves a program half patched. */
must_check struct error *held_shielded(struct error *(*work)(void *context), void *context);

/* The same, attached to a thread that runs on until the end. The work may only read, and write with
 * held_write_long. */
must_check struct error *
held_while_running(int tid, struct error *(*work)(void *context, struct tracee *tracee),
                   void *context);
/* For tracee_read alone, while it runs. */
struct tracee *held_memory_only(int tid);
/* As tracee_write. A thread that runs gets its signals meanwhile. */
must_check struct error *held_write_long(struct tracee *tracee, uint64_t address, const void *bytes,
                                         size_t size);

uint64_t held_thread_register(const struct tracee *thread);

/* By their numbers in DWARF. */
#define HELD_REGISTERS 17
#define HELD_STACK_POINTER 7
void held_registers(const struct tracee *thread, uint64_t registers[HELD_REGISTERS]);

typedef VECTOR(uint64_t) stack_words;

/* From `start`, which is aligned, up to the end of that stack or 1 MiB. */
void held_read_stack(const struct tracee *thread, uint64_t start, stack_words *words);

/* Replaces each signal handler of the process by what `change` gives for it. */
must_check struct error *held_change_handlers(struct tracee *thread,
                                              uint64_t (*change)(void *context, uint64_t handler),
                                              void *context);

must_check struct error *held_unmap(struct tracee *thread, uint64_t address, size_t size);
/* Brings back the file's bytes. */
must_check struct error *held_discard(struct tracee *thread, uint64_t address, size_t size);

/* Makes the process map new memory, of which we get a descriptor, whatever its user and namespaces.
 * It replaces what is at `*address`, unless that is 0.
 */
must_check struct error *held_share_memory(struct tracee *thread, size_t size, uint64_t *address,
                                           int *fd);
