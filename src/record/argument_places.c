/* Where the System V ABI for x86-64 puts arguments and results. */
#include "record/argument_spec.h"
#include "record/arguments.h"

#define WORD_BYTES 8
#define INTEGER_REGISTERS (PLACE_INTEGER_RESULT - PLACE_INTEGER)
#define REAL_REGISTERS (PLACE_STACK - PLACE_REAL)
#define DWARF_XMM0 17

struct allotter {
    unsigned integers, reals;
    uint64_t stack_words;
    bool is_lost; /* from here on, only DWARF's locations tell */
};

static uint16_t allot(struct allotter *allotter, const struct parameter *value)
{
    unsigned integers = value->kind != VALUE_REAL, reals = !integers;
    uint64_t words = 1, alignment = 1;
    bool fits = true;
    if (value->kind == VALUE_OPAQUE && value->passing != PASSED_BY_REFERENCE) {
        integers = value->integer_words;
        reals = value->real_words;
        words = ALIGN_UP((uint64_t)value->size, WORD_BYTES) / WORD_BYTES;
        alignment = MAX(value->alignment / WORD_BYTES, 1);
        fits = value->passing == PASSED_IN_REGISTERS;
        allotter->is_lost |= value->passing == PASSED_SOMEHOW;
    }
    if (fits && allotter->integers + integers <= INTEGER_REGISTERS &&
        allotter->reals + reals <= REAL_REGISTERS) {
        uint16_t place = reals ? PLACE_REAL + allotter->reals : PLACE_INTEGER + allotter->integers;
        allotter->integers += integers;
        allotter->reals += reals;
        return place;
    }
    uint64_t first = ALIGN_UP(allotter->stack_words, alignment);
    allotter->stack_words = first + words;
    return MIN(PLACE_STACK + first, PLACE_NONE);
}

static uint16_t place_by_dwarf(const struct parameter *value)
{
    static const uint8_t integers[INTEGER_REGISTERS] = {5, 4, 1, 2, 8, 9}; /* rdi, rsi, rdx... */
    unsigned number = value->dwarf_register;
    const uint8_t *found = memchr(integers, (int)number, sizeof integers);
    if (value->has_register && found)
        return PLACE_INTEGER + (found - integers);
    if (value->has_register && number - DWARF_XMM0 < REAL_REGISTERS)
        return PLACE_REAL + number - DWARF_XMM0;
    return PLACE_NONE;
}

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
    const struct parameter *result = &prototype->result;
    struct allotter allotter = {.is_lost = prototype->has_own_convention};
    if (result->kind == VALUE_OPAQUE) {
        allotter.is_lost |= result->passing == PASSED_SOMEHOW;
        /* The address to put it at comes first. */
        allotter.integers =
            result->passing == PASSED_IN_MEMORY || result->passing == PASSED_BY_REFERENCE;
    }
    for (size_t i = 0; i < MIN(prototype->parameters.count, MOST_ARGUMENTS); i++) {
        const struct parameter *parameter = &prototype->parameters.items[i];
        uint16_t place = allot(&allotter, parameter);
        vector_push(&call->arguments,
                    shown_at(parameter, allotter.is_lost ? place_by_dwarf(parameter) : place));
    }
    vector_each (value, &call->arguments) {
        if (!value->length_from)
            continue;
        value->fetch.length_place = call->arguments.items[value->length_from - 1].fetch.place;
        value->fetch.length_size = call->arguments.items[value->length_from - 1].size;
    }
    call->has_more = prototype->is_variadic || prototype->parameters.count > MOST_ARGUMENTS;
    /* A compiler that chooses the convention may also drop a result that no caller uses. */
    uint16_t place = prototype->has_own_convention ? PLACE_NONE
                     : result->kind == VALUE_REAL  ? PLACE_REAL
                                                   : PLACE_INTEGER_RESULT;
    if (result->kind != VALUE_VOID)
        vector_push(&call->result, shown_at(result, place));
}
