/* Takes the input for a value of --args, and what follows its first NUL for what a probe sent. */
#include "analysis/value_text.h"
#include "base/text.h"
#include "source/modules/argument_spec.h"
#include "source/modules/arguments.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void render(value_list *values, struct cursor sent)
{
    auto_vector buffer typed = {0};
    arguments_type(values, &sent, &typed);
    auto_free char *text =
        values_text(&(struct payload){PAYLOAD_VALUES, {VALUES_TYPED}, typed.items, typed.count});
    if (!text_is_plain(text))
        abort();
    vector_each (value, values)
        free(value->name);
    vector_free(values);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    auto_free char *text = allocate(size + 1, 1);
    memcpy(text, data, size);
    size_t used = MIN(strlen(text) + 1, size);
    struct argument_spec *spec;
    auto_error struct error *err = argument_spec_parse(text, &spec);
    if (err && !strstr(err->hint, "^\n"))
        abort();
    if (err)
        return 0;
    struct shown_call call = {0};
    arguments_place(&spec->prototype, &call);
    render(&call.arguments, cursor_over(data + used, size - used));
    render(&call.result, cursor_over(data + used, size - used));
    argument_spec_free(spec);
    return 0;
}
