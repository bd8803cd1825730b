/* Whatever the cache accepts can be built, fits its bound and writes only over code. The input's
 * first byte picks a program; the rest are changes to its cache file, whose checksum is then
 * mended. */
#include <xxhash.h>

#include "patch/plan_cache.h"
#include "plan/random_program.h"
#include "plan/stubs.h"
#include "plan/subject.h"

#define KEY 1

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void damage(buffer *file, struct cursor changes)
{
    while (cursor_left(&changes)) {
        size_t at = cursor_unsigned(&changes, 2) % file->count;
        file->items[at] = cursor_unsigned(&changes, 1);
    }
    uint64_t checksum = XXH3_64bits(file->items + sizeof checksum, file->count - sizeof checksum);
    memcpy(file->items, &checksum, sizeof checksum);
}

static void check_stubs(const struct plan *plan, const struct image *image)
{
    auto_free uint8_t *kinds = allocate(plan->functions.count, sizeof *kinds);
    for (size_t i = 0; i < plan->functions.count; i++)
        kinds[i] = (i + PROBE_KIND_TIMED) % (PROBE_KIND_ADAPTIVE + 1);
    struct stub_request request = {.address = image->span.end,
                                   .kinds = kinds,
                                   .counters = {1, 1},
                                   .locates = plan->functions.count % 2,
                                   .reports_start = true};
    struct stubs stubs;
    error_free(stubs_build(plan, image, &request, &stubs));
    size_t size = stubs.code.bytes.count + stubs.points.count * sizeof(struct point);
    if (stubs.edits.count && size > stubs_size_bound(plan, &request))
        abort();
    vector_each (edit, &stubs.edits)
        if (image->code_span.start + edit->address + edit->size > image->code_span.end)
            abort();
    stubs_free(&stubs);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static struct subject subjects[UINT8_MAX + 1];
    struct cursor input = cursor_over(bytes, size);
    uint8_t seed = cursor_unsigned(&input, 1);
    struct subject *subject = &subjects[seed];
    if (!subject->file.count)
        *subject = subject_of(random_program(seed));

    auto_vector buffer file = {0};
    plan_encode(&subject->plan, KEY, &file);
    damage(&file, input);
    struct plan plan;
    if (plan_decode(cursor_over(file.items, file.count), KEY, &subject->image, &plan))
        check_stubs(&plan, &subject->image);
    plan_free(&plan);
    return 0;
}
