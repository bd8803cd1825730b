/* Instructions as the verifier sees them: fully decoded, by other means than the planner's, and in
 * a form that doesn't depend on their address.
 *
 * A port must decode here with other code than in decode.h, or a fault would pass both. */
#pragma once

#include "isa/decode.h"

enum passage {
    PASSAGE_NEXT,   /* goes on to the next instruction */
    PASSAGE_JUMP,   /* to `target` */
    PASSAGE_BRANCH, /* to either */
    PASSAGE_CALL,   /* `target`, if it is direct */
    PASSAGE_AWAY,   /* a return, an indirect jump or a trap */
};

struct description {
    uint8_t length;
    enum passage passage;
    bool is_direct;   /* it has a `target` */
    bool is_relative; /* it would do something else at another address */
    uint64_t target;
    /* Equal for instructions that do the same, but for where a direct branch goes. */
    uint64_t meaning;
};

bool describe(const uint8_t *bytes, size_t available, uint64_t address, struct description *out);

/* The sequences that stubs are made of. Each returns the length of the one at `bytes`, or 0. */

/* A probe of any kind, after which the registers are as before. `routine` is what it calls. */
size_t describe_probe(const uint8_t *bytes, size_t available, uint64_t address, uint64_t *routine);

size_t describe_drop_return_address(const uint8_t *bytes, size_t available);

/* A call in slow motion: `call` gets what a plain one would give. */
size_t describe_moved_call(const uint8_t *bytes, size_t available, uint64_t address,
                           struct description *call, uint64_t *return_address);
