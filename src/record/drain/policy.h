/* Holds down what probes cost. It gives threads credit for timing calls, out of the CPU time of
 * their process; has them time a burst of all calls now and then; and, under a budget, chooses
 * counted functions to turn off. See agent/counters.h for what threads do with that. */
#pragma once

#include "target/inspect.h"

struct policy;
struct tasks;

/* What may be spent, in timed calls. Zeroed memory is an account that is yet to be opened. */
struct thread_account {
    bool is_open;
    double savings;
    uint64_t earned_ns;
    uint32_t credit;       /* that it was last given */
    uint64_t recent_calls; /* of counted functions, at the last review */
};

struct process_account {
    bool is_open;
    bool is_hot; /* timing all its calls would take more than its share */
    double savings, burst_savings, count_savings;
    uint64_t cpu_ns, read_ns, reviewed_cpu_ns;
    uint64_t timed_calls, counted_calls, active_threads; /* since the last review */
};

typedef VECTOR(uint32_t) number_list;

/* The drain's until it sets `is_made`, and then the supervisor's until that clears it. */
struct muting_choice {
    _Atomic bool is_made;
    number_list functions;
    id_list processes;
};

/* `budget` is a share of the untraced time, or 0. It rings the doorbell when it has made a choice.
 */
struct policy *policy_open(struct tasks *tasks, double budget);
/* Accepts NULL. */
void policy_close(struct policy *policy);
struct muting_choice *policy_choice(struct policy *policy);

/* After each round of the drain. */
void policy_run(struct policy *policy);
