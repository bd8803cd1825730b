/* Each round keys the functions that are still alone by less than the round before, and joins those
 * whose key is on both sides. */
#include "analysis/matching.h"

#include <inttypes.h>

#include "names/demangle.h"

#define NO_GROUP UINT32_MAX

/* Many smaller functions have the same size by chance. */
enum {
    LEAST_TELLING_SIZE = 64
};

enum round {
    BY_BUILD_AND_ADDRESS,
    BY_NAME_MODULE_AND_FILE,
    BY_NAME_AND_MODULE,
    BY_NAME,
    BY_NAME_WITHOUT_SUFFIX,
    BY_NAME_WITHOUT_SIGNATURE,
    BY_SIZE, /* for the nameless, and only where that leaves no doubt */
    ROUNDS,
};

struct candidate {
    char *key;
    enum side side;
    uint32_t function;
};

/* Drops the marks that compilers give to clones, which change with each build. */
static char *without_suffix(const char *name)
{
    static const char *const marks[] = {" [clone ", ".constprop.", ".isra.",
                                        ".part.",   ".llvm.",      ".__uniq."};
    size_t length = strlen(name);
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        const char *mark = strstr(name, marks[i]);
        length = mark ? MIN(length, (size_t)(mark - name)) : length;
    }
    return string_format("%.*s", (int)length, name);
}

static char *key_of_nameless(const struct trace *trace, const struct trace_function *function,
                             enum round round)
{
    /* Without build ids, the same place in a file of the same name is the best that is known. */
    const char *module = trace_module_name(trace, function->id);
    if (round == BY_NAME && function->module < trace->described.modules.count &&
        !*trace->described.modules.items[function->module].build_id)
        return string_format("%s\n%" PRIu64, trace_function_name(trace, function->id),
                             function->size);
    if (round == BY_SIZE && function->size >= LEAST_TELLING_SIZE)
        return string_format("%.*s\n%" PRIu64, (int)strcspn(module, "."), module, function->size);
    return NULL;
}

/* NULL if the function has no part in this round. */
static char *key_of(const struct trace *trace, const struct trace_function *function,
                    enum round round)
{
    const char *name = function->name;
    const char *module = trace_module_name(trace, function->id);
    if (round == BY_BUILD_AND_ADDRESS) {
        bool has_module = function->module < trace->described.modules.count;
        const char *build =
            has_module ? trace->described.modules.items[function->module].build_id : "";
        return *build && !*name ? string_format("%s\n%" PRIx64, build, function->address) : NULL;
    }
    if (!*name)
        return key_of_nameless(trace, function, round);
    auto_free char *plain = without_suffix(name);
    switch (round) {
    case BY_NAME_MODULE_AND_FILE:
        return string_format("%s\n%s\n%s", name, module, basename(function->file));
    case BY_NAME_AND_MODULE:
        return string_format("%s\n%s", name, module);
    case BY_NAME:
        return string_copy(name);
    case BY_NAME_WITHOUT_SUFFIX:
        return take(plain);
    case BY_NAME_WITHOUT_SIGNATURE:
        return name_without_signature(plain);
    default:
        return NULL;
    }
}

static int by_key_and_side(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return strcmp(a->key, b->key) ?: COMPARE(a->side, b->side);
}

static size_t play_round(struct trace *const traces[SIDES], uint32_t *groups[SIDES],
                         enum round round, size_t group_count)
{
    auto_vector VECTOR(struct candidate) candidates = {0};
    for (enum side side = 0; side < SIDES; side++) {
        vector_each (function, &traces[side]->described.functions) {
            bool is_alone = groups[side][function->id] == NO_GROUP;
            char *key = is_alone && !(function->flags & FUNCTION_KERNEL)
                            ? key_of(traces[side], function, round)
                            : NULL;
            if (key)
                vector_push(&candidates, (struct candidate){key, side, function->id});
        }
    }
    vector_sort(&candidates, by_key_and_side);
    const struct candidate *all = candidates.items;
    for (size_t first = 0, end = 0; first < candidates.count; first = end) {
        while (end < candidates.count && strcmp(all[first].key, all[end].key) == 0)
            end++;
        bool is_a_guess = round >= BY_NAME_WITHOUT_SIGNATURE;
        if (all[first].side == all[end - 1].side || (is_a_guess && end - first > SIDES))
            continue;
        for (size_t i = first; i < end; i++)
            groups[all[i].side][all[i].function] = group_count;
        group_count++;
    }
    vector_each (candidate, &candidates)
        free(candidate->key);
    return group_count;
}

size_t match_traces(struct trace *const traces[SIDES], uint32_t *groups[SIDES])
{
    for (enum side side = 0; side < SIDES; side++) {
        groups[side] = allocate(traces[side]->names.count, sizeof *groups[side]);
        for (size_t function = 0; function < traces[side]->names.count; function++)
            groups[side][function] = NO_GROUP;
    }
    size_t group_count = 0;
    for (enum round round = 0; round < ROUNDS; round++)
        group_count = play_round(traces, groups, round, group_count);
    for (enum side side = 0; side < SIDES; side++)
        for (size_t function = 0; function < traces[side]->names.count; function++)
            if (groups[side][function] == NO_GROUP)
                groups[side][function] = group_count++;
    return group_count;
}
