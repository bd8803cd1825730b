/* A sample with its plan, and the means to run it with and without its patches. */
#pragma once

#include "binary/sample.h"
#include "plan/stubs.h"
#include "support/test.h"

struct subject {
    struct sample sample;
    buffer file;
    struct image image;
    struct plan plan;
    /* How it is patched: timed unless the plan has no exits. Adaptive calls all come out timed. */
    enum probe_kind kind;
    bool locates;
    bool keeps_shadow_stack; /* its patched runs go by steps too, and must pair calls and returns */
};

#define SUBJECT cleanup_with(subject_free) struct subject

/* Takes the sample over. Its plan must verify and be well formed. */
struct subject subject_of(struct sample sample);
/* The same with these options. */
struct subject subject_with(struct sample sample, const struct plan_options *options);
void subject_free(struct subject *subject);

/* The move at the `index`-th MARK, or NULL; and its door, or DOOR_COUNT. */
struct move *marked_move(const struct subject *subject, size_t index);
enum door marked_door(const struct subject *subject, size_t index);

/* That of the `index`-th function in the plan. */
enum reason reason_of(const struct subject *subject, size_t index);
void assert_all_full(const struct subject *subject, size_t function_count);

/* Calls the first function twice with the argument in rdi: a step at a time, which shows the calls
 * that it makes, and then patched. Both runs must leave the same registers, flags and data, and the
 * probes must report those calls and blocks, as far as the plan promises them. `selected` may be
 * NULL. Gives the number of events. */
size_t assert_traces_selection(const struct subject *subject, const bool *selected,
                               uint64_t argument);

/* The same for all functions, with each argument from 0 to 3. */
void assert_traces(const struct subject *subject);
