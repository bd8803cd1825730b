/* What a recording has to tell its user beside the events. Any thread may add to it. */
#pragma once

#include <pthread.h>

#include "base/vector.h"
#include "trace/writer.h"

/* The strings are the list's own. */
typedef VECTOR(struct trace_note) note_list;

struct notes {
    pthread_mutex_t lock;
    note_list list;
    size_t written;
};

#define NO_NOTES ((struct notes){.lock = PTHREAD_MUTEX_INITIALIZER})

/* Adds a note, unless it is there already. */
void notes_add(struct notes *notes, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The same for code whose calls are missing, so that it counts as lost. The format gives its name:
 * a file, or words such as "the rest of nginx". `why` is freed; its message is the cause, and its
 * hint the way out. */
void notes_add_untraced(struct notes *notes, struct error *why, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Writes those that the trace doesn't have yet. */
void notes_write(struct notes *notes, struct trace_writer *writer);

/* Leaves none behind. */
note_list notes_take(struct notes *notes);
void note_list_free(note_list *list);
