/* The file is its own memory image: headers, code, then data and the tables. It has a section only
 * where the text must be told from constants, or for sleds; all else is found through the program
 * headers. */
#include "binary/sample.h"

#include <dwarf.h>
#include <elf.h>

#define STACK_POINTER 7
#define RETURN_ADDRESS 16
#define OBJECT_SIZE 8

struct writer {
    const struct sample *sample;
    buffer *file;
    VECTOR(Elf64_Dyn) dynamic;
};

struct sample sample_from(const uint8_t *start, const uint8_t *end, const struct note *notes,
                          const struct note *notes_end)
{
    struct sample sample = {0};
    vector_append(&sample.bytes, start, end - start);
    vector_append(&sample.notes, notes, notes_end - notes);
    return sample;
}

void sample_note(struct sample *sample, enum note_kind kind)
{
    vector_push(&sample->notes, (struct note){kind, sample->bytes.count});
}

uint32_t sample_find(const struct sample *sample, enum note_kind kind, size_t index)
{
    vector_each (note, &sample->notes)
        if (note->kind == kind && !index--)
            return note->at;
    return sample->bytes.count;
}

void sample_free(struct sample *sample)
{
    vector_free(&sample->bytes);
    vector_free(&sample->notes);
}

static uint64_t address_of(const struct writer *writer, uint64_t offset)
{
    return writer->sample->fixed_address + SAMPLE_START + offset;
}

static uint64_t here(const struct writer *writer)
{
    return writer->sample->fixed_address + writer->file->count;
}

static void add_tag(struct writer *writer, int64_t tag, uint64_t value)
{
    vector_push(&writer->dynamic, (Elf64_Dyn){tag, {value}});
}

static void write_relocations(struct writer *writer)
{
    uint64_t start = here(writer);
    vector_each (note, &writer->sample->notes) {
        if (note->kind != NOTE_POINTER)
            continue;
        uint8_t *place = writer->file->items + SAMPLE_START + note->at;
        uint64_t value;
        memcpy(&value, place, sizeof value);
        value = address_of(writer, value);
        memcpy(place, &value, sizeof value);
        Elf64_Rela entry = {address_of(writer, note->at), R_X86_64_RELATIVE, value};
        if (!writer->sample->fixed_address)
            buffer_bytes(writer->file, &entry, sizeof entry);
    }
    add_tag(writer, DT_RELA, start);
    add_tag(writer, DT_RELASZ, here(writer) - start);
}

static void write_symbols(struct writer *writer)
{
    add_tag(writer, DT_SYMTAB, here(writer));
    buffer_bytes(writer->file, &(Elf64_Sym){0}, sizeof(Elf64_Sym));
    vector_each (note, &writer->sample->notes) {
        bool is_object = note->kind == NOTE_OBJECT;
        Elf64_Sym symbol = {.st_info = ELF64_ST_INFO(STB_GLOBAL, is_object ? STT_OBJECT : STT_FUNC),
                            .st_shndx = 1,
                            .st_value = address_of(writer, note->at),
                            .st_size = is_object ? OBJECT_SIZE : 0};
        if (is_object || note->kind == NOTE_SYMBOL)
            buffer_bytes(writer->file, &symbol, sizeof symbol);
    }
    add_tag(writer, DT_STRTAB, here(writer));
    add_tag(writer, DT_STRSZ, sizeof(uint64_t));
    buffer_unsigned(writer->file, 0, sizeof(uint64_t));
}

static uint32_t end_of(const struct sample *sample, const struct note *note)
{
    while (++note < sample->notes.items + sample->notes.count)
        if (note->kind <= NOTE_DATA)
            return note->at;
    return sample->bytes.count;
}

/* Gives the address of the table of a function's landing pads, or 0 if it has none. */
static uint64_t write_call_sites(const struct writer *writer, const struct note *function)
{
    auto_vector buffer rows = {0};
    const struct note *end = writer->sample->notes.items + writer->sample->notes.count;
    for (const struct note *note = function + 1; note < end && note->kind > NOTE_DATA; note++) {
        const uint64_t row[] = {0, 1, note->at - function->at, 0}; /* start, size, pad, action */
        for (size_t i = 0; i < COUNT_OF(row) && note->kind == NOTE_LANDING_PAD; i++)
            buffer_varint(&rows, row[i]);
    }
    if (!rows.count)
        return 0;
    uint64_t table = here(writer);
    const uint8_t encodings[] = {DW_EH_PE_omit, DW_EH_PE_omit, DW_EH_PE_uleb128};
    buffer_bytes(writer->file, encodings, sizeof encodings);
    buffer_varint(writer->file, rows.count);
    buffer_bytes(writer->file, rows.items, rows.count);
    return table;
}

static void add_record(buffer *frames, const buffer *body)
{
    buffer_unsigned(frames, body->count, sizeof(uint32_t));
    buffer_bytes(frames, body->items, body->count);
}

static void add_common_entry(buffer *frames)
{
    auto_vector buffer body = {0};
    buffer_unsigned(&body, 0, sizeof(uint32_t));
    buffer_unsigned(&body, 1, 1); /* version */
    buffer_string(&body, "zLR");
    const uint8_t factors[] = {1, 0x78 /* -8 */, RETURN_ADDRESS};
    const uint8_t encodings[] = {2 /* their size */, DW_EH_PE_absptr, DW_EH_PE_absptr};
    const uint8_t empty_frame[] = {DW_CFA_def_cfa, STACK_POINTER, sizeof(uint64_t)};
    buffer_bytes(&body, factors, sizeof factors);
    buffer_bytes(&body, encodings, sizeof encodings);
    buffer_bytes(&body, empty_frame, sizeof empty_frame);
    add_record(frames, &body);
}

static void add_frame_entry(const struct writer *writer, const struct note *note, buffer *frames)
{
    auto_vector buffer body = {0};
    buffer_unsigned(&body, frames->count + sizeof(uint32_t), sizeof(uint32_t));
    buffer_unsigned(&body, address_of(writer, note->at), sizeof(uint64_t));
    buffer_unsigned(&body, end_of(writer->sample, note) - note->at, sizeof(uint64_t));
    buffer_varint(&body, sizeof(uint64_t));
    buffer_unsigned(&body, write_call_sites(writer, note), sizeof(uint64_t));
    const uint8_t one_push[] = {DW_CFA_def_cfa_offset, 2 * sizeof(uint64_t)};
    const uint8_t nop = 0x90;
    if (note->kind == NOTE_FRAGMENT && writer->sample->bytes.items[note->at] == nop)
        vector_push(&body, DW_CFA_advance_loc | sizeof nop); /* as GCC does */
    if (note->kind == NOTE_FRAGMENT)
        buffer_bytes(&body, one_push, sizeof one_push);
    add_record(frames, &body);
}

/* Gives the file offset of the header that leads to the table. */
static uint64_t write_unwind_table(const struct writer *writer)
{
    auto_vector buffer frames = {0};
    add_common_entry(&frames);
    vector_each (note, &writer->sample->notes)
        if (note->kind == NOTE_FUNCTION || note->kind == NOTE_FRAGMENT)
            add_frame_entry(writer, note, &frames);
    buffer_unsigned(&frames, 0, sizeof(uint32_t));

    uint64_t offset = writer->file->count;
    const uint8_t header[] = {1, DW_EH_PE_absptr, DW_EH_PE_omit, DW_EH_PE_omit};
    buffer_bytes(writer->file, header, sizeof header);
    buffer_unsigned(writer->file, here(writer) + sizeof(uint64_t), sizeof(uint64_t));
    buffer_bytes(writer->file, frames.items, frames.count);
    return offset;
}

static Elf64_Shdr write_sleds(const struct writer *writer)
{
    const unsigned version = 2, entry_size = 32;
    Elf64_Shdr table = {.sh_name = 1, .sh_addr = here(writer), .sh_offset = writer->file->count};
    vector_each (note, &writer->sample->notes) {
        if (note->kind < NOTE_SLED)
            continue;
        const uint64_t entry[] = {address_of(writer, note->at) - here(writer), 0,
                                  (note->kind - NOTE_SLED) | version << 16, 0};
        buffer_bytes(writer->file, entry, entry_size);
        table.sh_size += entry_size;
    }
    return table;
}

/* Gives the number of section headers, which end the file. The last holds their names. */
static unsigned write_sections(const struct writer *writer)
{
    static const char names[] = "\0xray_instr_map";
    const Elf64_Shdr sleds = write_sleds(writer);
    const Elf64_Shdr text = {.sh_type = SHT_PROGBITS,
                             .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                             .sh_addr = address_of(writer, 0),
                             .sh_offset = SAMPLE_START,
                             .sh_size = sample_find(writer->sample, NOTE_CONSTANTS, 0)};
    if (text.sh_size == writer->sample->bytes.count && !sleds.sh_size)
        return 0;
    const Elf64_Shdr sections[] = {{0}, text, sleds, {.sh_offset = writer->file->count}};
    buffer_bytes(writer->file, names, sizeof names);
    buffer_bytes(writer->file, sections, sizeof sections);
    return COUNT_OF(sections);
}

static Elf64_Phdr segment(const struct sample *sample, uint32_t type, uint32_t flags,
                          uint64_t start, uint64_t end)
{
    uint64_t address = sample->fixed_address + start;
    return (Elf64_Phdr){type, flags, start, address, address, end - start, end - start, 1};
}

void sample_write_elf(const struct sample *sample, buffer *file)
{
    struct writer writer = {.sample = sample, .file = file};
    uint64_t data = SAMPLE_START + sample_find(sample, NOTE_DATA, 0), code_end = data;
    vector_each (note, &sample->notes)
        if (note->kind == NOTE_DATA)
            code_end = SAMPLE_START + note[-1].at;
    data = ALIGN_UP(data, SAMPLE_PAGE);
    vector_resize(file, SAMPLE_START);
    buffer_bytes(file, sample->bytes.items, sample->bytes.count);
    vector_resize(file, ALIGN_UP(MAX(file->count, data), sizeof(uint64_t)));
    write_relocations(&writer);
    write_symbols(&writer);
    uint64_t unwind = write_unwind_table(&writer), dynamic = file->count;
    add_tag(&writer, DT_NULL, 0);
    buffer_bytes(file, writer.dynamic.items, writer.dynamic.count * sizeof(Elf64_Dyn));
    vector_free(&writer.dynamic);
    unsigned section_count = write_sections(&writer);

    const Elf64_Phdr segments[] = {
        segment(sample, PT_LOAD, PF_R | PF_X, SAMPLE_START, code_end),
        segment(sample, PT_LOAD, PF_R | PF_W, data, file->count),
        segment(sample, PT_GNU_EH_FRAME, PF_R, unwind, dynamic),
        segment(sample, PT_DYNAMIC, PF_R, dynamic, file->count),
    };
    const Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = sample->fixed_address ? ET_EXEC : ET_DYN,
        .e_machine = EM_X86_64,
        .e_phoff = sizeof header,
        .e_shoff = file->count - section_count * sizeof(Elf64_Shdr),
        .e_shstrndx = section_count ? section_count - 1 : 0,
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = section_count,
        .e_phentsize = sizeof *segments,
        .e_phnum = COUNT_OF(segments)};
    memcpy(file->items, &header, sizeof header);
    memcpy(file->items + sizeof header, segments, sizeof segments);
}
