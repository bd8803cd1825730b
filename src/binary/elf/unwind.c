/* Reads .eh_frame and the call-site tables that it points to. libdw's reader builds every rule of a
 * frame, under one lock, and leaves call-site tables out; only three rules are needed here. */
#include <dwarf.h>

#include "binary/elf/tables.h"
#include "binary/frame_rules.h"

/* DWARF's numbers for registers, and the size of a frame that holds a return address. */
#define FRAME_POINTER 6
#define STACK_POINTER 7
#define RETURN_ADDRESS 16
#define EMPTY_FRAME 8
/* Compilers nest DW_CFA_remember_state one deep. */
#define MOST_REMEMBERED 16
#define LENGTH_SIZE 4
/* From this version on, a common entry gives the sizes of an address and of a segment selector. */
#define VERSION_WITH_SIZES 4
/* Each question runs an entry's program from its start. This is enough for hundreds of epilogues.
 */
#define MOST_STEPS 4096
/* A common entry takes some 30 bytes, and is read again for each entry that shares it. */
#define COMMON_ENTRY_MOST_BYTES 512

/* The one form in which linkers write the index. */
#define INDEX_ENCODING (DW_EH_PE_datarel | DW_EH_PE_sdata4)

struct index_pair {
    int32_t start, record; /* from the index's base */
};

/* A cursor that knows the address it stands at, for relative pointers. */
struct reader {
    struct cursor bytes;
    uint64_t end_address;
};

struct common_entry {
    uint64_t code_alignment;
    int64_t data_alignment;
    uint8_t address_encoding, table_encoding;
    bool has_data, is_signal_frame;
    struct cursor program;
};

struct frame_entry {
    struct common_entry common;
    uint64_t start, size, call_sites;
    struct cursor program;
};

struct row {
    struct frame_rule rule;
    bool is_computed; /* the caller's stack pointer, by an expression */
};

struct machine {
    struct row row, first, remembered[MOST_REMEMBERED];
    size_t depth;
    uint64_t address;
};

static struct reader reader_at(const struct image *image, uint64_t address)
{
    struct cursor bytes = image_at(image, address);
    return (struct reader){bytes, address + cursor_left(&bytes)};
}

static uint64_t address_of(const struct reader *reader)
{
    return reader->end_address - cursor_left(&reader->bytes);
}

static uint64_t read_number(struct cursor *bytes, uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_uleb128:
        return cursor_varint(bytes);
    case DW_EH_PE_sleb128:
        return cursor_signed_varint(bytes);
    case DW_EH_PE_udata2:
        return cursor_unsigned(bytes, 2);
    case DW_EH_PE_sdata2:
        return cursor_signed(bytes, 2);
    case DW_EH_PE_udata4:
        return cursor_unsigned(bytes, 4);
    case DW_EH_PE_sdata4:
        return cursor_signed(bytes, 4);
    default:
        return cursor_unsigned(bytes, 8);
    }
}

static uint64_t read_pointer(struct reader *reader, uint8_t encoding)
{
    if (encoding == DW_EH_PE_omit)
        return 0;
    uint64_t place = address_of(reader);
    uint64_t value = read_number(&reader->bytes, encoding);
    return value && (encoding & 0x70) == DW_EH_PE_pcrel ? place + value : value;
}

/* The body of the record at `address`. */
static struct reader record_at(const struct image *image, uint64_t address)
{
    struct cursor rest = image_at(image, address);
    uint64_t length = cursor_unsigned(&rest, LENGTH_SIZE);
    return (struct reader){cursor_slice(&rest, length), address + LENGTH_SIZE + length};
}

static bool read_common_entry(struct reader record, struct common_entry *common)
{
    struct cursor *bytes = &record.bytes;
    *common = (struct common_entry){.table_encoding = DW_EH_PE_omit};
    if (cursor_left(bytes) > COMMON_ENTRY_MOST_BYTES)
        return false;
    uint64_t id = cursor_unsigned(bytes, 4);
    uint64_t version = cursor_unsigned(bytes, 1);
    const char *letters = cursor_string(bytes);
    if (version >= VERSION_WITH_SIZES)
        cursor_bytes(bytes, 2);
    common->code_alignment = cursor_varint(bytes);
    common->data_alignment = cursor_signed_varint(bytes);
    if (version == 1)
        cursor_unsigned(bytes, 1);
    else
        cursor_varint(bytes);
    common->has_data = *letters == 'z';
    struct cursor data = cursor_slice(bytes, common->has_data ? cursor_varint(bytes) : 0);
    for (; *letters && !data.failed; letters++) {
        if (*letters == 'R')
            common->address_encoding = cursor_unsigned(&data, 1);
        else if (*letters == 'L')
            common->table_encoding = cursor_unsigned(&data, 1);
        else if (*letters == 'P')
            read_number(&data, cursor_unsigned(&data, 1));
        else if (*letters == 'S')
            common->is_signal_frame = true;
    }
    common->program = *bytes;
    return id == 0 && !bytes->failed && !data.failed;
}

static bool read_frame_entry(const struct image *image, uint64_t address, struct frame_entry *entry)
{
    struct reader record = record_at(image, address);
    uint64_t back = cursor_unsigned(&record.bytes, 4);
    if (!back || !read_common_entry(record_at(image, address + LENGTH_SIZE - back), &entry->common))
        return false;
    entry->start = read_pointer(&record, entry->common.address_encoding);
    entry->size = read_number(&record.bytes, entry->common.address_encoding);
    uint64_t data_size = entry->common.has_data ? cursor_varint(&record.bytes) : 0;
    struct reader data = record;
    entry->call_sites = data_size ? read_pointer(&data, entry->common.table_encoding) : 0;
    cursor_bytes(&record.bytes, data_size);
    entry->program = record.bytes;
    return !record.bytes.failed;
}

static enum frame_base base_of(uint64_t number)
{
    return number == STACK_POINTER   ? BASE_STACK_POINTER
           : number == FRAME_POINTER ? BASE_FRAME_POINTER
                                     : BASE_NONE;
}

/* Compilers write a register and an offset, perhaps to read from. Import thunks go on with a
 * correction that holds only while the loader binds them. */
static struct frame_place read_expression(struct cursor *program, bool *is_read)
{
    struct cursor code = cursor_slice(program, cursor_varint(program));
    struct frame_place place = {base_of(cursor_unsigned(&code, 1) - DW_OP_breg0), 0};
    place.offset = (int32_t)cursor_signed_varint(&code);
    *is_read = cursor_unsigned(&code, 1) == DW_OP_deref;
    return place;
}

static void set_place(struct machine *machine, uint64_t number, struct frame_place place)
{
    if (number == FRAME_POINTER)
        machine->row.rule.frame_pointer = place;
    else if (number == RETURN_ADDRESS)
        machine->row.rule.return_address = place;
}

static void set_saved(struct machine *machine, uint64_t number, uint64_t offset)
{
    set_place(machine, number, (struct frame_place){BASE_CALLER, (int32_t)offset});
}

static void restore(struct machine *machine, uint64_t number)
{
    const struct frame_rule *first = &machine->first.rule;
    set_place(machine, number,
              number == FRAME_POINTER ? first->frame_pointer : first->return_address);
}

/* An instruction whose first operand is the register that it is about. */
static void execute_for_register(struct machine *machine, uint8_t opcode, uint64_t factor,
                                 struct cursor *program)
{
    uint64_t number = cursor_varint(program);
    bool is_read;
    switch (opcode) {
    case DW_CFA_restore_extended:
        return restore(machine, number);
    case DW_CFA_offset_extended:
        return set_saved(machine, number, cursor_varint(program) * factor);
    case DW_CFA_offset_extended_sf:
        return set_saved(machine, number, cursor_signed_varint(program) * factor);
    case DW_CFA_GNU_negative_offset_extended:
        return set_saved(machine, number, -cursor_varint(program) * factor);
    case DW_CFA_expression:
        return set_place(machine, number, read_expression(program, &is_read));
    case DW_CFA_val_expression:
        cursor_bytes(program, cursor_varint(program));
        break;
    case DW_CFA_register:
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        cursor_varint(program);
        break;
    case DW_CFA_undefined:
    case DW_CFA_same_value:
        break;
    default: /* the rest would be read out of step */
        return cursor_fail(program);
    }
    set_place(machine, number, (struct frame_place){0});
}

static void set_callers_base(struct row *row, uint64_t number)
{
    row->rule.caller.base = base_of(number);
    row->is_computed = row->rule.is_caller_saved = false;
}

static void execute(struct machine *machine, const struct common_entry *common,
                    struct cursor *program)
{
    uint8_t opcode = cursor_unsigned(program, 1);
    uint64_t factor = common->data_alignment;
    struct row *row = &machine->row;
    switch (opcode & 0xc0 ? opcode & 0xc0 : opcode) {
    case DW_CFA_advance_loc:
        machine->address += (opcode & 0x3f) * common->code_alignment;
        break;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        machine->address +=
            cursor_unsigned(program, 1U << (opcode - DW_CFA_advance_loc1)) * common->code_alignment;
        break;
    case DW_CFA_offset:
        set_saved(machine, opcode & 0x3f, cursor_varint(program) * factor);
        break;
    case DW_CFA_restore:
        restore(machine, opcode & 0x3f);
        break;
    case DW_CFA_def_cfa:
        set_callers_base(row, cursor_varint(program));
        row->rule.caller.offset = (int32_t)cursor_varint(program);
        break;
    case DW_CFA_def_cfa_sf:
        set_callers_base(row, cursor_varint(program));
        row->rule.caller.offset = (int32_t)(cursor_signed_varint(program) * factor);
        break;
    case DW_CFA_def_cfa_register:
        set_callers_base(row, cursor_varint(program));
        break;
    case DW_CFA_def_cfa_offset:
        row->rule.caller.offset = (int32_t)cursor_varint(program);
        break;
    case DW_CFA_def_cfa_offset_sf:
        row->rule.caller.offset = (int32_t)(cursor_signed_varint(program) * factor);
        break;
    case DW_CFA_def_cfa_expression:
        row->rule.caller = read_expression(program, &row->rule.is_caller_saved);
        row->is_computed = true;
        break;
    case DW_CFA_remember_state:
        machine->remembered[machine->depth++ % MOST_REMEMBERED] = *row;
        break;
    case DW_CFA_restore_state:
        *row = machine->remembered[--machine->depth % MOST_REMEMBERED];
        break;
    case DW_CFA_GNU_args_size:
        cursor_varint(program);
        break;
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state:
        break;
    default:
        execute_for_register(machine, opcode, factor, program);
    }
}

/* False if it takes too long. */
static bool find_row(const struct frame_entry *entry, uint64_t address, struct row *row)
{
    struct machine machine = {.address = entry->start};
    struct cursor programs[] = {entry->common.program, entry->program};
    for (size_t i = 0, steps = 0; i < COUNT_OF(programs); i++) {
        machine.first = machine.row;
        while (cursor_left(&programs[i]) && machine.address <= address) {
            if (++steps > MOST_STEPS)
                return false;
            execute(&machine, &entry->common, &programs[i]);
        }
    }
    *row = machine.row;
    row->rule.is_signal_frame = entry->common.is_signal_frame;
    return true;
}

static bool is_mid_frame(const struct frame_entry *entry, uint64_t address)
{
    struct row row;
    return find_row(entry, address, &row) &&
           (row.rule.is_signal_frame || row.is_computed ||
            row.rule.caller.base != BASE_STACK_POINTER || row.rule.caller.offset != EMPTY_FRAME);
}

bool unwind_is_mid_frame(const struct image *image, const struct unwind_entry *entry,
                         uint64_t address)
{
    struct frame_entry frame;
    return read_frame_entry(image, entry->record, &frame) && is_mid_frame(&frame, address);
}

static void read_landing_pads(const struct image *image, const struct frame_entry *entry,
                              struct landmarks *landmarks)
{
    struct reader header = reader_at(image, entry->call_sites);
    uint8_t base_encoding = cursor_unsigned(&header.bytes, 1);
    uint64_t base =
        base_encoding == DW_EH_PE_omit ? entry->start : read_pointer(&header, base_encoding);
    if (cursor_unsigned(&header.bytes, 1) != DW_EH_PE_omit)
        cursor_varint(&header.bytes);
    uint8_t encoding = cursor_unsigned(&header.bytes, 1);
    struct cursor sites = cursor_slice(&header.bytes, cursor_varint(&header.bytes));
    /* With split functions several entries share the end of a table, so stop past our own code. */
    for (uint64_t rows = 0; cursor_left(&sites) && rows < entry->size; rows++) {
        uint64_t start = read_number(&sites, encoding);
        read_number(&sites, encoding);
        uint64_t pad = read_number(&sites, encoding);
        cursor_varint(&sites);
        if (start >= entry->size || sites.failed || landmarks->landing_pads.count > image->size)
            return;
        if (pad)
            vector_push(&landmarks->landing_pads, base + pad);
    }
}

static struct range find_table(const struct image *image)
{
    Elf64_Shdr section;
    if (elf_section_named(image, ".eh_frame", &section))
        return (struct range){section.sh_addr, section.sh_addr + section.sh_size};
    Elf64_Phdr index;
    if (!elf_program_header(image, PT_GNU_EH_FRAME, &index))
        return (struct range){0, 0};
    struct reader header = reader_at(image, index.p_vaddr);
    uint8_t encoding = cursor_unsigned(&header.bytes, 4) >> 8;
    return (struct range){read_pointer(&header, encoding), UINT64_MAX};
}

/* Takes the next entry that is for code of the image. `record` is its address. */
static bool next_entry(const struct image *image, struct range *table, uint64_t *record,
                       struct frame_entry *entry)
{
    while (table->start < table->end) {
        *record = table->start;
        struct reader body = record_at(image, *record);
        if (body.bytes.failed || (!cursor_left(&body.bytes) && table->end == UINT64_MAX))
            return false;
        table->start = body.end_address;
        if (read_frame_entry(image, *record, entry) && entry->size &&
            range_contains(image->code_span, entry->start) &&
            entry->size <= image->code_span.end - entry->start)
            return true;
    }
    return false;
}

/* A signal frame's entry starts a byte early, for unwinders that subtract one. */
static struct range code_of(const struct frame_entry *entry)
{
    return (struct range){entry->start + (entry->common.is_signal_frame && entry->size > 1),
                          entry->start + entry->size};
}

void unwind_read(const struct image *image, struct landmarks *landmarks)
{
    struct range table = find_table(image);
    struct frame_entry entry;
    for (uint64_t record, start_before = 0; next_entry(image, &table, &record, &entry);) {
        struct range code = code_of(&entry);
        vector_push(&landmarks->unwinds,
                    (struct unwind_entry){code.start, code.end, record, start_before,
                                          is_mid_frame(&entry, entry.start)});
        start_before = code.start;
        if (entry.call_sites)
            read_landing_pads(image, &entry, landmarks);
    }
}

static bool find_index(const struct image *image, struct frame_index *index)
{
    Elf64_Phdr segment;
    if (!elf_program_header(image, PT_GNU_EH_FRAME, &segment))
        return false;
    struct cursor header = image_at(image, segment.p_vaddr);
    uint32_t encodings = cursor_unsigned(&header, 4);
    read_number(&header, encodings >> 8);
    uint32_t count = read_number(&header, encodings >> 16);
    index->base = segment.p_vaddr;
    index->pairs = cursor_slice(&header, count * sizeof(struct index_pair));
    return encodings >> 24 == INDEX_ENCODING && !header.failed;
}

static int by_start(const void *left, const void *right)
{
    const struct index_pair *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

/* Static programs are linked without one. */
static void make_index(const struct image *image, struct frame_index *index)
{
    struct range table = find_table(image);
    struct frame_entry entry;
    index->base = image->code_span.start;
    for (uint64_t record; next_entry(image, &table, &record, &entry);) {
        struct index_pair pair = {(int32_t)(entry.start - index->base),
                                  (int32_t)(record - index->base)};
        buffer_bytes(&index->made, &pair, sizeof pair);
    }
    if (index->made.count)
        qsort(index->made.items, index->made.count / sizeof(struct index_pair),
              sizeof(struct index_pair), by_start);
    index->pairs = cursor_over(index->made.items, index->made.count);
}

bool frame_rule_at(const struct image *image, struct frame_index *index, uint64_t address,
                   struct frame_rule *rule, struct range *covered)
{
    if (!index->is_read && !find_index(image, index))
        make_index(image, index);
    index->is_read = true;
    uint64_t record = 0;
    for (size_t low = 0, high = cursor_left(&index->pairs) / sizeof(struct index_pair);
         low < high;) {
        size_t middle = low + (high - low) / 2;
        struct index_pair pair;
        memcpy(&pair, index->pairs.at + middle * sizeof pair, sizeof pair);
        if (index->base + pair.start <= address) {
            record = index->base + pair.record;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    struct frame_entry entry;
    struct row row;
    if (!record || !read_frame_entry(image, record, &entry) || address - entry.start >= entry.size)
        return false;
    *rule = find_row(&entry, address, &row) ? row.rule : (struct frame_rule){0};
    *covered = code_of(&entry);
    return true;
}

void frame_index_free(struct frame_index *index)
{
    vector_free(&index->made);
}
