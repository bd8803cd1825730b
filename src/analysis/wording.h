/* Payloads in words, the same for every view. Each string is the caller's to free, and may hold any
 * bytes but NUL. */
#pragma once

#include "trace/payload.h"
#include "trace/reader.h"
#include "trace/samples.h"

/* Whether the traced program itself put it there: an event, a counter, a frame or a flow. */
bool payload_is_marker(const struct payload *payload);

static inline bool payload_is_event(const struct payload *payload)
{
    return payload->type == PAYLOAD_EVENT || payload->type == PAYLOAD_TYPED_EVENT;
}

static inline bool payload_is_flow(const struct payload *payload)
{
    return payload->type >= PAYLOAD_FLOW_BEGIN && payload->type <= PAYLOAD_FLOW_END;
}

static inline bool payload_is_values(const struct payload *payload)
{
    return payload->type == PAYLOAD_VALUES || payload->type == PAYLOAD_RESULT;
}

/* An event's bytes as text if they are plain text, and otherwise as hexadecimal. */
char *event_content(const struct payload *payload, bool *is_text);

char *counter_name(const struct payload *payload);

enum {
    REAL_TEXT_SIZE = sizeof "-1.2345678901234567e-308"
};

/* With the fewest digits that read back as the same number. */
void real_as_text(double value, char text[static REAL_TEXT_SIZE]);

/* Its own frames, as `outer > inner`. */
char *sample_text(const struct trace *trace, const struct sample *sample);

/* One line, such as `event "ready"` or `counter queue = 3`. NULL for a type that has no line. */
char *payload_describe(const struct payload *payload);
