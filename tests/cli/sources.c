#include "cli/sources.h"

#include "support/test.h"

enum {
    SAMPLE_NS = 100,
    LOST_RECORDS = 4,
};

static uint32_t function_with(struct recording *recording, const char *name, uint32_t flags)
{
    for (uint32_t id = 0; id < recording->names.count; id++)
        if (strcmp(recording->names.items[id], name) == 0)
            return id;
    uint32_t id = recording_add_function(recording, name);
    trace_write_function(recording->writer,
                         &(struct trace_function){.id = id, .flags = flags, .name = name});
    return id;
}

/* As format version 1 has them, which gives each its exact place among events of one time. */
static void play_sample(struct recording *recording, char *names)
{
    auto_vector buffer frames = {0};
    for (char *name = strsep(&names, ":"); name; name = strsep(&names, ":")) {
        buffer_varint(&frames, function_with(recording, name, FUNCTION_KERNEL));
        buffer_varint(&frames, 0);
    }
    recording_payload(recording, (struct payload){PAYLOAD_SAMPLE, .number = SAMPLE_NS,
                                                  .bytes = frames.items, .size = frames.count});
}

static bool play_plain_payload(struct recording *recording, const char *word)
{
    /* A number that follows the word replaces the one here. */
    static const struct {
        const char *word;
        uint32_t type, number;
    } words[] = {
        {"frame", PAYLOAD_FRAME, 0},         {"blocks", PAYLOAD_BLOCKED, 1},
        {"preempted", PAYLOAD_PREEMPTED, 1}, {"runs", PAYLOAD_SCHEDULED, 1},
        {"arg", PAYLOAD_ARGUMENT, 0},        {"klost", PAYLOAD_KERNEL_LOST, LOST_RECORDS},
        {">", PAYLOAD_FLOW_BEGIN, 0},        {"-", PAYLOAD_FLOW_STEP, 0},
        {"<", PAYLOAD_FLOW_END, 0},
    };
    for (size_t i = 0; i < COUNT_OF(words) && !strchr(word, '('); i++) {
        size_t length = strlen(words[i].word);
        if (strncmp(word, words[i].word, length) != 0)
            continue;
        uint64_t number = word[length] ? strtoull(word + length, NULL, 0) : words[i].number;
        recording_payload(recording, (struct payload){words[i].type, .number = number});
        return true;
    }
    return false;
}

static void play_word(struct recording *recording, char *word)
{
    char *rest = word;
    if (*word == '!') {
        recording_payload(recording, (struct payload){PAYLOAD_EVENT, .bytes = (uint8_t *)word + 1,
                                                      .size = strlen(word + 1)});
    } else if (*word == '$' || *word == '%') {
        uint32_t flags = *rest++ == '$' ? FUNCTION_SYSTEM_CALL : FUNCTION_IMPORT;
        recording_call(recording, function_with(recording, strsep(&rest, "("), flags));
    } else if (strncmp(word, "k:", 2) == 0) {
        play_sample(recording, word + 2);
    } else if (strchr(word, '=')) {
        size_t size = strlen(strsep(&rest, "="));
        recording_payload(recording, (struct payload){PAYLOAD_COUNTER, .value = strtod(rest, NULL),
                                                      .bytes = (uint8_t *)word, .size = size});
    } else if (strchr(word, '#')) {
        uint32_t function = function_with(recording, strsep(&rest, "#"), 0);
        trace_write_attachment(recording->writer,
                               &(struct trace_attachment){ATTACHMENT_CALLS, function,
                                                          .number = strtoull(rest, NULL, 10)});
    } else if (strcmp(word, "switches") == 0) {
        trace_write_attachment(recording->writer,
                               &(struct trace_attachment){.type = ATTACHMENT_SWITCHES});
    } else if (!play_plain_payload(recording, word)) {
        recording_play(recording, word);
    }
}

void recording_play_sources(struct recording *recording, const char *script)
{
    auto_free char *words = string_copy(script);
    char *rest;
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        play_word(recording, word);
}

struct recording recording_with_sources(const char *script)
{
    struct recording recording = recording_start();
    recording_play_sources(&recording, script);
    recording_finish(&recording);
    return recording;
}
