/* A thread that we hold still for a moment, to read, write and map in its process. We are attached
 * only for that long, so signals, debuggers and leak checkers work as they do untraced.
 *
 * A port to another system supplies the headers of this folder, and the agent's part. All calls on
 * tracees must come from one thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/vector.h"

struct tracee;

/* Attaches without stopping it, so that we are told of its next exec. */
must_check struct error *tracee_watch(int tid);

/* Whether we may hold it, as far as can be told without trying. */
must_check struct error *tracee_check_allowed(int tid);

/* Detaches from a watched thread that is running. */
void tracee_unwatch(int tid);

/* Takes hold of a process whose exec was reported, before its first instruction. */
must_check struct error *tracee_after_exec(int pid, struct tracee **tracee);

/* Takes hold of a running thread. */
must_check struct error *tracee_stop(int tid, struct tracee **tracee);

typedef VECTOR(struct tracee *) tracee_list;

/* Takes hold of every other thread of its process. The caller releases them, after a failure too.
 */
must_check struct error *tracee_stop_others(const struct tracee *tracee, tracee_list *others);

/* Lets it go on, with its registers as they were. Accepts NULL. */
void tracee_release(struct tracee *tracee);

int tracee_id(const struct tracee *tracee);
uint64_t tracee_pc(const struct tracee *tracee);
void tracee_set_pc(struct tracee *tracee, uint64_t pc);

bool tracee_has_shadow_stack(const struct tracee *tracee);
/* Does to its shadow stack, if it has one, what a call would. */
void tracee_shadow_call(struct tracee *tracee, uint64_t return_address);

uint64_t tracee_stack_pointer(const struct tracee *tracee);
/* The address of the instruction that the kernel may run again, or 0 if it is in no system call. */
uint64_t tracee_restart_pc(const struct tracee *tracee);

/* A word on a thread's stack that says where it goes on when a signal handler returns. */
struct saved_pc {
    uint64_t address, pc;
};

typedef VECTOR(struct saved_pc) saved_pc_list;

void tracee_find_saved_pcs(const struct tracee *tracee, saved_pc_list *found);

must_check struct error *tracee_read(struct tracee *tracee, uint64_t address, void *bytes,
                                     size_t size);
/* Writes even where the program can't. */
must_check struct error *tracee_write(struct tracee *tracee, uint64_t address, const void *bytes,
                                      size_t size);

/* False if each page of the range is still its file's. */
bool tracee_has_own_pages(const struct tracee *tracee, uint64_t start, uint64_t end);

/* Should we die between these two, the thread goes back to the file's bytes for that range, which
 * must be a file's, newly mapped. */
must_check struct error *tracee_begin_edits(struct tracee *tracee, uint64_t start, uint64_t end);
must_check struct error *tracee_commit_edits(struct tracee *tracee);

enum protection {
    PROTECT_CODE,
    PROTECT_DATA
};

/* Maps zeroed memory at `*address` exactly, or anywhere if that is 0. */
must_check struct error *tracee_map(struct tracee *tracee, uint64_t *address, size_t size,
                                    enum protection protection);
must_check struct error *tracee_protect(struct tracee *tracee, uint64_t address, size_t size,
                                        enum protection protection);

/* Does for the present mappings what mlockall would, were ours not there: the one at `buffer`,
 * and those of code that has no file and starts at one of `code`. */
must_check struct error *tracee_lock_memory(struct tracee *tracee, uint64_t flags, uint64_t buffer,
                                            const uint64_t *code, size_t count);

/* Shares one of our own descriptors' memory with it, whatever its user, root and namespaces.
 * It takes the place of what is at `*address`, unless that is 0. */
must_check struct error *tracee_map_shared(struct tracee *tracee, int fd, size_t size,
                                           uint64_t *address);

/* The register by which probes find their thread's channel. Takes effect with the next call or
 * edit.
 */
void tracee_set_thread_register(struct tracee *tracee, uint64_t value);

/* Whether this machine lets a thread set that register by itself. */
must_check struct error *thread_register_check(void);
