/* The memory shared with traced programs. It has no name, so nothing is left behind, and it
 * outlives them, so a crash loses nothing. */
#pragma once

#include "agent/protocol.h"
#include "base/error.h"

struct shared_memory {
    struct shared *shared;
    size_t size;
    int fd;
    struct held_lock *lock;
};

/* The calling thread's death tells the programs that the recorder is gone. `extra` bytes follow
 * the struct shared. */
must_check struct error *shared_memory_open(struct shared_memory *memory, size_t extra);
/* The same with a descriptor that another process has made, which becomes ours. */
must_check struct error *shared_memory_adopt(struct shared_memory *memory, int fd, size_t extra);
/* Programs that we let go keep the mapping, so the chunks' memory is given back. */
must_check struct error *shared_memory_set_size(int fd, size_t size);
void shared_memory_close(struct shared_memory *memory);

/* From the first word of a `recorder_lock`. */
bool shared_memory_lock_is_held(uint32_t word);

/* Our id for a channel's thread: 0 while it isn't known, negative if the task could not be made. */
int shared_channel_tid(struct shared *shared, uint32_t number);
/* Says that it is `tid`, which waits meanwhile. The tasks that it starts are looked for in its
 * namespace. */
void shared_channel_identify(struct shared *shared, uint32_t number, int tid);
