/* What the agent's own files share.
 *
 * Any of this code can be interrupted by a signal handler that makes traced calls, and that handler
 * may never return, or return on another thread. So it holds no lock, and each change of state is
 * one atomic step. It runs on the program's stack, where a few hundred bytes is all that it may
 * take. */
#pragma once

#include "agent/blocks.h"
#include "agent/counters.h"
#include "agent/layout.h"
#include "agent/protocol.h"

#pragma GCC visibility push(hidden)

extern struct agent_settings agent_settings;

/* For threads that record nothing. It never has room. */
extern struct channel agent_no_channel;

static inline struct shared *shared_memory(void)
{
    return (struct shared *)agent_settings.options.shared;
}

/* events.c */

/* Gives this thread a chunk with room. False if its events are to be dropped. */
bool agent_refill(void);
/* The same for a mark that must not be dropped while any chunk is left. */
bool refill_for_vital_mark(void);
void mark(enum mark kind, uint64_t value);
/* Turns a stack pointer into the value that an event holds for it. */
void mark_stack(enum mark kind, uint64_t stack_pointer);
struct channel *no_channel(void);
/* For a thread that may be on another stack than at its last probe. */
void watch_every_exit(void);
/* Times a burst of events, for the recorder to learn what a probe costs here and now. */
void sample_cost(void);
/* A short run takes no other samples. */
void sample_first_costs(void);
void channel_reset(struct channel *channel);

/* blob.c */

void send_blob(enum blob_type type, uint64_t number, const struct piece *pieces, size_t count);
/* For probes whose site is SITE(SITE_MARK, type): BLOB_ARGUMENT records the first argument,
 * BLOB_EVENT takes an address and a size, and BLOB_TYPED_EVENT a type before those. */
void agent_on_payload(uint32_t site, const uint64_t *stack, uint64_t stub,
                      const uint64_t arguments[3]);

/* values.c */

/* For those whose site is negative; see recipe.h. `saved` is their `arguments`. */
void send_values(int32_t distance, const uint64_t *stack, uint64_t stub, const uint64_t *saved);

/* blocks.c */

/* Sends this thread's block log, if it has one. */
void block_log_send(void);
void block_log_clear(struct channel *channel);
/* Says that the thread goes on elsewhere than its block log ended. */
void block_log_lose(void);

/* areas.c */

const struct stub_area *area_with_stub(uint64_t address);
const struct stub_area *area_with_code(uint64_t address);
/* The last point at or before an address in the stubs, or NULL. */
const struct point *point_before_stub(const struct stub_area *area, uint64_t address);
/* The first point for an address in the code, or NULL. */
const struct point *point_of_original(const struct stub_area *area, uint64_t address);

static inline const struct point *area_points(const struct stub_area *area)
{
    return (const struct point *)(area->start + area->points);
}

/* The operating system's part. */

/* Whether READABLE_BYTES can be read there. */
bool is_readable(uint64_t address);
bool may_read(uint64_t address, uint64_t size);
/* It has let the program go, or is dead. */
bool recorder_is_gone(void);
bool recorder_is_dead(void);
/* This process, and those that it forks, record nothing more. */
void stop_recording(void);
/* Zeroed at the start of a wait. */
struct patience {
    uint64_t since;
    uint32_t beat, looks;
};
/* Whether an attached process has waited long enough for a recorder that shows no sign of life.
 * Once one thread has, no other needs to. */
bool recorder_is_stalled(struct patience *patience);
void wait_for_recorder(void);
/* The recorder wakes a waiting thread; this is for noticing its death. Shorter naps would let
 * hundreds of waiting threads keep it off the processors. */
#define NAP_NS 200000000
void nap(_Atomic uint32_t *word, uint32_t value, long most_ns);
void ring(_Atomic uint32_t *bell);
/* Returns the mask to restore. A sandbox may leave them as they are. */
uint64_t block_signals(void);
/* It then gives this, which no thread has, as SIGKILL can't be blocked. */
#define NOT_BLOCKED UINT64_MAX
void restore_signals(uint64_t mask);
struct channel *standalone_channel(void);
void services_fill(struct services *services);
void agent_on_hook(uint32_t site, const uint64_t *stack, uint64_t stub,
                   const uint64_t arguments[3]);
/* Returns when the recorder has done it. False if it couldn't be asked. */
bool request(enum request_kind kind, const uint64_t arguments[4]);
void agent_on_start(void);
/* For a channel that `is_unasked`, before any read of the cycle counter. */
void ask_for_counter(void);
/* Has the call that was just entered stepped. */
void request_steps(const uint64_t *stack);
/* For the probes of code that replaces the stack pointer. `stub` is an address in that probe. */
void agent_on_stack_change(uint32_t site, const uint64_t *stack, uint64_t stub);

/* The architecture's part. */

/* Records an event with any value in place of the stack pointer. */
void agent_record_value(uint64_t value, uint32_t site);
/* The same with no time, and 12 bytes of data. */
void agent_record_data(uint64_t first, uint32_t site, uint32_t rest);
void agent_send_block_log(void);
void call_with_vectors_saved(bool is_exit, uint64_t function, uint64_t argument,
                             hook_listener *listener);

#include "agent/x86_64/machine.h"

#pragma GCC visibility pop
