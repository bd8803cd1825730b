#include "record/scribbling.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "analysis/contents.h"
#include "isa/clock.h"
#include "record/drain/drain.h"
#include "sys/descriptor.h"
#include "target/shared_memory.h"

#define THREADS 4
#define ROOMY (MOST_THREADS + ROOMY_CHANNEL_SPACING) /* the channel of the last */
#define FUNCTIONS 8
#define STACK_TOP 0x7000000
#define FRAME_BYTES 64

enum deed {
    DEED_CALLS,
    DEED_EVENT,
    DEED_BLOB,
    DEED_WAIT,
    DEED_EXEC,
    /* Those that write where the agent never would. */
    DEED_FILL,
    DEED_MOVE_POSITION,
    DEED_RELINK,
    DEED_COUNT,
};

struct player {
    struct cursor script;
    struct shared *shared;
    struct drain *drain;
    struct channel *channel;
    struct scribbled *outcome;
};

static uint32_t draw(struct player *player, unsigned bytes)
{
    return cursor_unsigned(&player->script, bytes);
}

static bool take_chunk(struct player *player)
{
    struct shared *shared = player->shared;
    uint32_t chunk = free_list_take(&shared->free_small, shared->chunk_links, 1, SMALL_CHUNK_COUNT);
    if (!chunk)
        return false;
    shared->chunk_links[chunk] = position_chunk(player->channel->position);
    player->channel->position = position_at_start(chunk);
    return true;
}

static void write_event(struct player *player, uint64_t value, uint64_t cycles, uint32_t site)
{
    struct raw_event event = {value, cycles, cycles >> 16, site};
    if (!position_room(player->channel->position) && !take_chunk(player))
        return;
    uint64_t position = player->channel->position;
    uint32_t chunk = position_chunk(position), room = position_room(position);
    if (!chunk || chunk > CHUNK_COUNT || room > chunk_size(chunk) || room % sizeof event)
        return;
    memcpy((char *)player->shared + chunk_end(chunk) - room, &event, sizeof event);
    player->channel->position = position >> 32 << 32 | (uint32_t)(position + sizeof event);
    player->outcome->calls_made += site % (1 << SITE_KIND_BITS) != SITE_EXIT;
}

static void make_calls(struct player *player)
{
    unsigned depth = draw(player, 1) % 4 + 1;
    for (unsigned calls = draw(player, 1); calls; calls--) {
        for (unsigned i = 0; i < 2 * depth; i++) {
            unsigned level = i < depth ? i : 2 * depth - 1 - i;
            write_event(player, STACK_TOP - level * FRAME_BYTES, cycles_now(),
                        SITE(i < depth ? SITE_ENTER : SITE_EXIT, (calls + level) % FUNCTIONS));
        }
    }
}

/* Values that are near those that mean something get furthest. */
static void write_any_event(struct player *player)
{
    unsigned form = draw(player, 1);
    uint32_t site = form & 1
                        ? MARK_SITE(draw(player, 1) % (MARK_CALLER + 1), form >> 7)
                        : draw(player, form & 2 && form & 4 ? 4 : 1) % (form & 2 ? UINT32_MAX : 2);
    uint64_t value = form & 8 ? STACK_TOP - (uint64_t)draw(player, 1) * sizeof(void *)
                     : form & 16
                         ? draw(player, 1) % (2 * THREADS) | draw(player, 1) % 4 * SPAWN_PROCESS
                         : (uint64_t)draw(player, 2) << 32 | draw(player, 4);
    uint64_t cycles = form & 32 || form & 64 ? cycles_now() : (uint64_t)draw(player, 4) << 16;
    write_event(player, value, cycles, site);
}

static void write_blob(struct player *player)
{
    uint32_t type = draw(player, 1) % 16, size = draw(player, 1) % 64;
    write_event(player, blob_label(type, size), cycles_now(), MARK_SITE(MARK_BLOB, 0));
    write_event(player, draw(player, 1) % 2, 0, MARK_SITE(MARK_BLOB_DATA, 0));
    for (uint32_t sent = sizeof(uint32_t); sent < size; sent += BLOB_DATA_BYTES)
        write_event(player, draw(player, 2), draw(player, 1), MARK_SITE(MARK_BLOB_DATA, 0));
}

static void fill(struct player *player)
{
    static const size_t places[] = {
        0,
        offsetof(struct shared, hungry),
        offsetof(struct shared, free_small),
        offsetof(struct shared, free_channels),
        offsetof(struct shared, newcomers),
        offsetof(struct shared, generation),
        offsetof(struct shared, chunk_links),
        offsetof(struct shared, channels[1]),
        offsetof(struct shared, channels[ROOMY]),
        sizeof(struct shared) + ROOMY * sizeof(struct channel), /* its counters */
        offsetof(struct shared, verdicts),
        offsetof(struct shared, small_chunks),
    };
    size_t place = places[draw(player, 1) % COUNT_OF(places)];
    size_t at = place + draw(player, 1), size = 1U << draw(player, 1) % 13;
    uint8_t value = draw(player, 1), step = draw(player, 1) % 2 * draw(player, 1);
    for (size_t i = 0; i < size; i++)
        ((volatile uint8_t *)player->shared)[at + i] = value + i * step;
    if (place == offsetof(struct shared, small_chunks))
        player->outcome->calls_made += size / sizeof(struct raw_event) + 2;
}

static void play(struct player *player)
{
    struct shared *shared = player->shared;
    unsigned choice = draw(player, 1), number = choice / DEED_COUNT % (2 * THREADS) + 1;
    enum deed deed = choice % DEED_COUNT;
    number = deed == DEED_CALLS ? (number - 1) % THREADS + 1 : number;
    player->channel = &shared->channels[number == THREADS ? ROOMY : number];
    if (deed == DEED_CALLS) {
        make_calls(player);
    } else if (deed == DEED_EVENT) {
        for (unsigned count = draw(player, 1) % 16 + 1; count; count--)
            write_any_event(player);
    } else if (deed == DEED_BLOB) {
        write_blob(player);
    } else if (deed == DEED_WAIT) {
        drain_live_processes(player->drain);
    } else if (deed == DEED_EXEC) {
        drain_exec(player->drain, getpid(), channel_take(shared));
    } else if (deed == DEED_FILL) {
        fill(player);
    } else if (deed == DEED_MOVE_POSITION) {
        uint64_t start = position_at_start(draw(player, 1) + 1);
        player->channel->position = start + draw(player, 1) % 64 * sizeof(struct raw_event);
    } else {
        uint32_t chunk = draw(player, 1);
        shared->chunk_links[chunk] = draw(player, 1);
    }
}

enum setting {
    SETTING_EXACT,
    SETTING_AUTO,
    SETTING_BLOCKS,
    SETTING_LIBCALLS,
    SETTING_COUNT,
};

/* Any small program will do for the functions' numbers. It is planned once for each setting. */
static struct error *get_modules(enum setting setting, struct modules **out)
{
    static struct filter filters[SETTING_COUNT];
    static struct notes notes;
    static struct modules all[SETTING_COUNT];
    struct filter *filter = &filters[setting];
    struct modules *modules = *out = &all[setting];
    struct module *module;
    if (modules->filter) {
        modules_start_over(modules);
        return NULL;
    }
    filter->timing = setting == SETTING_EXACT ? TIMING_ALL : TIMING_AUTO;
    filter->has_libcalls = setting == SETTING_LIBCALLS;
    if (setting == SETTING_BLOCKS)
        filter_add_pattern(filter, PATTERN_BLOCKS, "*");
    notes = NO_NOTES;
    setenv("XDG_CACHE_HOME", "/dev/null", true);
    modules_init(modules, filter, NULL, &notes);
    modules->counters = (struct counter_layout){.functions = FUNCTIONS};
    auto_close int fd = open("/bin/true", O_RDONLY | O_CLOEXEC);
    struct error *err = modules_get(modules, getpid(), fd, true, &module);
    if (!err)
        memset(module->kinds, PROBE_KIND_TIMED, FUNCTIONS / 2);
    return err;
}

static struct error *check_trace(int fd, struct scribbled *outcome)
{
    auto_free char *path = descriptor_alias(fd);
    auto_trace struct trace *trace = NULL;
    struct totals totals;
    struct error *err = trace_open(path, NULL, &trace);
    if (err || (err = totals_count(trace, NULL, &totals)))
        return err;
    outcome->calls_recorded = totals.calls;
    if (trace->damaged || totals.calls != trace->calls)
        return error_new("the trace is unsound");
    return totals.calls <= outcome->calls_made ? NULL
                                               : error_new("it has %" PRIu64 " calls of %" PRIu64,
                                                           totals.calls, outcome->calls_made);
}

static void record(struct player *player, struct modules *modules, struct trace_writer *writer,
                   struct trace_end *end)
{
    static const source_list no_sources;
    struct flight_limits last = {.bytes = draw(player, 1) / SETTING_COUNT % 8 < 7 ? 0 : 1 << 20};
    running_list threads = {0};
    player->shared->probes_blocks = player->shared->logs_blocks =
        filter_has_blocks(modules->filter);
    for (unsigned i = 0; i < THREADS; i++) {
        player->shared->has_counters = i == THREADS - 1;
        uint32_t channel = channel_take(player->shared);
        player->shared->channels[channel].tid = getpid();
        vector_push(&threads, (struct running_thread){.channel = channel});
    }
    player->drain = drain_start(player->shared, writer, modules, &no_sources, NULL, NULL, last, 0);
    drain_attach(player->drain, getpid(), threads, 0);
    while (cursor_left(&player->script))
        play(player);
    drain_stop(player->drain, &(struct call_totals){0}, end);
}

struct error *scribble(const uint8_t *script, size_t size, struct scribbled *outcome)
{
    struct modules *modules;
    struct shared_memory memory;
    struct error *err = get_modules(size ? script[0] % SETTING_COUNT : 0, &modules);
    if (err || (err = shared_memory_open(&memory, counter_rows_size(modules->counters))))
        return err;
    *outcome = (struct scribbled){0};
    auto_close int fd = memfd_create("trace", MFD_CLOEXEC);
    struct trace_writer *writer = trace_writer_open(fd, &(struct trace_start){0});
    struct trace_end end = {0};
    record(&(struct player){cursor_over(script, size), memory.shared, .outcome = outcome}, modules,
           writer, &end);
    shared_memory_close(&memory);
    note_list notes = notes_take(modules->notes);
    vector_each (note, &notes)
        outcome->is_said_to_be_garbled |= strstr(note->cause, "wrote over") != NULL;
    note_list_free(&notes);
    err = trace_writer_close(writer, &end, &(uint64_t){0});
    return err ? err : check_trace(fd, outcome);
}
