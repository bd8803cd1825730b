#include "analysis/wording.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>

#include "analysis/value_text.h"
#include "base/text.h"

enum {
    /* An argument further from 0 is more likely an address or flags than a count. */
    LARGEST_PLAIN_ARGUMENT = 1 << 20,
};

bool payload_is_marker(const struct payload *payload)
{
    return payload->type >= PAYLOAD_EVENT && payload->type <= PAYLOAD_FLOW_END;
}

char *event_content(const struct payload *payload, bool *is_text)
{
    auto_free char *text = payload_text(payload);
    /* A lone zero is a byte rather than an empty string. */
    *is_text = text && (*text || !payload->size);
    return *is_text ? take(text) : text_hex(payload->bytes, payload->size);
}

char *counter_name(const struct payload *payload)
{
    if (!payload->size || !*payload->bytes)
        return string_copy("[unnamed]");
    return string_of_bytes(payload->bytes, payload->size);
}

void real_as_text(double value, char text[static REAL_TEXT_SIZE])
{
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, REAL_TEXT_SIZE, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            return;
    }
}

char *sample_text(const struct trace *trace, const struct sample *sample)
{
    buffer path = {0};
    for (size_t i = 0; i < sample->depth; i++) {
        buffer_text(&path, i ? " > " : "");
        buffer_text(&path, trace_function_name(trace, sample->frames[i].function));
    }
    return buffer_finish(&path);
}

static char *describe_event(const struct payload *payload)
{
    bool is_text;
    auto_free char *content = event_content(payload, &is_text);
    auto_free char *label = payload->type == PAYLOAD_EVENT
                                ? string_copy("event")
                                : string_format("event type %" PRIu64, payload->number);
    if (is_text)
        return string_format("%s \"%s\"", label, content);
    return string_format("%s %s (%zu byte%s)", label, content, payload->size,
                         payload->size == 1 ? "" : "s");
}

static char *describe_counter(const struct payload *payload)
{
    auto_free char *name = counter_name(payload);
    char value[REAL_TEXT_SIZE];
    real_as_text(payload->value, value);
    return string_format("counter %s = %s", name, value);
}

static char *describe_argument(uint64_t value)
{
    int64_t as_signed = (int64_t)value;
    if (as_signed >= -LARGEST_PLAIN_ARGUMENT && as_signed <= LARGEST_PLAIN_ARGUMENT)
        return string_format("[arg %" PRId64 "]", as_signed);
    return string_format("[arg %" PRIu64 " = 0x%" PRIx64 "]", value, value);
}

char *payload_describe(const struct payload *payload)
{
    switch (payload->type) {
    case PAYLOAD_EVENT:
    case PAYLOAD_TYPED_EVENT:
        return describe_event(payload);
    case PAYLOAD_COUNTER:
        return describe_counter(payload);
    case PAYLOAD_FRAME:
        return string_copy("frame");
    case PAYLOAD_FLOW_BEGIN:
        return string_format("flow %" PRIu64 " begins", payload->number);
    case PAYLOAD_FLOW_STEP:
        return string_format("flow %" PRIu64 " passes", payload->number);
    case PAYLOAD_FLOW_END:
        return string_format("flow %" PRIu64 " ends", payload->number);
    case PAYLOAD_ARGUMENT:
        return describe_argument(payload->number);
    case PAYLOAD_VALUES:
    case PAYLOAD_RESULT: {
        auto_free char *text = values_text(payload);
        return string_format(payload->type == PAYLOAD_VALUES ? "(%s)" : "-> %s", text);
    }
    case PAYLOAD_KERNEL_LOST:
        return string_format("[%" PRIu64 " kernel record%s lost]", payload->number,
                             payload->number == 1 ? "" : "s");
    default:
        return NULL;
    }
}
