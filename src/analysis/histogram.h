/* The distribution of any number of values, in at most 15 kB. Zeroed memory is an empty one.
 *
 * Each doubling of the value has 32 buckets, so a percentile is exact below 64 and otherwise off
 * by at most 1/64, or 1.6%. Only the buckets between the least and the greatest value exist. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

enum {
    HISTOGRAM_DOUBLING_BITS = 5
};

struct histogram {
    uint64_t *counts;
    uint32_t first_bucket, bucket_count;
    uint64_t least, greatest;
};

static inline uint32_t histogram_bucket(uint64_t value)
{
    /* The shift that leaves the leading one, and the bits that pick a bucket in its doubling. */
    unsigned shift =
        63 - HISTOGRAM_DOUBLING_BITS - __builtin_clzll(value | 1U << HISTOGRAM_DOUBLING_BITS);
    return (shift << HISTOGRAM_DOUBLING_BITS) + (value >> shift);
}

/* For histogram_add: makes `value` the least or the greatest. */
void histogram_extend(struct histogram *histogram, uint64_t value);

static inline void histogram_add_many(struct histogram *histogram, uint64_t value, uint64_t count)
{
    if (unlikely(value < histogram->least || value > histogram->greatest || !histogram->counts))
        histogram_extend(histogram, value);
    histogram->counts[histogram_bucket(value) - histogram->first_bucket] += count;
}

static inline void histogram_add(struct histogram *histogram, uint64_t value)
{
    histogram_add_many(histogram, value, 1);
}

/* The least value that is at least `percent` of the values; 0 if there are none. */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);

/* A value that at most `count` of the values reach. */
uint64_t histogram_cutoff(const struct histogram *histogram, uint64_t count);

struct bin {
    uint64_t from, below;
    uint64_t count; /* exact */
};

typedef VECTOR(struct bin) bin_list;

/* From the least value to the greatest, with 2^`bits` bins to each doubling; `bits` is at most
 * HISTOGRAM_DOUBLING_BITS. None is narrower than `least_width`. Empty bins in a row are one. */
bin_list histogram_bins(const struct histogram *histogram, unsigned bits, uint64_t least_width);

void histogram_free(struct histogram *histogram);
