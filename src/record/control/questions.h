/* The recorder's side of the mailbox, through which libfluoro asks. */
#pragma once

#include "agent/protocol.h"
#include "base/error.h"

struct asked {
    int tid;
    uint64_t agent; /* its address in that thread's process */
    struct question question;
};

/* False if no thread is waiting for an answer. */
bool questions_take(struct shared *shared, struct asked *asked);

/* These free the error, which may be NULL. */
void questions_answer(struct shared *shared, struct error *error, uint64_t count);
void answer_set_error(struct answer *answer, struct error *error);
