/* A function's parameters and result: from debug information, or as a user gave them. It says
 * what the types are; isa/calling.h says where their values are. */
#pragma once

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
    VALUE_OPAQUE,  /* such as a structure: its `layout` says what room it takes */
};

/* No calling convention passes a larger aggregate in registers. */
#define LAYOUT_BYTES 64

/* What calling conventions ask about an aggregate. */
struct layout {
    /* A bit for each of the first LAYOUT_BYTES. In a union, they may overlap. */
    uint64_t integer_bytes, real_bytes, long_double_bytes;
    uint32_t alignment;
    bool is_unaligned;    /* one of its members is */
    bool is_by_reference; /* C++ forbids copying its bytes */
    bool is_unknown;      /* it has a part that we can't describe */
    bool is_only_declared;
};

/* What debug information says of a parameter at its function's entry. */
enum whereabouts {
    WHERE_USUAL,    /* nothing against the calling convention: say, the slot that it is saved to */
    WHERE_REGISTER, /* in `dwarf_register` */
    WHERE_LATER,    /* it has a place only further on */
    WHERE_GONE,     /* it has none, or is a constant: the caller may not have passed it */
};

struct parameter {
    char *name; /* or NULL */
    enum value_kind kind;
    uint32_t size;
    uint32_t extent;      /* of a string or a buffer: the bytes to show, or 0 for the default */
    uint32_t length_from; /* of a buffer: the parameter that has its length, from 1; or 0 */
    struct layout layout; /* of an opaque value */
    enum whereabouts whereabouts;
    uint8_t dwarf_register;
};

struct prototype {
    VECTOR(struct parameter) parameters;
    struct parameter result;
    bool is_variadic;
    bool may_lack_result;    /* the compiler was free to drop it, if no caller uses it */
    bool has_own_convention; /* the compiler was free to pass values as it liked */
};

static inline void prototype_free(struct prototype *prototype)
{
    vector_each (parameter, &prototype->parameters)
        free(parameter->name);
    vector_free(&prototype->parameters);
}
