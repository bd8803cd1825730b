/* Tracy's wire protocol, and how it differs between releases. A viewer speaks exactly one version,
 * and names it first. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TRACY_GREETING "TracyPrf"
#define TRACY_PORT 8086
/* The viewer keeps a time in 48 signed bits: 39 hours. The rest is room for zones that are moved.
 */
#define TRACY_MOST_NS ((UINT64_C(1) << 47) - (UINT64_C(1) << 36))

enum {
    TRACY_GREETING_SIZE = 8,
    TRACY_QUERY_SIZE = 13,
    TRACY_FRAME_MOST_BYTES = 256 << 10,
    TRACY_PROGRAM_NAME_SIZE = 64,
    TRACY_HOST_TEXT_SIZE = 1024,
};

enum tracy_handshake {
    HANDSHAKE_WELCOME = 1,
    HANDSHAKE_MISMATCH = 2,
    HANDSHAKE_BUSY = 3,
};

/* The items that we send. Their ids on the wire depend on the version. */
enum tracy_item {
    ITEM_THREAD_CONTEXT,
    ITEM_ZONE_BEGIN,
    ITEM_ZONE_BEGIN_WITH_PAYLOAD,
    ITEM_ZONE_END,
    ITEM_ZONE_TEXT,
    ITEM_ZONE_NAME,
    ITEM_ZONE_VALUE,
    ITEM_MESSAGE,
    ITEM_TRACE_INFO,
    ITEM_PLOT,
    ITEM_FRAME_MARK,
    ITEM_SAMPLE,
    ITEM_SWITCH,
    ITEM_TID_TO_PID,
    ITEM_LOCATION,
    ITEM_FRAME_COUNT,
    ITEM_FRAME,
    ITEM_SYMBOL,
    ITEM_NO_OPERATION,
    ITEM_NO_SOURCE_FILE,
    ITEM_NO_CODE,
    ITEM_KEEP_ALIVE,
    ITEM_TERMINATE,
    ITEM_FIRST_STRING,
    ITEM_SECOND_STRING,
    ITEM_STRING,
    ITEM_THREAD_NAME,
    ITEM_PLOT_NAME,
    ITEM_PROCESS_NAME,
    ITEM_SWITCHED_THREAD_NAME,
    ITEM_LOCATION_PAYLOAD,
    ITEM_STACK_PAYLOAD,
    ITEM_CODE,
    ITEM_COUNT,
};

/* The same in all the versions that we speak. */
enum tracy_query_type {
    QUERY_END = 0,
    QUERY_STRING = 1,
    QUERY_THREAD_NAME = 2,
    QUERY_LOCATION = 3,
    QUERY_PLOT_NAME = 4,
    QUERY_SWITCHED_NAMES = 8,
    QUERY_DISCONNECT = 9,
    QUERY_ADDRESS = 10,
    QUERY_SYMBOL = 11,
    QUERY_CODE = 12,
    QUERY_SOURCE_FILE = 13,
    QUERY_PATH_START = 14,
    QUERY_PATH_PART = 15,
};

struct tracy_protocol {
    const char *release; /* of Tracy */
    uint32_t version;
    bool has_queue_delay;    /* in the welcome */
    bool has_switch_details; /* a C-state and two priorities */
    /* Times and strings have narrow forms, messages a severity, and samples their thread first. */
    bool is_compact;
};

/* The newest first. NULL past the last. */
const struct tracy_protocol *tracy_protocol_at(size_t position);

/* NULL for a version that we don't speak. */
const struct tracy_protocol *tracy_protocol_find(uint32_t version);

uint8_t tracy_item_id(const struct tracy_protocol *protocol, enum tracy_item item);
