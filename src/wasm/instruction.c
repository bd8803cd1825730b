#include "wasm/instruction.h"

/* What follows an opcode. */
enum form {
    UNKNOWN,
    PLAIN,
    INDEX,
    TWO_INDICES,
    TYPE,
    TYPE_AND_TABLE,
    DATA,
    DATA_AND_INDEX, /* in either order */
    FUNCTION,
    GLOBAL,
    LOCAL,
    LABEL,
    LABELS,
    BLOCK,
    CATCHES,
    VALUE_TYPES,
    HEAP_TYPE,
    CAST_BRANCH,
    MEMORY,
    MEMORY_LANE,
    INTEGER_32,
    INTEGER_64,
    BYTES_1,
    BYTES_4,
    BYTES_8,
    BYTES_16,
    PREFIX,
};

/* In an access's alignment: the index of a memory follows. */
#define NAMES_MEMORY 0x40
/* A clause of a try_table with this bit catches everything, and so names no tag. */
#define CATCHES_ALL 2
#define LAST_CATCH_KIND 3

// clang-format off
static const uint8_t base_forms[256] = {
    [0x00 ... 0x01] = PLAIN,       /* unreachable, nop */
    [0x02 ... 0x04] = BLOCK,       /* block, loop, if */
    [0x05] = PLAIN,                /* else */
    [0x06] = BLOCK,                /* try */
    [0x07 ... 0x08] = INDEX,       /* catch, throw */
    [0x09] = LABEL,                /* rethrow */
    [0x0a ... 0x0b] = PLAIN,       /* throw_ref, end */
    [0x0c ... 0x0d] = LABEL,       /* br, br_if */
    [0x0e] = LABELS,               /* br_table */
    [0x0f] = PLAIN,                /* return */
    [0x10] = FUNCTION,             /* call */
    [0x11] = TYPE_AND_TABLE,       /* call_indirect */
    [0x12] = FUNCTION,             /* return_call */
    [0x13] = TYPE_AND_TABLE,       /* return_call_indirect */
    [0x14 ... 0x15] = TYPE,        /* call_ref, return_call_ref */
    [0x18] = LABEL,                /* delegate */
    [0x19 ... 0x1b] = PLAIN,       /* catch_all, drop, select */
    [0x1c] = VALUE_TYPES,          /* typed select */
    [0x1f] = CATCHES,              /* try_table */
    [0x20 ... 0x22] = LOCAL,
    [0x23 ... 0x24] = GLOBAL,
    [0x25 ... 0x26] = INDEX,       /* table.get, table.set */
    [0x28 ... 0x3e] = MEMORY,
    [0x3f ... 0x40] = INDEX,       /* memory.size, memory.grow */
    [0x41] = INTEGER_32,
    [0x42] = INTEGER_64,
    [0x43] = BYTES_4,
    [0x44] = BYTES_8,
    [0x45 ... 0xc4] = PLAIN,       /* arithmetic */
    [0xd0] = HEAP_TYPE,            /* ref.null */
    [0xd1] = PLAIN,                /* ref.is_null */
    [0xd2] = FUNCTION,             /* ref.func */
    [0xd3 ... 0xd4] = PLAIN,       /* ref.eq, ref.as_non_null */
    [0xd5 ... 0xd6] = LABEL,       /* br_on_null, br_on_non_null */
    [PREFIX_GC ... PREFIX_ATOMIC] = PREFIX,
};

static const uint8_t gc_forms[] = {
    [0 ... 1] = INDEX,             /* struct.new */
    [2 ... 5] = TWO_INDICES,       /* struct.get, struct.set */
    [6 ... 7] = INDEX,             /* array.new */
    [8] = TWO_INDICES,             /* array.new_fixed */
    [9] = DATA_AND_INDEX,          /* array.new_data */
    [10] = TWO_INDICES,            /* array.new_elem */
    [11 ... 14] = INDEX,           /* array.get, array.set */
    [15] = PLAIN,                  /* array.len */
    [16] = INDEX,                  /* array.fill */
    [17] = TWO_INDICES,            /* array.copy */
    [18] = DATA_AND_INDEX,         /* array.init_data */
    [19] = TWO_INDICES,            /* array.init_elem */
    [20 ... 23] = HEAP_TYPE,       /* ref.test, ref.cast */
    [24 ... 25] = CAST_BRANCH,
    [26 ... 30] = PLAIN,           /* conversions, i31 */
};

static const uint8_t misc_forms[] = {
    [0 ... 7] = PLAIN,             /* saturating truncation */
    [8] = DATA_AND_INDEX,          /* memory.init */
    [9] = DATA,                    /* data.drop */
    [10] = TWO_INDICES,            /* memory.copy */
    [11] = INDEX,                  /* memory.fill */
    [12] = TWO_INDICES,            /* table.init */
    [13] = INDEX,                  /* elem.drop */
    [14] = TWO_INDICES,            /* table.copy */
    [15 ... 17] = INDEX,           /* table.grow, table.size, table.fill */
    [19 ... 22] = PLAIN,           /* wide arithmetic */
};

static const uint8_t simd_forms[] = {
    [0x00 ... 0x0b] = MEMORY,
    [0x0c ... 0x0d] = BYTES_16,    /* v128.const, shuffle */
    [0x0e ... 0x14] = PLAIN,
    [0x15 ... 0x22] = BYTES_1,     /* extract_lane, replace_lane */
    [0x23 ... 0x53] = PLAIN,
    [0x54 ... 0x5b] = MEMORY_LANE,
    [0x5c ... 0x5d] = MEMORY,
    /* Arithmetic, around the numbers that were never assigned. */
    [0x5e ... 0x99] = PLAIN, [0x9b ... 0xa1] = PLAIN, [0xa3 ... 0xa4] = PLAIN,
    [0xa7 ... 0xae] = PLAIN, [0xb1] = PLAIN,          [0xb5 ... 0xba] = PLAIN,
    [0xbc ... 0xc1] = PLAIN, [0xc3 ... 0xc4] = PLAIN, [0xc7 ... 0xce] = PLAIN,
    [0xd1] = PLAIN,          [0xd5 ... 0xe1] = PLAIN, [0xe3 ... 0xed] = PLAIN,
    [0xef ... 0xff] = PLAIN,
    [0x100 ... 0x113] = PLAIN,     /* relaxed */
};

static const uint8_t atomic_forms[] = {
    [0x00 ... 0x02] = MEMORY,      /* notify, wait */
    [0x03] = BYTES_1,              /* fence */
    [0x10 ... 0x4e] = MEMORY,
};
// clang-format on

static enum form read_prefixed_form(struct wasm_reader *reader, const uint8_t *start)
{
    static const struct wasm_span tables[] = {
        {gc_forms, sizeof gc_forms},
        {misc_forms, sizeof misc_forms},
        {simd_forms, sizeof simd_forms},
        {atomic_forms, sizeof atomic_forms},
    };
    struct wasm_span forms = tables[*start - PREFIX_GC];
    uint32_t number = wasm_read_u32(reader);
    if (number < forms.size && forms.bytes[number] != UNKNOWN)
        return forms.bytes[number];
    wasm_fail(reader, start, "unknown opcode 0x%02x 0x%02x", *start, number);
    return PLAIN;
}

static void skip_access(struct wasm_reader *reader)
{
    if (wasm_read_index(reader, 2 * NAMES_MEMORY, "alignment") & NAMES_MEMORY)
        wasm_read_u32(reader);
    wasm_read_integer(reader, 64, false);
}

static void read_catches(struct wasm_reader *reader, size_t labels, wasm_label_list *found)
{
    found->count = 0;
    for (uint32_t left = wasm_read_count(reader); left; left--) {
        if (!(wasm_read_index(reader, LAST_CATCH_KIND + 1, "kind of catch") & CATCHES_ALL))
            wasm_read_u32(reader);
        vector_push(found, wasm_read_index(reader, labels, "label"));
    }
}

struct wasm_instruction wasm_read_instruction(struct wasm_reader *reader,
                                              const struct wasm_scope *scope,
                                              wasm_label_list *catch_labels)
{
    const uint8_t *start = reader->in.at;
    struct wasm_instruction instruction = {.opcode = wasm_read_byte(reader)};
    enum form form = base_forms[instruction.opcode];
    switch (form == PREFIX ? read_prefixed_form(reader, start) : form) {
    case UNKNOWN:
    case PREFIX:
        wasm_fail(reader, start, "unknown opcode 0x%02x", instruction.opcode);
        break;
    case PLAIN:
        break;
    case TWO_INDICES:
        wasm_read_u32(reader);
        __attribute__((fallthrough));
    case INDEX:
        wasm_read_u32(reader);
        break;
    case TYPE:
    case TYPE_AND_TABLE:
        wasm_skip_type_index(reader);
        if (form == TYPE_AND_TABLE)
            wasm_read_u32(reader);
        break;
    case DATA_AND_INDEX:
        wasm_read_u32(reader);
        __attribute__((fallthrough));
    case DATA:
        wasm_read_u32(reader);
        if (!scope->has_data_count)
            wasm_fail(reader, start, "a data segment is named, but they were not counted");
        break;
    case FUNCTION:
        instruction.function = wasm_read_index(reader, scope->functions, "function");
        break;
    case GLOBAL:
        wasm_read_index(reader, scope->globals, "global");
        break;
    case LOCAL:
        wasm_read_index(reader, scope->locals, "local");
        break;
    case LABELS:
        for (uint32_t left = wasm_read_count(reader); left; left--)
            wasm_read_index(reader, scope->labels, "label");
        __attribute__((fallthrough));
    case LABEL:
        /* A delegate ends its block, and counts from outside it. */
        wasm_read_index(reader, scope->labels - (instruction.opcode == OP_DELEGATE), "label");
        instruction.may_branch = true;
        break;
    case BLOCK:
        wasm_skip_block_type(reader);
        break;
    case CATCHES:
        wasm_skip_block_type(reader);
        read_catches(reader, scope->labels, catch_labels);
        break;
    case VALUE_TYPES:
        for (uint32_t left = wasm_read_count(reader); left; left--)
            wasm_skip_value_type(reader);
        break;
    case CAST_BRANCH:
        instruction.may_branch = true;
        wasm_read_byte(reader);
        wasm_read_index(reader, scope->labels, "label");
        wasm_skip_heap_type(reader);
        __attribute__((fallthrough));
    case HEAP_TYPE:
        wasm_skip_heap_type(reader);
        break;
    case MEMORY:
        skip_access(reader);
        break;
    case MEMORY_LANE:
        skip_access(reader);
        __attribute__((fallthrough));
    case BYTES_1:
        wasm_read_byte(reader);
        break;
    case INTEGER_32:
    case INTEGER_64:
        wasm_read_integer(reader, form == INTEGER_32 ? 32 : 64, true);
        break;
    case BYTES_4:
    case BYTES_8:
        wasm_read_bytes(reader, form == BYTES_4 ? 4 : 8);
        break;
    case BYTES_16:
        wasm_read_bytes(reader, 16);
        break;
    }
    return instruction;
}

void wasm_skip_common_instructions(struct wasm_reader *reader, const struct wasm_scope *scope)
{
    const size_t longest = 3, short_locals = MIN(scope->locals, 0x80);
    const uint8_t *at = reader->in.at;
    while ((size_t)(reader->in.end - at) >= longest && *at >= OP_DROP) {
        enum form form = base_forms[*at];
        if ((form == LOCAL && at[1] < short_locals) || (form == INTEGER_32 && at[1] < 0x80))
            at += 2;
        else if (form == PLAIN)
            at += 1;
        else if (form == MEMORY && at[1] < NAMES_MEMORY && at[2] < 0x80)
            at += 3;
        else
            break;
    }
    reader->in.at = at;
}

void wasm_emit_signed(buffer *code, int64_t value)
{
    for (; value < -0x40 || value >= 0x40; value >>= 7)
        vector_push(code, value | 0x80);
    vector_push(code, value & 0x7f);
}

void wasm_emit(buffer *code, const int64_t *words, size_t count)
{
    for (const int64_t *word = words; word < words + count;) {
        enum form form = base_forms[*word];
        vector_push(code, *word++);
        if (form == MEMORY)
            vector_push(code, 0); /* no promise of alignment */
        if (form == INTEGER_32 || form == INTEGER_64)
            wasm_emit_signed(code, *word++);
        else if (form != PLAIN)
            buffer_varint(code, *word++);
    }
}

void wasm_emit_name(buffer *out, const char *name)
{
    buffer_sized(out, name, strlen(name));
}
