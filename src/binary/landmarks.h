/* All that a file says about its code, short of decoding it. A port to another binary format may
 * leave lists empty, but `pointers` and `landing_pads` must miss no address: a probe could cover
 * it. */
#pragma once

#include "binary/image.h"

struct symbol {
    uint64_t address, size;
    uint32_t name;    /* a file offset, for image_string; 0 for a start that has no name */
    bool is_fragment; /* by its name, a part of another function */
};

struct unwind_entry {
    uint64_t start, end;
    uint64_t record;       /* its own address */
    uint64_t start_before; /* of the entry before it in the table, which a fragment follows */
    bool starts_mid_frame;
};

/* Room that clang's -fxray-instrument leaves for a probe. These are the file's numbers. */
enum sled_kind {
    SLED_ENTRY,
    SLED_EXIT,
    SLED_TAIL,
    SLED_ENTRY_WITH_ARGUMENT,
    SLED_EVENT,
    SLED_TYPED_EVENT,
    SLED_KIND_COUNT,
};

struct sled {
    uint64_t address;
    enum sled_kind kind;
};

/* A word of data that holds an address in the code, or that of a function which the loader finds.
 */
struct slot {
    uint64_t address;
    uint64_t value;    /* 0 for an import */
    uint32_t name;     /* a file offset, for image_string; or 0 */
    bool is_chosen;    /* by code that picks a routine for this processor, as for memcpy */
    bool is_for_thunk; /* so the program has no pointer from it */
};

struct exported {
    uint64_t address;
    uint32_t name;
    bool is_resolver;
};

typedef VECTOR(uint64_t) address_list;
typedef VECTOR(struct sled) sled_list;

struct landmarks {
    VECTOR(struct range) code;           /* by address; without import thunks */
    VECTOR(struct range) thunks;         /* the sections of those */
    VECTOR(struct symbol) symbols;       /* sure starts of code, by address */
    VECTOR(struct unwind_entry) unwinds; /* by address */
    address_list landing_pads;
    address_list pointers;        /* addresses in code that data holds or may hold */
    VECTOR(struct slot) slots;    /* by address */
    VECTOR(struct range) foreign; /* code that the loader or the program itself rewrites,
                                     copies or reads */
    VECTOR(struct exported) exports;
    sled_list sleds; /* by address; their bytes are not checked */
};

/* Damage only means fewer landmarks. */
void landmarks_find(const struct image *image, struct landmarks *landmarks);
void landmarks_free(struct landmarks *landmarks);

/* The slot at `address`, or NULL. */
static inline const struct slot *landmarks_slot_at(const struct landmarks *landmarks,
                                                   uint64_t address)
{
    size_t index = vector_lower_bound(&landmarks->slots, address, address);
    return index < landmarks->slots.count && landmarks->slots.items[index].address == address
               ? &landmarks->slots.items[index]
               : NULL;
}

/* Only the sleds, as in the landmarks. */
void sleds_read(const struct image *image, sled_list *sleds);

/* Whether the compiler gave an event's type only 16 bits and its size 32, with rubbish above. */
bool sleds_have_narrow_events(const struct image *image);

/* Whether the unwind table says that more than the return address is on the stack at `address`. */
bool unwind_is_mid_frame(const struct image *image, const struct unwind_entry *entry,
                         uint64_t address);
