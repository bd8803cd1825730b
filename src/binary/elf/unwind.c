/* Reads .eh_frame and the call-site tables that it points to. libdw's reader builds every rule of a
 * frame, under one lock, and leaves call-site tables out; only the frame's size is needed here. */
#include <dwarf.h>

#include "binary/elf/tables.h"

/* DWARF's number for the stack pointer, and the size of a frame that holds a return address. */
#define STACK_POINTER 7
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

struct frame_rule {
    uint64_t base; /* a register */
    int64_t offset;
};

struct machine {
    struct frame_rule rule, remembered[MOST_REMEMBERED];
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

/* Passes over an instruction that says nothing of the frame's size. */
static void skip_operands(struct cursor *program, uint8_t opcode)
{
    switch (opcode) {
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state:
        return;
    case DW_CFA_restore_extended:
    case DW_CFA_undefined:
    case DW_CFA_same_value:
    case DW_CFA_GNU_args_size:
        cursor_varint(program);
        return;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        cursor_varint(program);
        cursor_bytes(program, cursor_varint(program));
        return;
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
    case DW_CFA_GNU_negative_offset_extended:
    case DW_CFA_register:
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        cursor_varint(program);
        cursor_varint(program);
        return;
    default: /* the rest would be read out of step */
        cursor_fail(program);
    }
}

static void execute(struct machine *machine, const struct common_entry *common,
                    struct cursor *program)
{
    uint8_t opcode = cursor_unsigned(program, 1);
    uint64_t factor = common->data_alignment;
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
        cursor_varint(program);
        break;
    case DW_CFA_restore:
        break;
    case DW_CFA_def_cfa:
        machine->rule.base = cursor_varint(program);
        machine->rule.offset = (int64_t)cursor_varint(program);
        break;
    case DW_CFA_def_cfa_sf:
        machine->rule.base = cursor_varint(program);
        machine->rule.offset = (int64_t)(cursor_signed_varint(program) * factor);
        break;
    case DW_CFA_def_cfa_register:
        machine->rule.base = cursor_varint(program);
        break;
    case DW_CFA_def_cfa_offset:
        machine->rule.offset = (int64_t)cursor_varint(program);
        break;
    case DW_CFA_def_cfa_offset_sf:
        machine->rule.offset = (int64_t)(cursor_signed_varint(program) * factor);
        break;
    case DW_CFA_def_cfa_expression:
        cursor_bytes(program, cursor_varint(program));
        machine->rule.base = UINT64_MAX;
        break;
    case DW_CFA_remember_state:
        machine->remembered[machine->depth++ % MOST_REMEMBERED] = machine->rule;
        break;
    case DW_CFA_restore_state:
        machine->rule = machine->remembered[--machine->depth % MOST_REMEMBERED];
        break;
    default:
        skip_operands(program, opcode);
    }
}

static bool is_mid_frame(const struct frame_entry *entry, uint64_t address)
{
    struct machine machine = {.address = entry->start};
    struct cursor programs[] = {entry->common.program, entry->program};
    for (size_t i = 0, steps = 0; i < COUNT_OF(programs); i++) {
        while (cursor_left(&programs[i]) && machine.address <= address) {
            if (++steps > MOST_STEPS)
                return false;
            execute(&machine, &entry->common, &programs[i]);
        }
    }
    return entry->common.is_signal_frame || machine.rule.base != STACK_POINTER ||
           machine.rule.offset != EMPTY_FRAME;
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

void unwind_read(const struct image *image, struct landmarks *landmarks)
{
    struct range table = find_table(image);
    uint64_t start_before = 0;
    for (uint64_t address = table.start; address < table.end;) {
        struct reader record = record_at(image, address);
        if (record.bytes.failed || (!cursor_left(&record.bytes) && table.end == UINT64_MAX))
            return;
        struct frame_entry entry;
        if (read_frame_entry(image, address, &entry) && entry.size &&
            range_contains(image->code_span, entry.start) &&
            entry.size <= image->code_span.end - entry.start) {
            /* A signal frame's entry starts a byte early, for unwinders that subtract one. */
            uint64_t start = entry.start + (entry.common.is_signal_frame && entry.size > 1);
            vector_push(&landmarks->unwinds,
                        (struct unwind_entry){start, entry.start + entry.size, address,
                                              start_before, is_mid_frame(&entry, entry.start)});
            start_before = start;
            if (entry.call_sites)
                read_landing_pads(image, &entry, landmarks);
        }
        address = record.end_address;
    }
}
