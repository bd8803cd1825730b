#include "analysis/histogram.h"

#include <string.h>

void histogram_extend(struct histogram *histogram, uint64_t value)
{
    histogram->least = histogram->counts ? MIN(histogram->least, value) : value;
    histogram->greatest = MAX(histogram->greatest, value);
    uint32_t first = histogram_bucket(histogram->least);
    uint32_t count = histogram_bucket(histogram->greatest) - first + 1;
    if (count == histogram->bucket_count)
        return;
    uint64_t *counts = allocate(count, sizeof *counts);
    if (histogram->counts)
        memcpy(counts + (histogram->first_bucket - first), histogram->counts,
               histogram->bucket_count * sizeof *counts);
    free(histogram->counts);
    histogram->counts = counts;
    histogram->first_bucket = first;
    histogram->bucket_count = count;
}

static uint64_t lowest_of(uint32_t bucket)
{
    unsigned shift = MAX(bucket >> HISTOGRAM_DOUBLING_BITS, 1) - 1;
    return (uint64_t)(bucket - (shift << HISTOGRAM_DOUBLING_BITS)) << shift;
}

static uint64_t middle_of(uint32_t bucket)
{
    return lowest_of(bucket) + (lowest_of(bucket + 1) - lowest_of(bucket)) / 2;
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
    uint64_t count = 0;
    for (uint32_t i = 0; i < histogram->bucket_count; i++)
        count += histogram->counts[i];
    uint64_t rank = (count * percent + 99) / 100;
    if (rank == count)
        return histogram->greatest;
    if (rank <= 1)
        return histogram->least;
    uint32_t at = 0;
    for (; histogram->counts[at] < rank; at++)
        rank -= histogram->counts[at];
    uint64_t middle = middle_of(histogram->first_bucket + at);
    return MIN(MAX(middle, histogram->least), histogram->greatest);
}

uint64_t histogram_cutoff(const struct histogram *histogram, uint64_t count)
{
    uint32_t at = histogram->bucket_count;
    for (; at && histogram->counts[at - 1] <= count; at--)
        count -= histogram->counts[at - 1];
    return lowest_of(histogram->first_bucket + at);
}

bin_list histogram_bins(const struct histogram *histogram, unsigned bits, uint64_t least_width)
{
    bin_list bins = {0};
    for (uint32_t i = 0; i < histogram->bucket_count; i++) {
        if (!histogram->counts[i])
            continue;
        uint64_t value = lowest_of(histogram->first_bucket + i);
        uint64_t width = UINT64_C(1) << (63 - bits - __builtin_clzll(value | 1U << bits));
        while (width < least_width)
            width *= 2;
        uint64_t from = ALIGN_DOWN(value, width);
        if (bins.count && vector_last(&bins)->below < from)
            vector_push(&bins, (struct bin){vector_last(&bins)->below, from, 0});
        if (!bins.count || vector_last(&bins)->from != from)
            vector_push(&bins, (struct bin){from, from + width, 0});
        vector_last(&bins)->count += histogram->counts[i];
    }
    return bins;
}

void histogram_free(struct histogram *histogram)
{
    free(histogram->counts);
    *histogram = (struct histogram){0};
}
