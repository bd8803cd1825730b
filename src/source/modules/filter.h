/* Which modules and functions the user wants traced. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/nearest.h"
#include "base/vector.h"

enum pattern_kind {
    PATTERN_ONLY,
    PATTERN_EXCEPT,
    PATTERN_MODULE,
    PATTERN_BLOCKS,
    PATTERN_TIMED,
};

struct pattern {
    enum pattern_kind kind;
    const char *glob;
    bool has_matched;
    /* Near misses, until something matches. The words are copies. */
    struct nearest nearest;
    char *stem;
};

/* A function by its address. */
struct pick {
    const char *text; /* as it was typed */
    char *module;     /* NULL for the program itself */
    uint64_t address;
    const char *name; /* or NULL */
    bool has_matched;
    char *problem; /* why it hasn't */
};

/* Fires when a call of one of these functions takes longer. */
struct trigger {
    const char *text; /* as it was typed */
    struct filter *functions;
    uint64_t ns;
};

/* What is recorded of a call that ends sooner than the clock can tick. */
enum leaf_choice {
    LEAVES_TIMED,
    LEAVES_COUNTED, /* with one read of the clock */
};

/* Which calls are timed, of the functions that no option needs events from. */
enum timing {
    TIMING_ALL,
    TIMING_AUTO,
    TIMING_NONE,
};

/* Zeroed, it is the default: everything but the C and C++ runtime. The strings that it is given
 * must outlive it. */
struct filter {
    VECTOR(struct pattern) patterns;
    VECTOR(struct pick) picks;
    struct filter *stepped; /* the functions that start stepping, or NULL */
    bool
        waits_for_hooks; /* its modules are planned, but no function is traced until it is hooked */
    enum timing timing;
    bool has_libcalls;
    bool locates;   /* as in struct stub_request */
    bool has_hooks; /* some module so far may install them; known only if no function is timed */
    enum leaf_choice leaves;
    VECTOR(struct argument_spec *) arguments;
    VECTOR(struct trigger) triggers;
};

void filter_add_pattern(struct filter *filter, enum pattern_kind kind, const char *glob);
/* Reads `[MODULE+]ADDRESS[=NAME]`. */
must_check struct error *filter_add_pick(struct filter *filter, const char *text);
/* The first `glob_length` bytes of the text are the pattern. */
void filter_add_trigger(struct filter *filter, const char *text, size_t glob_length, uint64_t ns);
must_check struct error *filter_add_arguments(struct filter *filter, const char *text);
void filter_free(struct filter *filter);

/* These note what has matched. */
bool filter_wants_module(struct filter *filter, const char *path, const char *soname,
                         bool is_program);
/* Of a function's names, which are demangled, any may match. */
bool filter_wants_function(struct filter *filter, char *const *names, size_t count);
bool filter_wants_libcall(struct filter *filter, char *const *names, size_t count);
bool filter_wants_blocks(struct filter *filter, char *const *names, size_t count);
bool filter_wants_timed(struct filter *filter, char *const *names, size_t count);

/* Whether it is a part of the C or C++ runtime. */
bool module_is_runtime(const char *path, const char *soname);
bool filter_has_name_patterns(const struct filter *filter);
bool filter_has(const struct filter *filter, enum pattern_kind kind);
/* Whether any function may be timed. */
bool filter_needs_events(const struct filter *filter);
/* Whether it looks at the names of the functions of a module, which it may or may not want. */
bool filter_needs_names(const struct filter *filter, bool wants_module);
bool filter_has_blocks(const struct filter *filter);
bool pick_is_in(const struct pick *pick, const char *path, const char *soname, bool is_program);

/* An error for the first pattern or address that has matched nothing so far, or NULL. */
must_check struct error *filter_check(const struct filter *filter);
