/* What a probe of `--args` reads. Recipes lie before the stubs, where the program can't change
 * them. Such a probe calls the payload routine, and its site is the recipe's distance from the
 * probe, which is negative.
 *
 * It sends a BLOB_VALUES. The number is the recipe's label. The bytes are the stack pointer as
 * events hold it, and then for each fetch a byte that is 1 if its word was out of reach, and the
 * word. After the word of one that has `most` come a 16-bit count or an enum unfetched, and that
 * many bytes. */
#pragma once

#include <stdint.h>

/* Where a word is, at a function's entry or return. */
enum place {
    PLACE_INTEGER = 0, /* and on: the registers of integer arguments, in order */
    PLACE_INTEGER_RESULT = 6,
    PLACE_REAL = 7,   /* and on: those of floating-point arguments; the first has the result */
    PLACE_STACK = 15, /* and on: the words above the return address */
    PLACE_NONE = UINT16_MAX,
};

struct fetch {
    uint16_t place;
    uint16_t most;         /* bytes to read where the word points */
    uint16_t length_place; /* of a number that lowers `most`, or PLACE_NONE */
    uint8_t length_size;
    uint8_t ends_at_nul;
};

struct recipe {
    uint64_t label;
    uint32_t count;
    uint32_t size; /* the most bytes that it sends, which it takes of the program's stack */
    struct fetch fetches[];
};

enum unfetched {
    UNFETCHED_BAD = -1,      /* nothing is readable there */
    UNFETCHED_CONFINED = -2, /* a seccomp filter leaves no safe way to try */
};

/* When a recipe is followed. */
enum moment {
    MOMENT_ENTRY,
    MOMENT_RETURN,
    MOMENT_TAIL_CALL, /* the result is not known yet, and never will be */
    MOMENT_COUNT,
};
