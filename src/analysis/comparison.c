/* Each side is one run, so its noise is put together from what can be known of it:
 *
 *   - lumps (interrupts, page faults, a lost processor), which show as the variance of its calls;
 *   - the machine's speed, which differs between runs, and not alike for all functions: the
 *     functions with unchanged calls show by how much;
 *   - the probes' cost, which is taken out but is only known roughly;
 *   - waiting, which depends on others. */
#include "analysis/comparison.h"

#include "analysis/contents.h"
#include "analysis/cost.h"

/* What one disturbance can add, and so the least finding: on a quiet machine, on a busy one, and
 * where the time slices of others count too. */
#define QUIET_LUMP_NS 1000000
#define BLIND_BUSY_LUMP_NS (4 * COMPARISON_LUMP_NS)
/* Thousands of functions are tried, so three deviations would be exceeded by chance. */
#define DEVIATIONS 4
/* Caches, memory layout and a busy neighbour on the core change any function by this much. */
#define LEAST_SPEED_NOISE 0.25
/* Where most functions changed by more, it was not the machine. */
#define MOST_SPEED_NOISE 0.6
/* On a machine that is shared, each return to the processor finds cold caches. Without switches,
 * the time of others counts as well. */
#define BUSY_SPEED_NOISE 0.6
#define BLIND_BUSY_SPEED_NOISE 1.5
#define BUSY_PREEMPTED_SHARE 0.25
/* How the probes' cost splits between caller and callee is less sure than its sum. */
#define PROBE_NOISE 0.75
#define WHOLE_PROBE_NOISE 0.25
#define BLOCKED_NOISE 0.5
/* A call and a return take a few cycles. */
#define LEAST_CALL_NS 0.5
/* Less than this share of the whole is no finding, however sure. */
#define LEAST_SHARE 0.005
/* The median absolute deviation of a normal distribution is this much below its standard one. */
#define MAD_TO_DEVIATION 1.4826

/* A median of fewer tells nothing. */
enum {
    FEWEST_WITNESSES = 5,
    /* Among this many calls, one that takes this many times the p99 was likely interrupted. */
    OUTLIER_FACTOR = 100,
};

typedef VECTOR(double) real_list;

static void add_row(struct side_sums *sums, const struct function_profile *row, bool knows_switches,
                    bool is_estimated)
{
    sums->function = sums->function == NO_FUNCTION ? row->function : sums->function;
    sums->calls += row->calls;
    sums->is_timed &= is_estimated || !row->untimed_calls;
    sums->total_ns += row->total_ns;
    sums->self_ns += row->self_ns - (knows_switches ? row->self_off_cpu_ns.preempted : 0);
    sums->blocked_ns += row->self_off_cpu_ns.blocked;
    sums->probe_ns += row->probe_ns;
    sums->variance += row->self_variance;
}

static double median_of(real_list *values)
{
    vector_sort(values, compare_reals);
    return values->items[values->count / 2];
}

static double running_ns(const struct side_sums *sums)
{
    return as_real(sums->self_ns - MIN(sums->blocked_ns, sums->self_ns));
}

/* Whether it did the same work on both sides, and for long enough to time the machine by. */
static bool is_witness(const struct change *change, double least_ns)
{
    for (enum side side = 0; side < SIDES; side++) {
        const struct side_sums *sums = &change->sides[side];
        if (running_ns(sums) < MAX(least_ns, as_real(sums->probe_ns)))
            return false;
    }
    const uint64_t most_change = change->sides[BEFORE].calls / 100;
    return change->is_timed && (uint64_t)llabs(change->calls) <= most_change;
}

/* As a share of the shorter time. */
static double speed_noise(const struct comparison *comparison, double least_ns)
{
    auto_vector real_list ratios = {0};
    vector_each (change, &comparison->changes)
        if (is_witness(change, least_ns))
            vector_push(&ratios, log(running_ns(&change->sides[AFTER]) /
                                     running_ns(&change->sides[BEFORE])));
    if (ratios.count < FEWEST_WITNESSES)
        return LEAST_SPEED_NOISE;
    double drift = median_of(&ratios);
    vector_each (ratio, &ratios)
        *ratio = fabs(*ratio - drift);
    double spread = DEVIATIONS * MAD_TO_DEVIATION * median_of(&ratios);
    return MIN(expm1(fabs(drift) + MAX(spread, log1p(LEAST_SPEED_NOISE))), MOST_SPEED_NOISE);
}

bool profile_has_interrupted_calls(const struct profile *profile)
{
    vector_each (row, &profile->functions)
        if (row->calls >= OUTLIER_FACTOR && row->max_ns > COMPARISON_LUMP_NS / 2 &&
            row->max_ns / OUTLIER_FACTOR > row->p99_ns)
            return true;
    return false;
}

static bool was_busy(const struct profile *profile)
{
    if (!profile->knows_cpu)
        return profile_has_interrupted_calls(profile);
    return as_real(profile->off_cpu_ns.preempted) >
           BUSY_PREEMPTED_SHARE * as_real(profile->self_ns - profile->off_cpu_ns.blocked);
}

static void measure(struct change *change)
{
    const struct side_sums *before = &change->sides[BEFORE], *after = &change->sides[AFTER];
    change->calls = (int64_t)(after->calls - before->calls);
    change->is_timed = before->is_timed && after->is_timed;
    change->self_ns = change->is_timed ? (int64_t)(after->self_ns - before->self_ns) : 0;
}

static double noise_of(const struct side_sums *one, const struct side_sums *other, double speed,
                       double probes)
{
    return DEVIATIONS * sqrt(one->variance + other->variance) +
           speed * MIN(running_ns(one), running_ns(other)) +
           probes * as_real(MAX(one->probe_ns, other->probe_ns)) +
           BLOCKED_NOISE * as_real(MIN(one->blocked_ns, other->blocked_ns));
}

static void judge(struct change *change, double speed, double probes, double least_ns)
{
    const struct side_sums *longer = &change->sides[change->self_ns > 0 ? AFTER : BEFORE];
    const struct side_sums *shorter = &change->sides[change->self_ns > 0 ? BEFORE : AFTER];
    /* However rough the longer time is, it can't be below what its calls must take. */
    double doubtful_ns = MAX(as_real(longer->self_ns) - LEAST_CALL_NS * as_real(longer->calls), 0);
    change->noise_ns =
        whole_ns(least_ns + MIN(noise_of(longer, shorter, speed, probes),
                                doubtful_ns + noise_of(shorter, shorter, speed, probes)));
    change->is_finding = change->is_timed && (uint64_t)llabs(change->self_ns) > change->noise_ns;
}

static int greatest_first(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    int order = COMPARE(b->is_finding, a->is_finding);
    if (!order && !a->is_finding)
        order = COMPARE(llabs(b->calls), llabs(a->calls));
    if (!order)
        order = COMPARE(llabs(b->self_ns), llabs(a->self_ns));
    for (enum side side = 0; side < SIDES && !order; side++)
        order = COMPARE(a->sides[side].function, b->sides[side].function);
    return order;
}

static struct comparison add_up(const struct compared_trace traces[SIDES], size_t group_count,
                                bool knows_switches)
{
    struct comparison comparison = {0};
    for (enum side side = 0; side < SIDES; side++)
        comparison.whole.sides[side] =
            (struct side_sums){NO_FUNCTION, .is_timed = !trace_is_counts_only(traces[side].trace)};
    const struct change empty = comparison.whole;
    vector_reserve(&comparison.changes, traces[AFTER].profile->functions.count);
    auto_free size_t *places = allocate(group_count, sizeof *places); /* from 1 */
    for (enum side side = 0; side < SIDES; side++) {
        vector_each (row, &traces[side].profile->functions) {
            size_t *place = &places[traces[side].groups[row->function]];
            if (!*place) {
                vector_push(&comparison.changes, empty);
                *place = comparison.changes.count;
            }
            add_row(&comparison.changes.items[*place - 1].sides[side], row, knows_switches,
                    traces[side].profile->is_estimated);
            add_row(&comparison.whole.sides[side], row, knows_switches,
                    traces[side].profile->is_estimated);
        }
        comparison.whole.sides[side].is_timed = empty.sides[side].is_timed;
    }
    return comparison;
}

struct comparison compare_profiles(const struct compared_trace traces[SIDES], size_t group_count)
{
    bool knows_switches =
        trace_has_switches(traces[BEFORE].trace) && trace_has_switches(traces[AFTER].trace);
    struct comparison comparison = add_up(traces, group_count, knows_switches);
    struct change *whole = &comparison.whole;
    measure(whole);
    vector_each (change, &comparison.changes)
        measure(change);

    double share_ns =
        LEAST_SHARE * as_real(MAX(whole->sides[BEFORE].self_ns, whole->sides[AFTER].self_ns));
    double speed = speed_noise(&comparison, MAX(share_ns / 2, 1));
    uint64_t lump_ns = knows_switches ? QUIET_LUMP_NS : COMPARISON_LUMP_NS;
    comparison.was_busy = was_busy(traces[BEFORE].profile) || was_busy(traces[AFTER].profile);
    if (comparison.was_busy) {
        speed = MAX(speed, knows_switches ? BUSY_SPEED_NOISE : BLIND_BUSY_SPEED_NOISE);
        lump_ns = knows_switches ? COMPARISON_LUMP_NS : BLIND_BUSY_LUMP_NS;
    }
    judge(whole, speed, WHOLE_PROBE_NOISE, as_real(lump_ns));
    vector_each (change, &comparison.changes)
        judge(change, speed, PROBE_NOISE, MAX(share_ns, as_real(lump_ns)));
    vector_sort(&comparison.changes, greatest_first);
    return comparison;
}
