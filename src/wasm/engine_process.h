/* An engine's process, and the channel through which its guest's words arrive.
 *
 * It gets our descriptors, environment and signal state. A guest has no signal handlers, so a
 * signal that would end us ends it, and we go on to finish the trace.
 *
 * A port to another system implements this header. It is all that WebAssembly needs of one. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct engine_process {
    char *folder;  /* private, for what the engine needs to start; NULL once it is removed */
    int stream_fd; /* our end */
    int guest_fd;  /* the engine's end, where it is a pipe */
    bool is_pipe, is_roomy; /* the second where the pipe could be enlarged */
    bool is_flowing;        /* something has come since the last wait */
    uint64_t bytes_read, bytes_freed;

    int pid, signal_fd;
    sigset_t original_mask;
    int ending_signal;                       /* that we got, or 0 */
    uint64_t deadline_ns;                    /* for it to have ended by then */
    bool keeps_user_signal, has_user_signal; /* SIGUSR1: set before the start; it has come */
    bool has_ended;
    int status, signal; /* as a shell gives it; the signal that killed it, or 0 */
};

/* Makes the folder and the channel: a pipe, or else the file FOLDER/NAME/NAME. The process is to be
 * closed after an error too. */
must_check struct error *engine_process_open(struct engine_process *process, const char *name);
must_check struct error *engine_process_start(struct engine_process *process, char *const *words);

/* Reads what has come, waiting briefly if nothing has. Gives 0 for nothing, and -1 once the engine
 * has ended and all is read. */
long engine_process_read(struct engine_process *process, void *bytes, size_t size);

/* Once the guest runs, its files are no longer needed. */
void engine_process_remove_folder(struct engine_process *process);
void engine_process_close(struct engine_process *process);
