/* A function's parameters and result: from DWARF, or as a user gave them. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

#include "base/vector.h"

enum value_kind {
    VALUE_VOID,
    VALUE_SIGNED,
    VALUE_UNSIGNED,
    VALUE_HEX,
    VALUE_BOOL,
    VALUE_CHAR,
    VALUE_POINTER,
    VALUE_REAL,
    VALUE_STRING,
    VALUE_BUFFER,
    VALUE_SKIPPED, /* takes an integer's place, and is not wanted */
    VALUE_OPAQUE,  /* such as a structure: `passing` says what room it takes */
};

enum passing {
    PASSED_IN_REGISTERS, /* while there are enough */
    PASSED_IN_MEMORY,
    PASSED_BY_REFERENCE,
    PASSED_AS_LONG_DOUBLE, /* in memory, but returned in a register */
    PASSED_SOMEHOW,
};

struct parameter {
    char *name; /* or NULL */
    enum value_kind kind;
    uint32_t size;
    uint32_t extent;      /* of a string or a buffer: the bytes to show, or 0 for the default */
    uint32_t length_from; /* of a buffer: the parameter that has its length, from 1; or 0 */
    enum passing passing; /* this and the next three only of an opaque value */
    uint32_t alignment;
    uint8_t integer_words, real_words;
    bool has_register; /* DWARF says that it is in this one at the entry */
    uint8_t dwarf_register;
};

struct prototype {
    VECTOR(struct parameter) parameters;
    struct parameter result;
    bool is_variadic;
    bool has_own_convention; /* the compiler was free to pass values as it liked */
};

/* For the function whose code starts at `address`. False if DWARF doesn't give its types. */
bool prototype_read(Dwarf_Die *function, uint64_t address, struct prototype *prototype);
void prototype_free(struct prototype *prototype);
