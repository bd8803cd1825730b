#include "base/sort.h"
#include "binary/elf/tables.h"
#include "binary/frame_rules.h"

#ifndef DT_RELR
#define DT_RELRSZ 35
#define DT_RELR 36
#endif

/* .plt, .plt.got, .plt.sec and .iplt. The limit keeps looking through them short. */
#define MOST_THUNK_SECTIONS 4
#define USUAL_THUNK_BYTES 16

struct search {
    const struct image *image;
    struct landmarks *found;
};

/* The order among aliases must not depend on qsort: a plan is a function of the file alone. */
static int by_address_then_name(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(b->name, a->name);
}

static void add_code(struct search *search, uint64_t start, uint64_t size)
{
    vector_each (segment, &search->image->segments) {
        uint64_t offset = start - segment->address;
        if (!segment->executable || offset >= segment->file_size || !size)
            continue;
        struct range range = {start, start + MIN(size, segment->file_size - offset)};
        if (search->found->code.count && start < vector_last(&search->found->code)->end)
            return;
        vector_push(&search->found->code, range);
        if (segment->writable)
            vector_push(&search->found->foreign, range);
    }
}

static bool holds_thunks(const struct image *image, const Elf64_Shdr *section)
{
    const char *name = elf_section_name(image, section);
    return strncmp(name, ".plt", 4) == 0 || strcmp(name, ".iplt") == 0;
}

uint64_t image_thunk_at(const struct image *image, uint64_t address)
{
    struct cursor all = elf_section_headers(image);
    for (Elf64_Shdr section; table_next(&all, &section, sizeof section);)
        if (address - section.sh_addr < section.sh_size && holds_thunks(image, &section))
            return address -
                   (address - section.sh_addr) % (section.sh_entsize ?: USUAL_THUNK_BYTES);
    return 0;
}

static void find_code(struct search *search)
{
    auto_vector VECTOR(struct range) sections = {0};
    struct cursor all = elf_section_headers(search->image);
    for (Elf64_Shdr section; table_next(&all, &section, sizeof section);) {
        struct range range = {section.sh_addr, section.sh_addr + section.sh_size};
        if (section.sh_type != SHT_PROGBITS || !(section.sh_flags & SHF_EXECINSTR))
            continue;
        if (!holds_thunks(search->image, &section))
            vector_push(&sections, range);
        else if (search->found->thunks.count < MOST_THUNK_SECTIONS)
            vector_push(&search->found->thunks, range);
    }
    vector_sort_by(&sections, start);
    vector_each (section, &sections)
        add_code(search, section->start, section->end - section->start);
    if (!search->found->code.count)
        vector_each (segment, &search->image->segments)
            add_code(search, segment->address, segment->file_size);
}

static void add_pointer(struct search *search, uint64_t address)
{
    if (range_contains(search->image->code_span, address))
        vector_push(&search->found->pointers, address);
}

static void add_start(struct search *search, uint64_t address)
{
    if (address && range_contains(search->image->code_span, address))
        vector_push(&search->found->symbols, (struct symbol){.address = address});
    add_pointer(search, address);
}

/* GCC's `f.cold` and `f.cold.3`, and the parts that LLVM and BOLT split off. clang's `f.cold.1` is
 * called like any function, which the planner sees. */
static bool names_a_fragment(const char *name)
{
    const char *cold = strstr(name, ".cold");
    return (cold && (!cold[5] || cold[5] == '.')) || strstr(name, ".__part.");
}

static void read_symbols(struct search *search, struct cursor table, uint64_t strings,
                         bool exported)
{
    for (Elf64_Sym symbol; table_next(&table, &symbol, sizeof symbol);) {
        unsigned type = ELF64_ST_TYPE(symbol.st_info);
        if (symbol.st_shndx == SHN_UNDEF || type == STT_TLS ||
            !range_contains(search->image->code_span, symbol.st_value))
            continue;
        uint64_t size = MIN(symbol.st_size, search->image->code_span.end - symbol.st_value);
        uint64_t name = strings + symbol.st_name <= UINT32_MAX ? strings + symbol.st_name : 0;
        if (exported)
            add_pointer(search, symbol.st_value);
        if (exported && (type == STT_FUNC || type == STT_GNU_IFUNC))
            vector_push(&search->found->exports,
                        (struct exported){symbol.st_value, name, type == STT_GNU_IFUNC});
        if (type == STT_OBJECT)
            vector_push(&search->found->foreign,
                        (struct range){symbol.st_value, symbol.st_value + size});
        if (type == STT_FUNC || type == STT_GNU_IFUNC)
            vector_push(&search->found->symbols,
                        (struct symbol){symbol.st_value, size, name,
                                        names_a_fragment(image_string(search->image, name))});
    }
}

/* Without section headers, the dynamic symbols are known to end where their strings start. */
static void read_symbols_without_sections(struct search *search)
{
    const struct image *image = search->image;
    struct cursor symbols = image_at(image, elf_dynamic(image, DT_SYMTAB));
    struct cursor strings = image_at(image, elf_dynamic(image, DT_STRTAB));
    if (symbols.at && strings.at > symbols.at)
        read_symbols(search, cursor_slice(&symbols, strings.at - symbols.at),
                     strings.at - image->bytes, true);
}

static void find_symbols(struct search *search)
{
    const struct image *image = search->image;
    struct cursor all = elf_section_headers(image);
    if (!cursor_left(&all))
        read_symbols_without_sections(search);
    bool seen[2] = {false, false};
    for (Elf64_Shdr table, strings; table_next(&all, &table, sizeof table);) {
        bool exported = table.sh_type == SHT_DYNSYM;
        if ((!exported && table.sh_type != SHT_SYMTAB) || seen[exported] ||
            !elf_section_at(image, table.sh_link, &strings))
            continue;
        seen[exported] = true;
        read_symbols(search, elf_file_range(image, table.sh_offset, table.sh_size),
                     strings.sh_offset, exported);
    }
    add_start(search, image->entry);
    add_start(search, elf_dynamic(image, DT_INIT));
    add_start(search, elf_dynamic(image, DT_FINI));
}

static bool is_constructor_slot(const struct range slots[2], uint64_t address)
{
    return range_contains(slots[0], address) || range_contains(slots[1], address);
}

static void add_slot(struct search *search, struct slot slot)
{
    if (slot.name || range_contains(search->image->code_span, slot.value))
        vector_push(&search->found->slots, slot);
}

static void add_relocation(struct search *search, const struct range slots[2], struct slot slot)
{
    uint64_t place = slot.address, value = slot.value;
    add_slot(search, slot);
    if (range_contains(search->image->code_span, place))
        vector_push(&search->found->foreign, (struct range){place, place + sizeof value});
    if (is_constructor_slot(slots, place))
        add_start(search, value);
    else
        add_pointer(search, value);
}

static uint64_t word_at(const struct image *image, uint64_t address)
{
    struct cursor word = image_at(image, address);
    return cursor_unsigned(&word, sizeof(uint64_t));
}

/* A table of the kind DT_REL leaves each addend at its place. */
static void read_explicit_relocations(struct search *search, const struct range slots[2],
                                      struct cursor table, uint64_t kind)
{
    uint64_t symbols = elf_dynamic(search->image, DT_SYMTAB);
    const uint8_t *strings = image_at(search->image, elf_dynamic(search->image, DT_STRTAB)).at;
    size_t size = kind == DT_REL ? sizeof(Elf64_Rel) : sizeof(Elf64_Rela);
    for (Elf64_Rela entry; table_next(&table, &entry, size);) {
        uint64_t addend =
            kind == DT_REL ? word_at(search->image, entry.r_offset) : (uint64_t)entry.r_addend;
        uint64_t index = ELF64_R_SYM(entry.r_info);
        uint64_t symbol = symbols + index * sizeof(Elf64_Sym);
        uint64_t base = index ? word_at(search->image, symbol + offsetof(Elf64_Sym, st_value)) : 0;
        uint32_t name = index && strings ? strings - search->image->bytes +
                                               (uint32_t)word_at(search->image, symbol)
                                         : 0;
        add_relocation(search, slots,
                       (struct slot){entry.r_offset, index && !base ? 0 : base + addend, name,
                                     ELF64_R_TYPE(entry.r_info) == R_X86_64_IRELATIVE,
                                     ELF64_R_TYPE(entry.r_info) == R_X86_64_JUMP_SLOT});
    }
}

/* An even entry is a place; an odd one is a bitmap of the 63 words that follow. */
static void read_packed_relocations(struct search *search, const struct range slots[2],
                                    struct cursor table)
{
    uint64_t next = 0;
    for (uint64_t entry; table_next(&table, &entry, sizeof entry);) {
        uint64_t place = entry & 1 ? next : entry;
        next = place + (entry & 1 ? 63 : 1) * sizeof entry;
        for (uint64_t bits = entry & 1 ? entry >> 1 : 1; bits; bits >>= 1, place += sizeof entry)
            if (bits & 1)
                add_relocation(
                    search, slots,
                    (struct slot){.address = place, .value = word_at(search->image, place)});
    }
}

/* A file at a fixed address has no relocations to tell pointers from numbers. */
static void scan_for_pointers(struct search *search, const struct range slots[2])
{
    vector_each (segment, &search->image->segments) {
        uint64_t place = ALIGN_UP(segment->address, sizeof place);
        struct cursor words = image_at(search->image, place);
        for (uint64_t word; table_next(&words, &word, sizeof word); place += sizeof word) {
            if (segment->writable)
                add_slot(search, (struct slot){.address = place, .value = word});
            if (is_constructor_slot(slots, place))
                add_start(search, word);
            else
                add_pointer(search, word);
        }
    }
}

static struct range slots_of(const struct image *image, const char *name, int64_t address_tag,
                             int64_t size_tag)
{
    Elf64_Shdr section;
    if (elf_section_named(image, name, &section))
        return (struct range){section.sh_addr, section.sh_addr + section.sh_size};
    uint64_t start = elf_dynamic(image, address_tag);
    return (struct range){start, start + elf_dynamic(image, size_tag)};
}

static void find_pointers(struct search *search)
{
    const struct image *image = search->image;
    struct range slots[] = {slots_of(image, ".init_array", DT_INIT_ARRAY, DT_INIT_ARRAYSZ),
                            slots_of(image, ".fini_array", DT_FINI_ARRAY, DT_FINI_ARRAYSZ)};
    read_explicit_relocations(search, slots, elf_dynamic_table(image, DT_RELA, DT_RELASZ), DT_RELA);
    read_explicit_relocations(search, slots, elf_dynamic_table(image, DT_REL, DT_RELSZ), DT_REL);
    read_explicit_relocations(search, slots, elf_dynamic_table(image, DT_JMPREL, DT_PLTRELSZ),
                              elf_dynamic(image, DT_PLTREL));
    read_packed_relocations(search, slots, elf_dynamic_table(image, DT_RELR, DT_RELRSZ));
    Elf64_Shdr own; /* a static program applies these by itself */
    if (!elf_dynamic(image, DT_SYMTAB) && elf_section_named(image, ".rela.plt", &own))
        read_explicit_relocations(search, slots, elf_file_range(image, own.sh_offset, own.sh_size),
                                  DT_RELA);
    if (image->fixed_address)
        scan_for_pointers(search, slots);
}

void landmarks_find(const struct image *image, struct landmarks *landmarks)
{
    *landmarks = (struct landmarks){0};
    struct search search = {image, landmarks};
    find_code(&search);
    find_symbols(&search);
    find_pointers(&search);
    unwind_read(image, landmarks);
    sleds_read(image, &landmarks->sleds);
    vector_sort(&landmarks->symbols, by_address_then_name);
    vector_sort_by(&landmarks->unwinds, start);
    vector_sort_numbers(&landmarks->pointers);
    vector_sort_by(&landmarks->slots, address);
    runtimes_find_foreign(image, landmarks);
}

void landmarks_free(struct landmarks *landmarks)
{
    vector_free(&landmarks->code);
    vector_free(&landmarks->thunks);
    vector_free(&landmarks->symbols);
    vector_free(&landmarks->unwinds);
    vector_free(&landmarks->landing_pads);
    vector_free(&landmarks->pointers);
    vector_free(&landmarks->slots);
    vector_free(&landmarks->foreign);
    vector_free(&landmarks->exports);
    vector_free(&landmarks->sleds);
}
