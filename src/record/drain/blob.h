/* Puts together the data that a thread sends as a run of marks, and passes it on. */
#pragma once

#include "agent/protocol.h"
#include "base/buffer.h"

struct blob {
    uint32_t serial, type, size;
    uint64_t tick;
    buffer data;
};

/* Those that a thread has begun to send: more than one where a signal handler interrupted. */
struct pending_blobs {
    struct blob *items;
    size_t count;
};

struct nesting;
struct nested_thread;

void blob_begin(struct nesting *nesting, struct nested_thread *thread,
                const struct raw_event *event, uint64_t tick);

/* Takes marks of one blob's data, which the first event must be. Returns how many. */
size_t blob_take_data(struct nesting *nesting, struct nested_thread *thread,
                      const struct raw_event *events, size_t count);

/* Counts what is unfinished as lost, and frees it. */
void blob_abandon(struct nesting *nesting, struct nested_thread *thread);
