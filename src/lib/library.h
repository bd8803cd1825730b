/* What the library's files share. It runs in the user's program, so it needs nothing but libc. */
#pragma once

#include <stdatomic.h>

#pragma GCC visibility push(default)
#include "fluoro.h"
#pragma GCC visibility pop

#include "agent/services.h"

/* The loader sets these aside in advance, so using them is safe anywhere, and calls nothing. */
#define static_tls __thread __attribute__((tls_model("initial-exec")))

/* agent.c */

/* Filled in once, before `recording` is first set. */
extern struct services agent;
extern bool is_under_record;

/* Starts a host, unless there is an agent already. */
int agent_reach(void);
/* Asks, and takes the answer's error as this thread's last. `count` may be NULL. */
int agent_ask(enum question_kind kind, uint64_t address, const char *name, const char *module,
              size_t *count);
/* The same for a question whose numbers are filled in. */
int agent_ask_this(struct question *question, const char *name, const char *module, size_t *count);

/* In a forked child, where the thread that held the lock is no more. */
void agent_unlock(void);

/* errors.c */

/* Sets this thread's last error, and returns -number. */
int fail(int number, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* recording.c */

/* Differs from one recording to the next; 0 while there is none. */
extern _Atomic uint32_t recording;
void recording_begin(void);
void update_is_active(void);

/* handlers.c */

bool has_event_handler(void);
void handle_event(const void *data, size_t size);
/* Tells a new agent of the handlers that were set before it came. */
void update_listener(void);

/* step.c */

void end_own_stepping(void);

/* markers.c */

/* Sends the calling thread's name, if it was given one before the recording. */
void send_thread_name(void);

/* Any marker but a zone. Does nothing between recordings. */
void send_marker(enum blob_type type, uint64_t number, struct piece bytes);
