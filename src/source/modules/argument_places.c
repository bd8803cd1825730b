/* Turns a function's types into what its probes fetch. */
#include "isa/calling.h"
#include "source/modules/argument_spec.h"
#include "source/modules/arguments.h"

static struct shown_value shown_at(const struct parameter *value, uint16_t place)
{
    bool is_read = value->kind != VALUE_OPAQUE && value->kind != VALUE_SKIPPED;
    bool is_string = value->kind == VALUE_STRING;
    uint16_t extent = value->extent ? value->extent : DEFAULT_EXTENT;
    /* One byte more tells whether a string ends there. */
    uint16_t most = is_string ? extent + 1 : value->kind == VALUE_BUFFER ? extent : 0;
    return (struct shown_value){
        .name = value->name ? string_copy(value->name) : NULL,
        .kind = value->kind,
        .size = value->size,
        .extent = extent,
        .length_from = value->length_from,
        .fetch = {is_read ? place : PLACE_NONE, most, PLACE_NONE, .ends_at_nul = is_string}};
}

void arguments_place(const struct prototype *prototype, struct shown_call *call)
{
    uint16_t places[1 + MOST_ARGUMENTS] = {calling_place_of_result(prototype)};
    calling_place_parameters(prototype, places + 1,
                             MIN(prototype->parameters.count, MOST_ARGUMENTS));
    arguments_place_at(prototype, places, call);
}

void arguments_place_at(const struct prototype *prototype, const uint16_t *places,
                        struct shown_call *call)
{
    size_t count = MIN(prototype->parameters.count, MOST_ARGUMENTS);
    for (size_t i = 0; i < count; i++)
        vector_push(&call->arguments, shown_at(&prototype->parameters.items[i], places[1 + i]));
    vector_each (value, &call->arguments) {
        if (!value->length_from)
            continue;
        value->fetch.length_place = call->arguments.items[value->length_from - 1].fetch.place;
        value->fetch.length_size = call->arguments.items[value->length_from - 1].size;
    }
    call->has_more = prototype->is_variadic || prototype->parameters.count > MOST_ARGUMENTS;
    if (prototype->result.kind != VALUE_VOID)
        vector_push(&call->result, shown_at(&prototype->result, places[0]));
}
