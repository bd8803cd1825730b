/* Writes Tracy's items in one version of its protocol, and packs them into frames. It knows the
 * bytes, not the rules: the viewer trusts what it gets, so callers keep to those.
 *
 * Times are nanoseconds since the start of the recording. Text that is too long is cut. */
#pragma once

#include "base/buffer.h"
#include "tracy/protocol.h"

struct tracy_wire {
    const struct tracy_protocol *protocol;
    uint8_t ids[ITEM_COUNT];
    uint8_t *frame; /* being filled */
    size_t filled;
    buffer output; /* ready for the socket; the caller takes from it */

    /* What the viewer counts differences from. */
    uint32_t tid;
    uint64_t thread_ns, kernel_ns;
};

struct tracy_welcome {
    const char *program, *host_text;
    uint64_t unix_seconds, pid, resolution_ns, sample_ns;
};

/* Writes the answer to the viewer's greeting. */
void tracy_wire_start(struct tracy_wire *wire, const struct tracy_protocol *protocol,
                      const struct tracy_welcome *welcome);
/* Moves the items so far to `output`. */
void tracy_wire_flush(struct tracy_wire *wire);
void tracy_wire_free(struct tracy_wire *wire);

/* An item without fields. */
void tracy_send(struct tracy_wire *wire, enum tracy_item item);

/* Chooses the thread of the zones and messages that follow. */
void tracy_send_thread(struct tracy_wire *wire, uint32_t tid);
void tracy_send_process_of(struct tracy_wire *wire, uint32_t tid, uint32_t pid);

struct tracy_place {
    char *name, *file;
    uint32_t line;
};

/* The viewer asks what the key of a location means. */
void tracy_send_zone_begin(struct tracy_wire *wire, uint64_t ns, uint64_t location);
void tracy_send_zone_begin_at(struct tracy_wire *wire, uint64_t ns,
                              const struct tracy_place *place);
/* ITEM_ZONE_TEXT or ITEM_ZONE_NAME, for the innermost open zone. */
void tracy_send_zone_text(struct tracy_wire *wire, enum tracy_item item, const char *text);
void tracy_send_zone_value(struct tracy_wire *wire, uint64_t value);
void tracy_send_zone_end(struct tracy_wire *wire, uint64_t ns);

enum tracy_severity {
    SEVERITY_INFO = 2,
    SEVERITY_WARNING = 3,
};

void tracy_send_message(struct tracy_wire *wire, uint64_t ns, enum tracy_severity severity,
                        const char *text);
void tracy_send_trace_info(struct tracy_wire *wire, const char *text);
void tracy_send_plot(struct tracy_wire *wire, uint64_t ns, uint64_t name, double value);
void tracy_send_frame_mark(struct tracy_wire *wire, uint64_t ns);

/* Of a thread that leaves its processor. */
enum tracy_thread_state {
    STATE_RUNNABLE = 103,
    STATE_SLEEPING = 104,
    STATE_DEAD = 108,
};

/* Tid 0 stands for all that is not traced. */
void tracy_send_switch(struct tracy_wire *wire, uint64_t ns, uint8_t cpu, uint32_t old_tid,
                       uint32_t new_tid, enum tracy_thread_state state);
/* The innermost address first. */
void tracy_send_sample(struct tracy_wire *wire, uint64_t ns, uint32_t tid,
                       const uint64_t *addresses, size_t count);

/* The rest answer queries. This one is for all that ask for the text of a key. */
void tracy_send_name(struct tracy_wire *wire, enum tracy_item item, uint64_t key, const char *text);
void tracy_send_location(struct tracy_wire *wire, uint64_t name, uint64_t file, uint32_t line);

struct tracy_symbol {
    const char *module;
    struct tracy_place place;
    uint64_t address; /* 0 if it is unknown */
    uint32_t size;    /* 0 if there is no code to ask for */
};

void tracy_send_address(struct tracy_wire *wire, uint64_t address,
                        const struct tracy_symbol *symbol);
void tracy_send_symbol(struct tracy_wire *wire, uint64_t address, const struct tracy_place *place);

/* The viewer asks for no more. */
#define TRACY_MOST_CODE_BYTES (128U << 10)

void tracy_send_code(struct tracy_wire *wire, uint64_t address, const uint8_t *code, size_t size);
void tracy_send_no_source_file(struct tracy_wire *wire, uint32_t request);
