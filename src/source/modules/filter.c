#include "source/modules/filter.h"

#include <errno.h>
#include <fnmatch.h>

#include "base/buffer.h"
#include "names/demangle.h"
#include "source/modules/argument_spec.h"

static const char *const runtime_libraries[] = {
    "ld-linux*",     "ld-musl-*",     "libc.so*",           "libc-[0-9]*",     "libc.musl-*",
    "libm.so*",      "libm-[0-9]*",   "libmvec[.-]*",       "libpthread[.-]*", "libdl[.-]*",
    "librt[.-]*",    "libutil[.-]*",  "libanl[.-]*",        "libresolv[.-]*",  "libnss_*",
    "libgcc_s*",     "libstdc++.so*", "libc++.so*",         "libc++abi.so*",   "libunwind.so*",
    "libatomic.so*", "libfluoro.so*", "libfluoro-xray.so*",
};

void filter_add_pattern(struct filter *filter, enum pattern_kind kind, const char *glob)
{
    /* Near names are looked for without the wildcards. */
    char *stem = string_copy(glob), *end = stem;
    for (const char *at = glob; *at; at++)
        if (*at != '*')
            *end++ = *at;
    *end = 0;
    vector_push(&filter->patterns, (struct pattern){kind, glob, false, {.typed = stem}, stem});
}

struct error *filter_add_pick(struct filter *filter, const char *text)
{
    const char *name = strchr(text, '=');
    size_t length = name ? (size_t)(name - text) : strlen(text);
    const char *plus = memrchr(text, '+', length), *digits = plus ? plus + 1 : text;
    char *end;
    errno = 0;
    uint64_t address = strtoull(digits, &end, 16);
    if (errno || end == digits || end != text + length || *digits == '-' || plus == text ||
        (name && !name[1]))
        return error_hint(
            error_new("--at %s is not of the form [MODULE+]ADDRESS[=NAME]", text),
            "the address is hexadecimal, as `fluoro list` shows it: --at libz.so.1+0x3a10=inflate");
    vector_push(
        &filter->picks,
        (struct pick){.text = text,
                      .module = plus ? string_format("%.*s", (int)(plus - text), text) : NULL,
                      .address = address,
                      .name = name ? name + 1 : NULL});
    return NULL;
}

void filter_add_trigger(struct filter *filter, const char *text, size_t glob_length, uint64_t ns)
{
    struct trigger trigger = {text, allocate(1, sizeof *filter), ns};
    filter_add_pattern(trigger.functions, PATTERN_ONLY,
                       string_format("%.*s", (int)glob_length, text));
    vector_push(&filter->triggers, trigger);
}

struct error *filter_add_arguments(struct filter *filter, const char *text)
{
    struct argument_spec *spec;
    struct error *err = argument_spec_parse(text, &spec);
    if (!err)
        vector_push(&filter->arguments, spec);
    return err;
}

void filter_free(struct filter *filter)
{
    vector_each (spec, &filter->arguments)
        argument_spec_free(*spec);
    vector_free(&filter->arguments);
    vector_each (trigger, &filter->triggers) {
        free((char *)trigger->functions->patterns.items[0].glob);
        filter_free(trigger->functions);
        free(trigger->functions);
    }
    vector_free(&filter->triggers);
    vector_each (pattern, &filter->patterns) {
        for (size_t i = 0; i < pattern->nearest.count; i++)
            free((char *)pattern->nearest.words[i]);
        free(pattern->stem);
    }
    vector_each (pick, &filter->picks) {
        free(pick->module);
        free(pick->problem);
    }
    vector_free(&filter->patterns);
    vector_free(&filter->picks);
}

/* A name is tried as it stands first: brackets and stars are common in C++. */
static bool matches(const char *glob, const char *name)
{
    return strcmp(glob, name) == 0 || fnmatch(glob, name, 0) == 0;
}

/* Keeps a copy of the candidate if it is among the nearest, and frees the copy that it pushes out.
 */
static void offer(struct pattern *pattern, const char *candidate)
{
    struct nearest before = pattern->nearest, *after = &pattern->nearest;
    if (pattern->has_matched)
        return;
    nearest_offer(after, candidate);
    for (size_t i = 0; i < after->count; i++) {
        if (after->words[i] != candidate)
            continue;
        after->words[i] = string_copy(candidate);
        if (before.count == NEAREST_MOST)
            free((char *)before.words[NEAREST_MOST - 1]);
    }
}

/* `libz` and `libz.so` stand for `libz.so.1` too. */
static bool names_module(const char *glob, const char *path, const char *soname)
{
    auto_free char *versioned = string_format("%s.*", glob);
    const char *name = basename(path);
    return matches(glob, path) || matches(glob, name) || (*soname && matches(glob, soname)) ||
           (strstr(name, ".so") && matches(versioned, name));
}

bool module_is_runtime(const char *path, const char *soname)
{
    for (size_t i = 0; i < COUNT_OF(runtime_libraries); i++)
        if (matches(runtime_libraries[i], *soname ? soname : basename(path)))
            return true;
    return strstr(path, "/gconv/");
}

bool filter_wants_module(struct filter *filter, const char *path, const char *soname,
                         bool is_program)
{
    bool has_patterns = false, is_named = false;
    vector_each (pattern, &filter->patterns) {
        if (pattern->kind != PATTERN_MODULE)
            continue;
        bool does_match = names_module(pattern->glob, path, soname);
        has_patterns = true;
        is_named |= does_match;
        pattern->has_matched |= does_match;
        offer(pattern, basename(path));
    }
    return has_patterns ? is_named : (is_program && !*soname) || !module_is_runtime(path, soname);
}

/* Whether a pattern of the kind names the function, or there is none, and no -x does. */
static bool wants(struct filter *filter, enum pattern_kind kind, char *const *names, size_t count)
{
    bool has_only = false, is_named = false, is_excepted = false;
    for (size_t i = 0; i < count; i++) {
        auto_free char *plain = strpbrk(names[i], "( [") ? name_without_signature(names[i]) : NULL;
        vector_each (pattern, &filter->patterns) {
            if (pattern->kind != kind && pattern->kind != PATTERN_EXCEPT)
                continue;
            bool does_match =
                matches(pattern->glob, names[i]) || (plain && matches(pattern->glob, plain));
            has_only |= pattern->kind != PATTERN_EXCEPT;
            is_named |= does_match && pattern->kind == kind;
            is_excepted |= does_match && pattern->kind == PATTERN_EXCEPT;
            pattern->has_matched |= does_match;
            offer(pattern, plain ? plain : names[i]);
        }
    }
    return (is_named || !has_only) && !is_excepted;
}

bool filter_wants_function(struct filter *filter, char *const *names, size_t count)
{
    return wants(filter, PATTERN_ONLY, names, count);
}

bool filter_wants_libcall(struct filter *filter, char *const *names, size_t count)
{
    /* -f chooses the callers, but it is no mistake to name one of these too. */
    wants(filter, PATTERN_ONLY, names, count);
    return wants(filter, PATTERN_EXCEPT, names, count);
}

bool filter_wants_blocks(struct filter *filter, char *const *names, size_t count)
{
    return wants(filter, PATTERN_BLOCKS, names, count);
}

bool filter_wants_timed(struct filter *filter, char *const *names, size_t count)
{
    return wants(filter, PATTERN_TIMED, names, count);
}

bool filter_has(const struct filter *filter, enum pattern_kind kind)
{
    vector_each (pattern, &filter->patterns)
        if (pattern->kind == kind)
            return true;
    return false;
}

bool filter_needs_events(const struct filter *filter)
{
    return filter->timing != TIMING_NONE || filter->has_libcalls || filter->arguments.count ||
           filter->triggers.count || filter->stepped || filter_has(filter, PATTERN_TIMED);
}

bool filter_has_blocks(const struct filter *filter)
{
    return filter_has(filter, PATTERN_BLOCKS);
}

bool filter_has_name_patterns(const struct filter *filter)
{
    return filter_has(filter, PATTERN_ONLY) || filter_has(filter, PATTERN_EXCEPT);
}

bool filter_needs_names(const struct filter *filter, bool wants_module)
{
    vector_each (pattern, &filter->patterns)
        if (pattern->kind != PATTERN_MODULE && wants_module)
            return true;
    return filter->stepped || filter->arguments.count || filter->triggers.count;
}

bool pick_is_in(const struct pick *pick, const char *path, const char *soname, bool is_program)
{
    return pick->module ? names_module(pick->module, path, soname) : is_program;
}

static struct error *explain_pattern(const struct pattern *pattern)
{
    bool is_module = pattern->kind == PATTERN_MODULE;
    static const char *const options[] = {"-f", "-x", "-m", "--blocks", "--timed"};
    struct error *err = error_new("%s '%s' matches no %s", options[pattern->kind], pattern->glob,
                                  is_module ? "module" : "function");
    if (!pattern->nearest.count)
        return error_hint(err, is_module
                                   ? "a module is named by its file, such as 'libsqlite3*'"
                                   : "`fluoro list BINARY` shows the names; those of the C and C++ "
                                     "runtime need -m or --libcalls");
    auto_vector buffer words = {0};
    for (size_t i = 0; i < pattern->nearest.count; i++) {
        const char *before = !i ? "" : i + 1 < pattern->nearest.count ? ", " : " or ";
        buffer_bytes(&words, before, strlen(before));
        buffer_bytes(&words, pattern->nearest.words[i], strlen(pattern->nearest.words[i]));
    }
    return error_hint(err, "did you mean %.*s?", (int)words.count, words.items);
}

static struct error *check_option(const char *option, const struct filter *filter)
{
    vector_each (pattern, &filter->patterns) {
        if (pattern->has_matched)
            continue;
        struct error *err = explain_pattern(pattern);
        free(err->message);
        err->message = string_format("%s '%s' matches no function", option, pattern->glob);
        return err;
    }
    return NULL;
}

struct error *filter_check(const struct filter *filter)
{
    /* A wrong module explains why no function matches. */
    vector_each (pattern, &filter->patterns)
        if (!pattern->has_matched && pattern->kind == PATTERN_MODULE)
            return explain_pattern(pattern);
    vector_each (pattern, &filter->patterns)
        if (!pattern->has_matched)
            return explain_pattern(pattern);
    vector_each (pick, &filter->picks)
        if (!pick->has_matched)
            return error_hint(
                error_new("--at %s matches no function: %s", pick->text,
                          pick->problem ? pick->problem : "no such module was loaded"),
                "`fluoro list BINARY` shows the addresses");
    struct error *err = filter->stepped ? check_option("--step", filter->stepped) : NULL;
    vector_each (trigger, &filter->triggers)
        err = err ? err : check_option("--trigger", trigger->functions);
    vector_each (spec, &filter->arguments)
        err = err ? err : argument_spec_check(*spec);
    return err;
}
