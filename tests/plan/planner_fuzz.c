/* Any bytes that pass for a program get a plan that is well formed, and whose stubs fit their
 * bound. */
#include "plan/stubs.h"

/* Planning takes memory by the span of the code, which a few bytes can make huge. */
#define MOST_CODE (16 << 20)
#define MOST_WITH_BLOCKS 64

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void check_stubs(const struct plan *plan, const struct image *image)
{
    struct stub_request request = {.address = image->code_span.end, .reports_start = true};
    struct stubs stubs;
    stubs_draft(plan, image, &request, &stubs);
    size_t size = stubs.code.bytes.count + stubs.points.count * sizeof(struct point);
    if (stubs.edits.count && size > stubs_size_bound(plan, &request))
        abort();
    stubs_free(&stubs);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct image image;
    auto_error struct error *err = image_parse(bytes, size, &image);
    if (!err && image.code_span.end - image.code_span.start <= MOST_CODE) {
        struct plan plan;
        bool all[MOST_WITH_BLOCKS];
        struct plan_options options = {.system_only = size % 8 == 7,
                                       .omits_exits = size % 3 == 1,
                                       .wants_blocks = memset(all, true, sizeof all)};
        options.wants_blocks_count = size % 8 < 4 ? COUNT_OF(all) : 0;
        plan_make(&image, &options, &plan);
        if (!plan_is_well_formed(&plan, &image))
            abort();
        check_stubs(&plan, &image);
        plan_free(&plan);
    }
    image_close(&image);
    return 0;
}
