/* What can be learnt of another process without stopping it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define PAGE_BYTES 4096
#define THREAD_NAME_SIZE 16

/* The files that a new program has mapped before its first instruction. The caller closes them. */
struct startup {
    int program_fd, loader_fd; /* the loader's is -1 if there is none */
    uint64_t entry;            /* the program's, in memory */
    uint64_t loader_bias;
};

must_check struct error *process_startup(int pid, struct startup *startup);

/* Opens for reading the file that a thread has open as `fd`. */
int process_open_descriptor(int tid, int fd);

/* The path of one of our own descriptors, for the caller to free. */
char *descriptor_path(int fd);

/* The file that a thread means by `path` (an address there) from its directory `folder_fd`, as a
 * path that works for us. The caller frees it. */
char *process_resolve_path(int tid, int folder_fd, uint64_t path);

bool process_read(int tid, uint64_t address, void *bytes, size_t size);
bool process_exists(int pid);
int process_of_thread(int tid);
/* Whether the thread is gone, or has been killed and will run no more of its program. */
bool process_is_dying(int tid);
/* Leaves `name` alone if the thread is gone. */
void process_thread_name(int tid, char name[THREAD_NAME_SIZE]);

/* Makes the calling thread give way to others. */
void own_thread_give_way(void);

/* Whether it runs under a system-call filter that we don't. */
bool process_is_confined(int pid);

/* Finds `size` free bytes from which all of `low` to `high` is within `reach`, and which keep
 * neither the heap nor the stack from growing. */
must_check struct error *process_find_room(int tid, uint64_t low, uint64_t high, size_t size,
                                           uint64_t reach, uint64_t *address);
