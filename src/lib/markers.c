/* Zones, events and the other markers. They call nothing in libc, which may be hooked or traced.
 * Their names stand in parentheses, as the header has macros of the same. */
#include "lib/library.h"
#include "lib/text.h"

#define KEPT_NAME_SIZE 64

/* A name that is given before a recording goes into it with the thread's first marker. */
static static_tls char thread_name[KEPT_NAME_SIZE];
static static_tls uint32_t last_recording;

static struct piece text_piece(const char *text)
{
    return (struct piece){text, text_length(text)};
}

static struct piece string_piece(const char *text)
{
    return (struct piece){text ? text : "", text_length(text) + 1};
}

void send_thread_name(void)
{
    last_recording = recording;
    if (thread_name[0])
        agent.send_blob(BLOB_THREAD_NAME, 0, (struct piece[]){text_piece(thread_name)}, 1);
}

void fluoro_thread_name(const char *name)
{
    size_t length = 0;
    for (; name && name[length] && length < KEPT_NAME_SIZE - 1; length++)
        thread_name[length] = name[length];
    /* Not in the middle of a character. */
    while (length && (name[length] & 0xc0) == 0x80)
        length--;
    thread_name[length] = 0;
    if (recording)
        send_thread_name();
}

void send_marker(enum blob_type type, uint64_t number, struct piece bytes)
{
    if (!recording)
        return;
    if (last_recording != recording)
        send_thread_name();
    agent.send_blob(type, number, &bytes, 1);
}

/* A site's state is the recording in which its name was sent, above its number there. The name goes
 * out before any other thread can see the number. */
__attribute__((noinline)) static uint32_t number_of(struct fluoro_site *site, uint32_t now)
{
    if (last_recording != now)
        send_thread_name();
    uint64_t state = __atomic_load_n(&site->state, __ATOMIC_ACQUIRE);
    uint32_t number = state >> 32 == now ? state : agent.new_zone_number();
    if (!number) {
        agent.send_blob(BLOB_LOST, 0, NULL, 0);
        return 0;
    }
    if (state >> 32 != now) {
        struct zone_place place = {site->address, site->line};
        struct piece pieces[] = {{&place, sizeof place},
                                 string_piece(site->name),
                                 string_piece(site->file),
                                 string_piece(site->module)};
        agent.send_blob(BLOB_ZONE_NAME, number, pieces, sizeof pieces / sizeof *pieces);
        __atomic_store_n(&site->state, (uint64_t)now << 32 | number, __ATOMIC_RELEASE);
    }
    return number;
}

/* 0 if there is nothing to record. */
static inline uint32_t number_to_begin(struct fluoro_site *site)
{
    uint32_t now = recording;
    if (!now || !site)
        return 0;
    uint64_t state = __atomic_load_n(&site->state, __ATOMIC_ACQUIRE);
    return state >> 32 == now && last_recording == now ? state : number_of(site, now);
}

void(fluoro_zone_begin)(struct fluoro_site *site)
{
    uint32_t number = number_to_begin(site);
    if (number)
        agent.zone_begin(number, (uint64_t)__builtin_dwarf_cfa() - sizeof(void *));
}

void fluoro_call_begin(struct fluoro_site *site, const void *stack)
{
    uint32_t number = number_to_begin(site);
    if (number)
        agent.call_begin(number, (uint64_t)stack);
}

void fluoro_call_end(const void *stack)
{
    if (recording)
        agent.call_end((uint64_t)stack);
}

void(fluoro_zone_end)(struct fluoro_site *site)
{
    uint64_t state = site ? __atomic_load_n(&site->state, __ATOMIC_ACQUIRE) : 0;
    if (state && state >> 32 == recording)
        agent.zone_end(state);
}

void(fluoro_argument)(uint64_t value)
{
    send_marker(BLOB_ARGUMENT, value, (struct piece){0});
}

void(fluoro_event)(const void *data, size_t size)
{
    send_marker(BLOB_EVENT, 0, (struct piece){data, data ? size : 0});
    handle_event(data, size);
}

void(fluoro_typed_event)(uint64_t type, const void *data, size_t size)
{
    send_marker(BLOB_TYPED_EVENT, type, (struct piece){data, data ? size : 0});
    handle_event(data, size);
}

void fluoro_checked_event(const uint64_t *type, const void *data, size_t size)
{
    if (!recording)
        return;
    if (!agent.may_read((uint64_t)data, size))
        send_marker(BLOB_LOST, 0, (struct piece){0});
    else if (type)
        fluoro_typed_event(*type, data, size);
    else
        fluoro_event(data, size);
}

void(fluoro_frame)(void)
{
    send_marker(BLOB_FRAME, 0, (struct piece){0});
}

void fluoro_snapshot(void)
{
    send_marker(BLOB_SNAPSHOT, 0, (struct piece){0});
}

void(fluoro_flow_begin)(uint64_t id)
{
    send_marker(BLOB_FLOW_BEGIN, id, (struct piece){0});
}

void(fluoro_flow_step)(uint64_t id)
{
    send_marker(BLOB_FLOW_STEP, id, (struct piece){0});
}

void(fluoro_flow_end)(uint64_t id)
{
    send_marker(BLOB_FLOW_END, id, (struct piece){0});
}
