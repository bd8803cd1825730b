#include "view/api.h"

#include "view/reply.h"
#include "view/timeline.h"

/* Decoding them takes about 40 ms on two processors. Once the view rests, the page asks again for
 * what that left too coarse. */
#define MOST_BLOCKS_AT_ONCE 32
#define MOST_BLOCKS_AT_REST 400
/* Twice the pixels of the widest screens. */
#define MOST_CELLS 16384
/* Some 100 MB on their way to the page. */
#define MOST_ITEMS (1 << 20)
#define LOOK_AGAIN_US 10000

static bool is_named(const char *question, const char *name)
{
    return strcspn(question, "\n") == strlen(name) && strncmp(question, name, strlen(name)) == 0;
}

/* It ends with its line. NULL if there is none. */
static const char *value_of(const char *question, const char *key)
{
    auto_free char *start = string_format("\n%s=", key);
    const char *found = strstr(question, start);
    return found ? found + strlen(start) : NULL;
}

static uint64_t number_of(const char *question, const char *key, uint64_t otherwise)
{
    const char *value = value_of(question, key);
    return value ? strtoull(value, NULL, 10) : otherwise;
}

/* `lanes` is a list such as 0:12,3:0, of lanes and how many rows of calls each shows. */
static uint16_t *read_depths(const char *lanes, size_t count)
{
    uint16_t *depths = allocate(count, sizeof *depths);
    for (char *end; lanes; lanes = *end == ',' ? end + 1 : NULL) {
        uint64_t lane = strtoull(lanes, &end, 10);
        if (*end != ':')
            break;
        uint64_t rows = strtoull(end + 1, &end, 10);
        if (lane < count)
            depths[lane] = 1 + MIN(rows, ROW_CALLS_END);
    }
    return depths;
}

static enum api_status answer_timeline(struct viewer *viewer, const char *question, buffer *out)
{
    uint64_t from = number_of(question, "from", 0), level = number_of(question, "level", 0);
    uint64_t to = number_of(question, "to", viewer->trace->ticks);
    pthread_mutex_lock(&viewer->overview.lock);
    size_t lane_count = viewer->overview.stitch.lanes.count;
    pthread_mutex_unlock(&viewer->overview.lock);
    auto_free uint16_t *depths = read_depths(value_of(question, "lanes"), lane_count);
    struct timeline_query query = {
        .window = {from, MAX(from, to), MIN(level, LEVEL_COARSEST)},
        .depths = depths,
        .lane_count = lane_count,
        .most_blocks = number_of(question, "rest", 0) ? MOST_BLOCKS_AT_REST : MOST_BLOCKS_AT_ONCE,
        .most_items = MOST_ITEMS,
    };
    while (cell_of(query.window.to - from, query.window.level) > MOST_CELLS)
        query.window.level++;
    for (; query.window.level <= LEVEL_COARSEST; query.window.level += 2)
        if (timeline_answer(&viewer->overview, &query, out))
            return API_OK;
    reply_text(out, "too many lanes at once");
    return API_REFUSED;
}

static struct selection read_selection(const char *question)
{
    return (struct selection){.from_ns = number_of(question, "from", 0),
                              .to_ns = number_of(question, "to", SELECTION_NO_END),
                              .tid = number_of(question, "tid", 0),
                              .raw = number_of(question, "raw", 0)};
}

static void find(const struct viewer *viewer, const char *question, struct progress *progress,
                 buffer *out)
{
    const char *line = value_of(question, "text");
    auto_free char *text = line ? string_format("%.*s", (int)strcspn(line, "\n"), line) : NULL;
    struct search search = {.text = text,
                            .function = number_of(question, "function", NO_FUNCTION),
                            .has_flow = value_of(question, "flow"),
                            .flow = number_of(question, "flow", 0),
                            .tick = number_of(question, "step", 0),
                            .lane = number_of(question, "lane", 0),
                            .row = number_of(question, "row", 0),
                            .backwards = number_of(question, "backwards", 0)};
    timeline_find(&viewer->overview, &search, progress, out);
}

static const struct panel *panel_of(const char *question)
{
    for (const struct panel *panel = viewer_panels; panel->name; panel++)
        if (is_named(question, panel->name))
            return panel;
    return NULL;
}

/* The timeline has the processors first. */
static struct error *work(void *context, const char *question, struct progress *progress,
                          buffer *out)
{
    const struct viewer *viewer = context;
    while (!viewer->overview.is_whole) {
        progress_update(progress, "waiting", 0, 0);
        if (progress_is_cancelled(progress))
            return NULL;
        usleep(LOOK_AGAIN_US);
    }
    struct selection selection = read_selection(question);
    if (selection.from_ns >= selection.to_ns)
        return error_new("the range is empty");
    if (is_named(question, "code"))
        return viewer_write_code(viewer, number_of(question, "function", NO_FUNCTION), &selection,
                                 progress, out);
    if (!is_named(question, "find"))
        return viewer_write_panel(viewer, panel_of(question), &selection, progress, out);
    find(viewer, question, progress, out);
    return NULL;
}

enum api_status api_answer(struct api *api, const char *question, buffer *out)
{
    static const enum api_status statuses[] = {
        [JOB_DONE] = API_OK, [JOB_FAILED] = API_REFUSED, [JOB_RUNNING] = API_NOT_YET};
    if (is_named(question, "timeline"))
        return answer_timeline(api->viewer, question, out);
    if (panel_of(question) || is_named(question, "code") || is_named(question, "find"))
        return statuses[jobs_ask(&api->jobs, question, work, api->viewer, out)];
    if (is_named(question, "facts")) {
        viewer_write_facts(api->viewer, out);
    } else if (is_named(question, "lanes")) {
        viewer_write_lanes(api->viewer, out);
    } else {
        reply_text(out, "there is nothing here");
        return API_UNKNOWN;
    }
    return API_OK;
}
