#include "source/wasm/arguments.h"

#include "source/modules/arguments.h"

/* The format doesn't tell which integers have a sign. */
static struct parameter parameter_at(struct wasm_span types, uint32_t index)
{
    enum wasm_type_code type = wasm_type_at(types, index);
    return (struct parameter){.kind = type >= TYPE_I64   ? VALUE_SIGNED
                                      : type >= TYPE_F64 ? VALUE_REAL
                                                         : VALUE_OPAQUE,
                              .size = type == TYPE_I32 || type == TYPE_F32 ? 4 : 8};
}

static void read_prototype(const struct wasm_type *type, struct prototype *prototype)
{
    for (uint32_t i = 0; i < MIN(type->parameter_count, MOST_ARGUMENTS + 1); i++)
        vector_push(&prototype->parameters, parameter_at(type->parameters, i));
    if (type->result_count == 1)
        prototype->result = parameter_at(type->results, 0);
    else if (type->result_count)
        prototype->result.kind = VALUE_OPAQUE;
}

/* A type that was written has no place where the function has another kind of value. */
static uint16_t place_of(const struct parameter *shown, const struct parameter *own, uint16_t index)
{
    return own->kind == (shown->kind == VALUE_REAL ? VALUE_REAL : VALUE_SIGNED) ? index
                                                                                : PLACE_NONE;
}

static void fetch_value(const struct wasm_module *module, struct shown_value *value,
                        const struct parameter *own, struct wasm_values *values, enum moment moment)
{
    if (value->fetch.place == PLACE_NONE)
        return;
    value->size = value->kind == VALUE_REAL ? own->size : MIN(value->size, own->size);
    if (!wasm_has_plain_memory(module) ||
        (value->length_from && value->fetch.length_place == PLACE_NONE))
        value->fetch.most = 0;
    vector_push(&values->fetches[moment], value->fetch);
}

void wasm_arguments_apply(const struct wasm_module *module, struct wasm_function *function,
                          const struct argument_spec *spec, struct wasm_details *details)
{
    struct prototype own = {0};
    read_prototype(&module->types.items[function->type], &own);
    const struct prototype *shown = spec->has_types ? &spec->prototype : &own;
    uint16_t places[1 + MOST_ARGUMENTS] = {place_of(&shown->result, &own.result, 0)};
    for (size_t i = 0; i < MIN(shown->parameters.count, MOST_ARGUMENTS); i++)
        places[1 + i] = i < own.parameters.count
                            ? place_of(&shown->parameters.items[i], &own.parameters.items[i], i)
                            : PLACE_NONE;
    struct shown_call *call = details->call = allocate(1, sizeof *call);
    arguments_place_at(shown, places, call);
    bool *are_sent = details->values.are_sent;
    are_sent[MOMENT_ENTRY] = argument_spec_shows_arguments(spec);
    are_sent[MOMENT_RETURN] = are_sent[MOMENT_TAIL_CALL] = call->result.count;
    for (size_t i = 0; i < MIN(call->arguments.count, own.parameters.count); i++)
        fetch_value(module, &call->arguments.items[i], &own.parameters.items[i], &details->values,
                    MOMENT_ENTRY);
    vector_each (result, &call->result)
        fetch_value(module, result, &own.result, &details->values, MOMENT_RETURN);
    function->values = &details->values;
    function->is_always_timed = true;
    prototype_free(&own);
}

void wasm_arguments_free(struct wasm_details *details)
{
    shown_call_free(details->call);
    for (size_t moment = 0; moment < MOMENT_COUNT; moment++)
        vector_free(&details->values.fetches[moment]);
}
