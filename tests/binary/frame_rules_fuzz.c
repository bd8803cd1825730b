/* In any bytes that pass for a program, a rule is for code that holds its address. */
#include "binary/frame_rules.h"

#define PLACES 64

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct image image;
    struct frame_index index = {0};
    auto_error struct error *err = image_parse(bytes, size, &image);
    for (uint64_t i = 0; !err && i < PLACES; i++) {
        struct range code = image.code_span, covered;
        uint64_t address = code.start + (code.end - code.start) / PLACES * i;
        struct frame_rule rule;
        if (frame_rule_at(&image, &index, address, &rule, &covered) &&
            (address + 1 - covered.start > covered.end - covered.start ||
             rule.caller.base > BASE_FRAME_POINTER))
            abort();
        if (image_thunk_at(&image, address) > address)
            abort();
    }
    frame_index_free(&index);
    image_close(&image);
    return 0;
}
