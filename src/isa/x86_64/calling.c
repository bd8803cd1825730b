/* The System V ABI for x86-64. */
#include "isa/calling.h"

#include "agent/x86_64/probe.h"

#define WORD_BYTES 8
#define MOST_BYTES_IN_REGISTERS 16
#define INTEGER_REGISTERS (PLACE_INTEGER_RESULT - PLACE_INTEGER)
#define REAL_REGISTERS (PLACE_STACK - PLACE_REAL)
#define DWARF_XMM0 17

enum passing {
    PASSED_IN_REGISTERS, /* while there are enough */
    PASSED_IN_MEMORY,
    PASSED_BY_REFERENCE,
    PASSED_AS_LONG_DOUBLE, /* in memory, but returned in a register */
    PASSED_SOMEHOW,
};

enum {
    FIRST_WORD = 1,
    SECOND_WORD = 2,
};

struct allotter {
    unsigned integers, reals;
    uint64_t stack_words;
    bool is_lost; /* from here on, only DWARF's locations tell */
};

static unsigned words_of(uint64_t bytes)
{
    return ((uint8_t)bytes ? FIRST_WORD : 0) | ((uint8_t)(bytes >> WORD_BYTES) ? SECOND_WORD : 0);
}

static enum passing passing_of(const struct parameter *value)
{
    const struct layout *layout = &value->layout;
    if (value->kind != VALUE_OPAQUE)
        return PASSED_IN_REGISTERS;
    if (layout->is_by_reference)
        return PASSED_BY_REFERENCE;
    if (layout->is_unknown)
        return PASSED_SOMEHOW;
    if (value->size > MOST_BYTES_IN_REGISTERS || layout->is_unaligned)
        return PASSED_IN_MEMORY;
    /* An integer decides the class of its word. Half a long double is left to memory. */
    if (!layout->long_double_bytes || words_of(layout->integer_bytes) == (FIRST_WORD | SECOND_WORD))
        return PASSED_IN_REGISTERS;
    return layout->integer_bytes || layout->real_bytes ? PASSED_IN_MEMORY : PASSED_AS_LONG_DOUBLE;
}

static uint16_t allot(struct allotter *allotter, const struct parameter *value)
{
    unsigned integers = value->kind != VALUE_REAL, reals = !integers;
    uint64_t words = 1, alignment = 1;
    bool fits = true;
    enum passing passing = passing_of(value);
    if (value->kind == VALUE_OPAQUE && passing != PASSED_BY_REFERENCE) {
        unsigned integer_words = words_of(value->layout.integer_bytes);
        integers = __builtin_popcount(integer_words);
        reals = __builtin_popcount(words_of(value->layout.real_bytes) & ~integer_words);
        words = ALIGN_UP((uint64_t)value->size, WORD_BYTES) / WORD_BYTES;
        alignment = MAX(value->layout.alignment / WORD_BYTES, 1);
        fits = passing == PASSED_IN_REGISTERS;
        allotter->is_lost |= passing == PASSED_SOMEHOW;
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
    bool is_in_register = value->whereabouts == WHERE_REGISTER;
    unsigned number = value->dwarf_register;
    const uint8_t *found = memchr(integers, (int)number, sizeof integers);
    if (is_in_register && found)
        return PLACE_INTEGER + (found - integers);
    if (is_in_register && number - DWARF_XMM0 < REAL_REGISTERS)
        return PLACE_REAL + number - DWARF_XMM0;
    return PLACE_NONE;
}

/* An optimiser may drop a parameter, or change what is passed for it, and say so only by where the
 * values are. A register that takes no argument is one that the function moves the value to. */
static bool is_as_usual(const struct parameter *value, uint16_t usual)
{
    const struct layout *layout = &value->layout;
    if (value->kind == VALUE_OPAQUE && !layout->is_by_reference && !layout->integer_bytes &&
        !layout->real_bytes && !layout->long_double_bytes)
        return true; /* it is empty, and takes no place */
    switch (value->whereabouts) {
    case WHERE_REGISTER:
        return value->kind == VALUE_OPAQUE || place_by_dwarf(value) == usual ||
               place_by_dwarf(value) == PLACE_NONE;
    case WHERE_LATER:
        return usual >= PLACE_STACK;
    case WHERE_GONE:
        return false;
    default:
        return true;
    }
}

void calling_place_parameters(const struct prototype *prototype, uint16_t *places, size_t count)
{
    enum passing result = passing_of(&prototype->result);
    struct allotter allotter = {
        /* The address to put the result at comes first. */
        .integers = result == PASSED_IN_MEMORY || result == PASSED_BY_REFERENCE,
        .is_lost = prototype->has_own_convention || result == PASSED_SOMEHOW,
    };
    for (size_t i = 0; i < count; i++) {
        const struct parameter *parameter = &prototype->parameters.items[i];
        uint16_t place = allot(&allotter, parameter);
        places[i] = allotter.is_lost                ? place_by_dwarf(parameter)
                    : is_as_usual(parameter, place) ? place
                                                    : PLACE_NONE;
        allotter.is_lost |= !is_as_usual(parameter, place);
    }
}

uint16_t calling_place_of_result(const struct prototype *prototype)
{
    if (prototype->has_own_convention || prototype->may_lack_result)
        return PLACE_NONE;
    return prototype->result.kind == VALUE_REAL ? PLACE_REAL : PLACE_INTEGER_RESULT;
}

uint64_t calling_lowest_in_use(uint64_t stack_pointer)
{
    return stack_pointer - RED_ZONE;
}

uint64_t calling_stack_in_event(uint64_t callers_stack_pointer)
{
    return callers_stack_pointer - WORD_BYTES - PROBE_DEPTH; /* the word is the return address */
}
