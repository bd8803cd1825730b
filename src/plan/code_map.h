/* What the planner knows of each byte of a module's code. For this folder only.
 *
 * The passes run in this order: sweep, sleds, flow, reads, regions, blocks, probes, brevity,
 * windows, collect, flags, ties, verify. */
#pragma once

#include "binary/landmarks.h"
#include "isa/decode.h"
#include "plan/plan.h"

enum byte_flag {
    LIVE = 1 << 0,     /* an instruction that can run starts here */
    COVERED = 1 << 1,  /* part of such an instruction */
    TARGET = 1 << 2,   /* of a direct jump, branch or call */
    CALLED = 1 << 3,   /* by a direct call */
    PINNED = 1 << 4,   /* execution may arrive here in a way that we can't redirect */
    ESCAPES = 1 << 5,  /* data or an instruction holds this address */
    IN_TABLE = 1 << 6, /* a table of offsets leads here */
    ENTRY = 1 << 7,    /* a function starts here, though no unwind entry does */
    FROZEN = 1 << 8,   /* must keep its value */
    FOREIGN = 1 << 9,  /* frozen, and not even to be trusted as code */
    FREE = 1 << 10,    /* never runs, and may be overwritten */
    MOVED = 1 << 11,   /* the instruction runs in a stub */
    KEPT = 1 << 12,    /* and may run here too */
    DOOR = 1 << 13,    /* a jump of ours starts here */
    VISITED = 1 << 14, /* for one walk at a time */
    LISTED = 1 << 15,  /* it stays where it is, but has a move in the plan */
};

/* The code is cut into scopes: what an unwind entry or a sized symbol covers, and the gaps. */
struct scope {
    uint32_t start, end;
    uint32_t partner; /* the scope that this may be the cold part of, or the other way round */
    const struct unwind_entry *unwind;
    bool is_gap;
    bool jumps_indirectly, tables_read;
    bool irregular; /* flow found instructions that the sweep didn't, or gave up on its tables */
};

/* An instruction that holds an address. */
struct reference {
    uint32_t from;
    bool accesses;
    bool is_constant; /* and so perhaps a mere number */
    uint64_t to;      /* the image's address: it may be in data */
};

/* A direct jump, branch or call that can run. */
struct edge {
    uint32_t from, to;
    uint32_t next : 31; /* in its bucket, plus one */
    uint32_t is_call : 1;
};

/* A scope, or the part of one from an entry to the next. */
struct region {
    uint32_t start, end, scope;
    uint32_t function; /* that it is, or is a part of; or NO_INDEX */
    uint32_t group;    /* a region that it is patched with, on the way to the group's first */
    bool has_unreached_code;
    bool is_opaque; /* an indirect jump may lead anywhere in it */
};

struct wanted_probe {
    uint32_t address;
    uint16_t probes;
    bool failed;
};

struct door_choice {
    uint32_t address, island;
    uint8_t kind, detail;
};

typedef VECTOR(uint32_t) offset_list;
typedef VECTOR(struct reference) reference_list;

/* Narrows a search in a vector that is sorted by an offset in the code: for each stretch, the index
 * of the first item at or after its start. */
#define STRETCH_BYTES 256

#define stretches_of(vector, member, code_size)                                                    \
    ({                                                                                             \
        size_t count_ = (code_size) / STRETCH_BYTES + 2, item_ = 0;                                \
        uint32_t *firsts_ = allocate_dense(count_, sizeof *firsts_);                               \
        for (size_t i_ = 0; i_ < count_; firsts_[i_++] = item_)                                    \
            while (item_ < (vector)->count && (vector)->items[item_].member < i_ * STRETCH_BYTES)  \
                item_++;                                                                           \
        firsts_;                                                                                   \
    })

/* As vector_lower_bound, for a key up to the code's size. */
#define stretch_lower_bound(vector, member, key, stretches)                                        \
    ({                                                                                             \
        size_t at_ = (stretches)[(key) / STRETCH_BYTES];                                           \
        while (at_ < (vector)->count && (vector)->items[at_].member < (key))                       \
            at_++;                                                                                 \
        at_;                                                                                       \
    })

struct code_map {
    const struct image *image;
    struct landmarks landmarks;
    uint64_t base; /* the address of offset 0 */
    uint32_t size;
    uint8_t *shapes; /* kind << 4 | length, where an instruction was decoded */
    uint16_t *flags;
    VECTOR(struct scope) scopes;
    reference_list references; /* by `from` */
    reference_list loads;      /* the same: of a pointer, which holds `to` */
    VECTOR(struct edge) edges;
    uint32_t (*edge_buckets)[2]; /* of jumps and of calls, which are most and matter least */
    uint32_t *scope_stretches, *region_stretches;
    struct insn_memo memo; /* for the passes that run on one thread */
    offset_list undecodable;
    offset_list doubtful; /* pointed at and decodable, but with no proof of being code */
    VECTOR(struct region) regions;
    VECTOR(struct wanted_probe) wanted; /* by address */
    VECTOR(struct door_choice) doors;
};

void code_map_init(struct code_map *map, const struct image *image);
void code_map_free(struct code_map *map);

/* Decodes every scope from its start. This is a cache for the flow, and finds what may be a hidden
 * target; only the flow says what is code. */
void sweep(struct code_map *map, struct progress *progress);
/* Keeps the sleds that are what the file says they are, and makes filler of their insides. */
void check_sleds(struct code_map *map);
void follow_flow(struct code_map *map, const struct plan_options *options);
/* Freezes the code that the program can be seen to read or copy. */
void find_read_code(struct code_map *map);
void find_functions(struct code_map *map, struct plan *plan);
/* Appends a function's blocks. */
void find_blocks(const struct code_map *map, struct plan *plan, uint32_t function);
void choose_probes(struct code_map *map, struct plan *plan, bool system_only);
/* Marks the functions whose every way to an exit is a few quick instructions. */
void find_brief_functions(const struct code_map *map, struct plan *plan);
void choose_windows(struct code_map *map, struct plan *plan, bool widens_entries);
void collect_moves(struct code_map *map, struct plan *plan);
/* Marks the entries and exits whose probes may change the flags. */
void find_dead_flags(const struct code_map *map, struct plan *plan);
void find_ties(const struct code_map *map, struct plan *plan);
/* Keeps the blocks of the functions that were moved whole. */
void settle_blocks(const struct code_map *map, struct plan *plan,
                   const struct plan_options *options);

/* The bytes from `at` to the end of their segment. */
static inline struct cursor map_bytes(const struct code_map *map, uint32_t at)
{
    return image_at(map->image, map->base + at);
}

static inline bool map_contains(const struct code_map *map, uint64_t address)
{
    return address - map->base < map->size;
}

/* Compilers start functions at multiples of this, unless they optimise for size. */
#define FUNCTION_ALIGNMENT 16

static inline bool is_aligned(const struct code_map *map, uint32_t at)
{
    return (map->base + at) % FUNCTION_ALIGNMENT == 0;
}

static inline unsigned length_at(const struct code_map *map, uint32_t at)
{
    return map->shapes[at] & 0x0f;
}

static inline enum insn_kind kind_at(const struct code_map *map, uint32_t at)
{
    return map->shapes[at] >> 4;
}

static inline bool has(const struct code_map *map, uint32_t at, unsigned flags)
{
    return map->flags[at] & flags;
}

static inline struct insn_bytes insn_at(const struct code_map *map, uint32_t at)
{
    return (struct insn_bytes){map_bytes(map, at).at, length_at(map, at)};
}

/* Decodes at `at`, not past `end`, and notes the shape. */
bool map_decode(struct code_map *map, struct insn_memo *memo, uint32_t at, uint32_t end,
                struct insn *insn);

/* Where a direct branch leads, or NO_INDEX if that is outside the map. */
uint32_t target_at(const struct code_map *map, uint32_t at);

/* A call of the next instruction only reads its own address, and a shadow stack ignores it. */
static inline bool is_real_call(const struct code_map *map, uint32_t at)
{
    enum insn_kind kind = kind_at(map, at);
    return kind == INSN_CALL ? target_at(map, at) != at + length_at(map, at) : insn_is_call(kind);
}

/* The live instruction that falls through to `at`, or NO_INDEX. */
uint32_t predecessor(const struct code_map *map, uint32_t at);

/* Each gives the first such byte from `at` on, or `end`. `next_without` takes one flag. */
uint32_t next_with(const struct code_map *map, uint32_t at, uint32_t end, unsigned flags);
uint32_t next_without(const struct code_map *map, uint32_t at, uint32_t end, unsigned flag);
/* An instruction that is not plain, live or not. */
uint32_t next_unusual(const struct code_map *map, uint32_t at, uint32_t end);

static inline uint32_t next_live(const struct code_map *map, uint32_t at, uint32_t end)
{
    return next_with(map, at, end, LIVE);
}

/* As plan_move_at, with the stretches of the plan's moves. */
struct move *move_in_stretch(const struct code_map *map, const struct plan *plan,
                             const uint32_t *stretches, uint32_t at);

/* The instruction at `at` and those that always run just before it. Returns how many. */
#define RUN_MOST 12
size_t run_before(const struct code_map *map, uint32_t at, struct insn_bytes run[RUN_MOST]);

/* Each gives NULL outside the code. */
struct scope *scope_at(const struct code_map *map, uint32_t at);
struct region *region_at(const struct code_map *map, uint32_t at);
uint32_t function_at(const struct code_map *map, uint32_t at);

void edge_add(struct code_map *map, uint32_t from, uint32_t to);
/* The edges that lead to `to`, one after another. Start with NULL. */
const struct edge *edge_next(const struct code_map *map, uint32_t to, const struct edge *edge);

/* The same without the calls. */
const struct edge *edge_next_jump(const struct code_map *map, uint32_t to, const struct edge *edge);

uint32_t group_of(struct code_map *map, uint32_t region);
void group_join(struct code_map *map, uint32_t region, uint32_t other);

/* Whether the arithmetic flags are replaced before they are read, on every way on from `at`. */
bool ignores_flags(const struct code_map *map, uint32_t at);

/* The sled that starts at `at`, or NULL. */
const struct sled *sled_at(const struct code_map *map, uint32_t at);

/* Where a function's entry probe goes: after a landing mark, and the filler that aligns a sled. */
uint32_t entry_probe_place(const struct code_map *map, uint32_t entry);

/* Whether the edge leads from inside a function back to its start, and so is no call. */
bool edge_is_loop(const struct code_map *map, const struct edge *edge, uint32_t function);
/* Whether any does, for the function that `at` is in. */
bool entry_is_looped_to(const struct code_map *map, uint32_t at);
