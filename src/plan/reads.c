/* Finds code that the program reads, as to copy a function or to check a sum. A patch there would
 * change the result, and a copied door leads nowhere.
 *
 * From each instruction that takes an address in the code, a short walk follows that address
 * through registers, local variables and calls. If it is read through, its function is left alone.
 * If it is also measured against a second address, so is all between the two. */
#include "base/map.h"
#include "base/sort.h"
#include "plan/code_map.h"

/* These keep the pass linear. An address that is only stored or called is dropped within a few. */
#define WALK_MOST_INSTRUCTIONS 200
#define CALLEE_MOST_INSTRUCTIONS 64
#define MOST_DEPTH 3
#define MOST_WORDS 4
#define FEW_FUNCTIONS_BYTES (16 << 10)

/* What becomes of an address. It fits a value of a map. */
struct fate {
    uint32_t measured_at;   /* the first instruction that compares or subtracts it, plus one */
    uint16_t measured_in;   /* the registers that hold it there */
    bool is_subtracted : 1; /* there */
    /* A pointer may be a function's on one way and data's on another, so a read proves little
     * unless it is certain, or looks like a copy or a sum. */
    bool may_be_read : 1, is_read : 1;
    bool is_passed : 1;   /* to code that we can't follow */
    bool is_remapped : 1; /* so a copy is meant to take the original's place, patches and all */
};

/* Where the address is, at one instruction. */
struct holders {
    uint32_t at, registers;
    uint64_t words[MOST_WORDS];
    bool is_certain; /* no branch lies between its source and here */
};

/* Seen apart, these two make a loop over bytes. */
struct signs {
    bool is_stepped, has_bytes_read;
};

struct use {
    uint64_t address;
    uint64_t pair; /* the same for addresses that one scope measures against each other, or 0 */
    struct fate fate;
};

typedef VECTOR(struct range) range_list;

struct finder {
    struct code_map *map;
    struct map callees; /* their fates, by address and registers */
    VECTOR(struct use) uses;
};

static const struct {
    const char *name;
    uint8_t reads, remaps; /* arguments, as bits */
} imports[] = {
    {"memcpy", 2, 0},       {"memmove", 2, 0},       {"mempcpy", 2, 0},
    {"__memcpy_chk", 2, 0}, {"__memmove_chk", 2, 0}, {"bcopy", 1, 0},
    {"memcmp", 3, 0},       {"bcmp", 3, 0},          {"memchr", 1, 0},
    {"memmem", 5, 0},       {"write", 2, 0},         {"pwrite", 2, 0},
    {"pwrite64", 2, 0},     {"fwrite", 1, 0},        {"crc32", 2, 0},
    {"adler32", 2, 0},      {"SHA256", 1, 0},        {"SHA256_Update", 2, 0},
    {"HMAC_Update", 2, 0},  {"EVP_Digest", 1, 0},    {"EVP_DigestUpdate", 2, 0},
    {"mmap", 0, 1},         {"mmap64", 0, 1},        {"mremap", 0, 17},
    {"madvise", 0, 1},      {"mlock", 0, 1},
};

static unsigned arguments_in(uint32_t registers)
{
    unsigned arguments = 0;
    for (unsigned i = 0; i < ARGUMENT_REGISTERS; i++)
        arguments |= !!(registers & argument_register(i)) << i;
    return arguments;
}

/* The slot that a call or jump goes through, by itself or by a thunk; or NULL. */
static const struct slot *slot_called(const struct code_map *map, uint64_t address)
{
    struct insn insn;
    for (unsigned hops = 0; hops < 3; hops++) {
        struct cursor bytes = image_at(map->image, address);
        if (!bytes.at || !insn_decode(bytes.at, cursor_left(&bytes), address, &insn))
            return NULL;
        if (insn.kind == INSN_JUMP_INDIRECT || (!hops && insn.kind == INSN_CALL_INDIRECT))
            return insn.relative_at ? landmarks_slot_at(&map->landmarks, insn.target) : NULL;
        if (hops ? insn.kind != INSN_LANDING : !insn_has_target(insn.kind))
            return NULL;
        address = hops ? address + insn.length : insn.target;
    }
    return NULL;
}

/* The same for a call through a register, which was loaded on the way there. */
static const struct slot *slot_loaded_for(const struct code_map *map, uint32_t call)
{
    uint32_t called = idiom_data_flow(insn_at(map, call), 0).called, at = call;
    for (unsigned i = 0;
         called && i < CALLEE_MOST_INSTRUCTIONS && (at = predecessor(map, at)) != NO_INDEX; i++) {
        struct data_flow flow = idiom_data_flow(insn_at(map, at), map->base + at);
        if (flow.replaced & called)
            return landmarks_slot_at(&map->landmarks, flow.loaded);
    }
    return NULL;
}

static void merge(struct fate *fate, struct fate more)
{
    if (!fate->measured_at || (more.is_subtracted && !fate->is_subtracted)) {
        fate->measured_at = more.measured_at;
        fate->measured_in = more.measured_in;
        fate->is_subtracted = more.is_subtracted;
    }
    fate->may_be_read |= more.may_be_read;
    fate->is_read |= more.is_read;
    fate->is_passed |= more.is_passed;
    fate->is_remapped |= more.is_remapped;
}

static struct fate walk(struct finder *finder, struct holders first, unsigned depth);

static struct fate fate_in_callee(struct finder *finder, uint32_t at, uint32_t registers,
                                  unsigned depth)
{
    const struct code_map *map = finder->map;
    unsigned arguments = arguments_in(registers);
    if (!arguments)
        return (struct fate){0};
    const struct slot *slot = slot_called(map, map->base + at);
    slot = slot ? slot : slot_loaded_for(map, at);
    const char *name = image_string(map->image, slot ? slot->name : 0);
    for (size_t i = 0; slot && slot->name && i < COUNT_OF(imports); i++)
        if (strcmp(name, imports[i].name) == 0)
            return (struct fate){.is_read = arguments & imports[i].reads,
                                 .is_remapped = arguments & imports[i].remaps};
    if (slot && slot->is_chosen)
        return (struct fate){.is_read = arguments & 2, .is_passed = true};
    uint64_t to = slot                                ? slot->value - map->base
                  : insn_has_target(kind_at(map, at)) ? target_at(map, at)
                                                      : NO_INDEX;
    if (to >= map->size || !has(map, to, LIVE) || depth == MOST_DEPTH)
        return (struct fate){.is_passed = true};

    struct fate fate;
    uint64_t key = (to << ARGUMENT_REGISTERS | arguments) * MOST_DEPTH + depth;
    const uint64_t *known = map_find(&finder->callees, key);
    _Static_assert(sizeof fate == sizeof *known, "it is kept there");
    if (known)
        return memcpy(&fate, known, sizeof fate), fate;
    fate = walk(finder, (struct holders){.at = to, .registers = registers & scratch_registers()},
                depth + 1);
    memcpy(map_insert(&finder->callees, key), &fate, sizeof fate);
    return fate;
}

static uint64_t *word_among(struct holders *holders, uint64_t word)
{
    for (size_t i = 0; i < MOST_WORDS; i++)
        if (holders->words[i] == word)
            return &holders->words[i];
    return NULL;
}

static bool is_held(const struct holders *holders)
{
    bool is_anywhere = holders->registers;
    for (size_t i = 0; i < MOST_WORDS; i++)
        is_anywhere |= holders->words[i] != 0;
    return is_anywhere;
}

/* `is_source`: the instruction has the address by itself. */
static void pass(const struct data_flow *flow, bool is_source, struct holders *holders,
                 struct signs *signs, struct fate *fate)
{
    bool is_loaded = is_source || (flow->loaded && word_among(holders, flow->loaded));
    bool flows = is_loaded || flow->sources & holders->registers;
    bool is_read = flow->reads_through & holders->registers;
    signs->is_stepped |= (flow->stepped & holders->registers) != 0;
    signs->has_bytes_read |= is_read && flow->reads_bytes;
    fate->may_be_read |= is_read;
    /* Checks of a function's type read what lies before it. */
    fate->is_read |= (is_read && (int64_t)flow->displacement >= 0 &&
                      (holders->is_certain || flow->reads_many)) ||
                     (signs->is_stepped && signs->has_bytes_read);
    if (flow->compared && (is_loaded || flow->compared & holders->registers))
        merge(fate, (struct fate){.measured_at = holders->at + 1,
                                  .measured_in = flow->compared & holders->registers,
                                  .is_subtracted = flow->subtracts});
    /* A pointer to a C++ method is read through only if it is odd. */
    if (flow->tag_tested & holders->registers) {
        *holders = (struct holders){.at = holders->at};
        return;
    }
    holders->registers = (holders->registers & ~flow->replaced) | (flows ? flow->results : 0);
    uint64_t *word = flow->stored ? word_among(holders, flow->stored) : NULL;
    word = word || !flow->stored ? word : word_among(holders, 0);
    if (word)
        *word = flows ? flow->stored : 0;
}

static struct fate walk(struct finder *finder, struct holders first, unsigned depth)
{
    const struct code_map *map = finder->map;
    const struct scope *scope = scope_at(map, first.at);
    struct holders ways[WALK_MOST_INSTRUCTIONS + 1];
    size_t count = 0, most = depth ? CALLEE_MOST_INSTRUCTIONS : WALK_MOST_INSTRUCTIONS;
    struct fate fate = {0};
    struct signs signs = {0};
    ways[count++] = first;
    for (size_t next = 0; scope && next < count && count < most; next++) {
        struct holders holders = ways[next];
        uint32_t at = holders.at, after = at + length_at(map, at);
        enum insn_kind kind = kind_at(map, at);
        uint32_t target =
            insn_has_target(kind) && kind != INSN_CALL ? target_at(map, at) : NO_INDEX;
        bool leaves = kind == INSN_JUMP && (target < scope->start || target >= scope->end);
        if (insn_is_call(kind) || kind == INSN_JUMP_INDIRECT || leaves) {
            merge(&fate, fate_in_callee(finder, at, holders.registers, depth));
            holders.registers &= ~scratch_registers();
            /* What others jump to may follow a call that never returns. */
            if (!insn_is_call(kind) || has(map, after, TARGET | IN_TABLE))
                continue;
        } else if (!insn_has_target(kind)) {
            struct data_flow flow = idiom_data_flow(insn_at(map, at), map->base + at);
            pass(&flow, !depth && !next, &holders, &signs, &fate);
        }
        holders.is_certain &= kind != INSN_BRANCH;
        uint32_t places[] = {insn_falls_through(kind) ? after : NO_INDEX, target};
        for (size_t i = 0; i < COUNT_OF(places) && is_held(&holders); i++) {
            size_t seen = 0;
            holders.at = places[i];
            if (holders.at < scope->start || holders.at >= scope->end ||
                !has(map, holders.at, LIVE))
                continue;
            while (has(map, holders.at, TARGET) && seen < count && ways[seen].at != holders.at)
                seen++;
            if (!has(map, holders.at, TARGET) || seen == count)
                ways[count++] = holders;
        }
    }
    return fate;
}

static bool ends_code(const struct code_map *map, uint64_t address)
{
    vector_each (code, &map->landmarks.code)
        if (address == code->end || address == code->start)
            return true;
    return address == map->image->span.start;
}

/* Most constants that point into the code do so by chance. */
static bool names_code(const struct code_map *map, const struct reference *reference)
{
    uint64_t at = reference->to - map->base;
    const struct scope *scope = at < map->size ? scope_at(map, at) : NULL;
    return ends_code(map, reference->to) ||
           (scope && (!reference->is_constant || has(map, at, ENTRY) || scope->start == at));
}

static void follow(struct finder *finder, const struct reference *reference)
{
    const struct code_map *map = finder->map;
    uint32_t from = reference->from;
    if (!names_code(map, reference) || !has(map, from, LIVE) || kind_at(map, from) != INSN_PLAIN)
        return;
    struct use use = {.address = reference->to};
    if (reference->accesses ||
        (reference->is_constant &&
         idiom_data_flow(insn_at(map, from), map->base + from).displacement == reference->to))
        use.fate.is_read = true;
    else
        use.fate = walk(finder, (struct holders){.at = from, .is_certain = true}, 0);
    if (use.fate.measured_at)
        use.pair = (uint64_t)(scope_at(map, from) - map->scopes.items) << 32 | use.fate.measured_at;
    if (use.pair || use.fate.is_read)
        vector_push(&finder->uses, use);
}

static void freeze(struct code_map *map, uint64_t start, uint64_t end)
{
    for (uint64_t at = MAX(start, map->base) - map->base; at + map->base < end && at < map->size;
         at++)
        map->flags[at] = (map->flags[at] | FROZEN | FOREIGN) & ~FREE;
}

static void freeze_function(struct code_map *map, uint64_t address)
{
    uint32_t at = address - map->base;
    const struct scope *scope = map_contains(map, address) ? scope_at(map, at) : NULL;
    if (!scope || !has(map, at, COVERED) || has(map, at, FOREIGN))
        return;
    uint32_t start = scope->start, end = scope->end;
    if (scope->is_gap) {
        for (start = at; start > scope->start && !has(map, start, ENTRY);)
            start--;
        end = next_with(map, at + 1, end, ENTRY);
    }
    freeze(map, map->base + start, map->base + end);
}

/* The uses from `first` to `last` are measured against each other. To take the size of a few
 * functions, a program must mean to handle their bytes. That of all its code it may only print. */
static void add_range(const struct code_map *map, const struct use *first, const struct use *last,
                      range_list *ranges)
{
    const struct use *lowest = first;
    uint64_t end = 0;
    struct fate fate = {0};
    bool has_both_sides = false;
    for (const struct use *use = first; use <= last; use++) {
        lowest = use->address < lowest->address ? use : lowest;
        end = MAX(end, use->address);
        merge(&fate, use->fate);
        has_both_sides |= use->fate.measured_in != first->fate.measured_in;
    }
    /* An interpreter may subtract its own labels. */
    const struct scope *scope = &map->scopes.items[first->pair >> 32];
    bool is_own = lowest->address >= map->base + scope->start && end <= map->base + scope->end;
    bool is_small = end - lowest->address <= MIN(FEW_FUNCTIONS_BYTES, map->size / 2);
    if (has_both_sides && !is_own && !fate.is_remapped &&
        (fate.is_read || fate.may_be_read ||
         (fate.is_subtracted && (is_small || lowest->fate.is_passed))))
        vector_push(ranges, (struct range){lowest->address, end});
}

void find_read_code(struct code_map *map)
{
    struct finder finder = {.map = map};
    auto_vector range_list ranges = {0};
    vector_each (reference, &map->references)
        follow(&finder, reference);
    vector_each (reference, &map->loads)
        follow(&finder, reference);
    vector_sort_by(&finder.uses, pair);
    const struct use *first = finder.uses.items;
    vector_each (use, &finder.uses) {
        if (use->fate.is_read && !use->fate.is_remapped)
            freeze_function(map, use->address);
        first = first->pair == use->pair ? first : use;
        if (use->pair && (use == vector_last(&finder.uses) || use[1].pair != use->pair))
            add_range(map, first, use, &ranges);
    }
    uint64_t done = 0;
    vector_sort_by(&ranges, start);
    vector_each (range, &ranges) {
        freeze(map, MAX(done, range->start), range->end);
        done = MAX(done, range->end);
    }
    map_free(&finder.callees);
    vector_free(&finder.uses);
}
