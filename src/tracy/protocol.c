#include "tracy/protocol.h"

#include "base/memory.h"

static const struct tracy_protocol protocols[] = {
    {"0.14", 82, .has_switch_details = true, .is_compact = true},
    {"0.13", 76, .has_switch_details = true},
    {"0.12", 74, .has_switch_details = true, .has_queue_delay = true},
    {"0.11.1", 69, .has_queue_delay = true},
};

/* A column for each of the above. The comments give Tracy's names, from its `enum QueueType`. */
static const uint8_t ids[ITEM_COUNT][COUNT_OF(protocols)] = {
    [ITEM_THREAD_CONTEXT] = {75, 62, 61, 59},           /* ThreadContext */
    [ITEM_ZONE_BEGIN] = {19, 15, 15, 15},               /* ZoneBegin */
    [ITEM_ZONE_BEGIN_WITH_PAYLOAD] = {7, 7, 7, 7},      /* ZoneBeginAllocSrcLoc */
    [ITEM_ZONE_END] = {25, 17, 17, 17},                 /* ZoneEnd */
    [ITEM_ZONE_TEXT] = {0, 0, 0, 0},                    /* ZoneText */
    [ITEM_ZONE_NAME] = {1, 1, 1, 1},                    /* ZoneName */
    [ITEM_ZONE_VALUE] = {82, 69, 68, 66},               /* ZoneValue */
    [ITEM_MESSAGE] = {2, 2, 2, 2},                      /* Message */
    [ITEM_TRACE_INFO] = {6, 6, 6, 6},                   /* MessageAppInfo */
    [ITEM_PLOT] = {57, 47, 47, 45},                     /* PlotDataDouble */
    [ITEM_FRAME_MARK] = {83, 70, 69, 67},               /* FrameMarkMsg */
    [ITEM_SAMPLE] = {12, 12, 12, 12},                   /* CallstackSample */
    [ITEM_SWITCH] = {58, 48, 48, 46},                   /* ContextSwitch */
    [ITEM_TID_TO_PID] = {99, 86, 85, 83},               /* TidToPid */
    [ITEM_LOCATION] = {87, 74, 73, 71},                 /* SourceLocation */
    [ITEM_FRAME_COUNT] = {63, 53, 52, 50},              /* CallstackFrameSize */
    [ITEM_FRAME] = {96, 83, 82, 80},                    /* CallstackFrame */
    [ITEM_SYMBOL] = {64, 54, 53, 51},                   /* SymbolInformation */
    [ITEM_NO_OPERATION] = {108, 95, 94, 92},            /* AckServerQueryNoop */
    [ITEM_NO_SOURCE_FILE] = {109, 96, 95, 93},          /* AckSourceCodeNotAvailable */
    [ITEM_NO_CODE] = {110, 97, 96, 94},                 /* AckSymbolCodeNotAvailable */
    [ITEM_KEEP_ALIVE] = {74, 61, 60, 58},               /* KeepAlive */
    [ITEM_TERMINATE] = {73, 60, 59, 57},                /* Terminate */
    [ITEM_FIRST_STRING] = {112, 99, 98, 96},            /* SingleStringData */
    [ITEM_SECOND_STRING] = {113, 100, 99, 97},          /* SecondStringData */
    [ITEM_STRING] = {119, 104, 102, 100},               /* StringData */
    [ITEM_THREAD_NAME] = {120, 105, 103, 101},          /* ThreadName */
    [ITEM_PLOT_NAME] = {121, 106, 104, 102},            /* PlotName */
    [ITEM_PROCESS_NAME] = {127, 112, 110, 108},         /* ExternalName */
    [ITEM_SWITCHED_THREAD_NAME] = {128, 113, 111, 109}, /* ExternalThreadName */
    [ITEM_LOCATION_PAYLOAD] = {122, 107, 105, 103},     /* SourceLocationPayload */
    [ITEM_STACK_PAYLOAD] = {123, 108, 106, 104},        /* CallstackPayload */
    [ITEM_CODE] = {129, 114, 112, 110},                 /* SymbolCode */
};

const struct tracy_protocol *tracy_protocol_at(size_t position)
{
    return position < COUNT_OF(protocols) ? &protocols[position] : NULL;
}

const struct tracy_protocol *tracy_protocol_find(uint32_t version)
{
    for (size_t i = 0; i < COUNT_OF(protocols); i++)
        if (protocols[i].version == version)
            return &protocols[i];
    return NULL;
}

uint8_t tracy_item_id(const struct tracy_protocol *protocol, enum tracy_item item)
{
    return ids[item][protocol - protocols];
}
