#include <dwarf.h>
#include <elf.h>

#include "binary/landmarks.h"
#include "binary/own_code.h"
#include "binary/sample.h"
#include "support/test.h"

/* Larger than any block of assembly, as V8's builtins are. */
#define BLOCK_BYTES (1 << 20)

static buffer file_of(struct sample sample)
{
    buffer file = {0};
    sample_write_elf(&sample, &file);
    sample_free(&sample);
    return file;
}

static struct landmarks landmarks_in(const buffer *file)
{
    struct image image;
    struct landmarks found;
    assert_succeeds(image_parse(file->items, file->count, &image));
    landmarks_find(&image, &found);
    image_close(&image);
    return found;
}

static struct landmarks landmarks_of(struct sample sample)
{
    auto_vector buffer file = file_of(sample);
    return landmarks_in(&file);
}

static void assert_refused(const buffer *file, size_t size, const char *cause)
{
    struct image image;
    auto_error struct error *err = image_parse(file->items, size, &image);
    assert_non_null(err);
    assert_non_null(strstr(err->message, cause));
}

TEST(file_that_is_cut_anywhere_is_refused)
{
    auto_vector buffer file = file_of(ASSEMBLE(FUNCTION "ret"));
    for (size_t size = 0; size < file.count; size++)
        assert_refused(&file, size, size < SELFMAG ? "not an ELF file" : "damaged");
}

TEST(file_of_another_kind_is_refused_with_the_cause)
{
    auto_vector buffer file = file_of(ASSEMBLE(FUNCTION "ret"));
    file.items[offsetof(Elf64_Ehdr, e_type)] = ET_REL;
    assert_refused(&file, file.count, "neither a program nor a shared library");
    file.items[offsetof(Elf64_Ehdr, e_machine)] = EM_AARCH64;
    assert_refused(&file, file.count, "another architecture");
    file.items[EI_CLASS] = ELFCLASS32;
    assert_refused(&file, file.count, "32-bit");
}

TEST(landmarks_are_found_without_section_headers)
{
    struct landmarks found = landmarks_of(ASSEMBLE(
        FUNCTION "nop" LANDING_PAD "nop" FRAGMENT "2: ret" SYMBOL "ret" DATA POINTER("2b")));
    assert_int_equal(found.unwinds.count, 2);
    assert_int_equal(found.unwinds.items[0].end, SAMPLE_START + 2);
    assert_false(found.unwinds.items[0].starts_mid_frame);
    assert_true(found.unwinds.items[1].starts_mid_frame);
    assert_int_equal(found.landing_pads.count, 1);
    assert_int_equal(found.landing_pads.items[0], SAMPLE_START + 1);
    assert_int_equal(found.symbols.count, 1);
    assert_int_equal(found.symbols.items[0].address, SAMPLE_START + 3);
    assert_int_equal(found.pointers.items[0], SAMPLE_START + 2);
    landmarks_free(&found);
}

TEST(code_that_the_loader_relocates_is_foreign)
{
    struct landmarks found = landmarks_of(ASSEMBLE(FUNCTION "2: ret" POINTER("2b")));
    assert_int_equal(found.foreign.count, 1);
    assert_int_equal(found.foreign.items[0].start, SAMPLE_START + 8);
    landmarks_free(&found);
}

/* A sample's tables lie at any offset. */
typedef Elf64_Dyn unaligned_tag __attribute__((aligned(1)));

static unaligned_tag *tag_in(const buffer *file, int64_t tag)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)file->items;
    const Elf64_Phdr *segment = (const Elf64_Phdr *)(file->items + header->e_phoff);
    while (segment->p_type != PT_DYNAMIC)
        segment++;
    unaligned_tag *entry = (unaligned_tag *)(file->items + segment->p_offset);
    while (entry->d_tag != tag)
        entry++;
    return entry;
}

TEST(relocation_without_an_addend_is_a_pointer_too)
{
    auto_vector buffer file = file_of(ASSEMBLE(FUNCTION "nop; 2: ret" DATA POINTER("2b")));
    tag_in(&file, DT_RELA)->d_tag = DT_REL;
    *tag_in(&file, DT_RELASZ) = (Elf64_Dyn){DT_RELSZ, {sizeof(Elf64_Rel)}};
    struct landmarks found = landmarks_in(&file);
    assert_int_equal(found.pointers.count, 1);
    assert_int_equal(found.pointers.items[0], SAMPLE_START + 1);
    landmarks_free(&found);
}

TEST(sections_are_found_where_the_first_one_counts_them)
{
    auto_vector buffer file = file_of(ASSEMBLE(FUNCTION "ret"));
    size_t names = file.count;
    buffer_bytes(&file, "\0fluoro_code", sizeof "\0fluoro_code");
    const Elf64_Shdr sections[] = {{.sh_size = 3, .sh_link = 2},
                                   {.sh_name = 1, .sh_addr = SAMPLE_START, .sh_size = 1},
                                   {.sh_offset = names}};
    Elf64_Ehdr *header = (Elf64_Ehdr *)file.items;
    header->e_shoff = file.count;
    header->e_shentsize = sizeof *sections;
    header->e_shstrndx = SHN_XINDEX;
    buffer_bytes(&file, sections, sizeof sections);
    struct image image;
    assert_succeeds(image_parse(file.items, file.count, &image));
    assert_int_equal(image_own_code(&image).start, SAMPLE_START);
    image_close(&image);
}

/* Whether a function is mid-frame at its start, by an unwind table of just that one entry. */
static bool starts_mid_frame(uint8_t version, const uint8_t program[static 4])
{
    const uint8_t sizes[] = {sizeof(uint64_t), 0};
    const uint8_t rest[] = {1, 0x78, 16, DW_CFA_def_cfa, 7, 8}; /* the factors, rip; rsp + 8 */
    size_t sizes_size = version >= 4 ? sizeof sizes : 0;
    auto_vector buffer table = {0};
    buffer_unsigned(&table, 6 + sizes_size + sizeof rest, 4);
    buffer_unsigned(&table, (uint64_t)version << 32, 6); /* the id, and no augmentation */
    buffer_bytes(&table, sizes, sizes_size);
    buffer_bytes(&table, rest, sizeof rest);
    struct unwind_entry entry = {.record = table.count};
    buffer_unsigned(&table, 24, 4);
    buffer_unsigned(&table, table.count, 4);
    buffer_unsigned(&table, SAMPLE_START, 8);
    buffer_unsigned(&table, 1, 8);
    buffer_bytes(&table, program, 4);
    struct image image = {.bytes = table.items,
                          .size = table.count,
                          .segments = {&(struct segment){.file_size = table.count}, 1}};
    return unwind_is_mid_frame(&image, &entry, SAMPLE_START);
}

TEST(unwind_tables_of_each_version_are_read)
{
    for (const char *version = "\1\3\4"; *version; version++) {
        assert_false(starts_mid_frame(*version, (uint8_t[4]){DW_CFA_nop}));
        assert_true(starts_mid_frame(*version, (uint8_t[4]){DW_CFA_def_cfa_offset, 16}));
    }
    assert_true(starts_mid_frame(
        1, (uint8_t[4]){DW_CFA_AARCH64_negate_ra_state, DW_CFA_def_cfa_offset, 16}));
}

TEST(go_is_recognised_without_its_note)
{
    auto_vector buffer file =
        file_of(ASSEMBLE(FUNCTION "ret" DATA ".byte 0xff; .ascii \" Go buildinf:\""));
    struct image image;
    assert_succeeds(image_parse(file.items, file.count, &image));
    assert_non_null(image.untraceable);
    image_close(&image);
}

static struct landmarks landmarks_around_a_block(const char *data)
{
    struct sample sample = ASSEMBLE(FUNCTION "ret" END "nop" FUNCTION "ret" END);
    vector_resize(&sample.bytes, BLOCK_BYTES);
    sample_note(&sample, NOTE_END);
    sample_note(&sample, NOTE_DATA);
    buffer_string(&sample.bytes, data);
    return landmarks_of(sample);
}

TEST(large_block_without_unwind_entries_is_foreign_only_in_v8)
{
    struct landmarks found = landmarks_around_a_block("short_builtin_calls");
    assert_int_equal(found.foreign.count, 1);
    assert_int_equal(found.foreign.items[0].start, SAMPLE_START + 3);
    assert_int_equal(found.foreign.items[0].end, SAMPLE_START + BLOCK_BYTES);
    landmarks_free(&found);

    found = landmarks_around_a_block("another program");
    assert_int_equal(found.foreign.count, 0);
    landmarks_free(&found);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(file_that_is_cut_anywhere_is_refused),
        cmocka_unit_test(file_of_another_kind_is_refused_with_the_cause),
        cmocka_unit_test(landmarks_are_found_without_section_headers),
        cmocka_unit_test(code_that_the_loader_relocates_is_foreign),
        cmocka_unit_test(relocation_without_an_addend_is_a_pointer_too),
        cmocka_unit_test(sections_are_found_where_the_first_one_counts_them),
        cmocka_unit_test(unwind_tables_of_each_version_are_read),
        cmocka_unit_test(go_is_recognised_without_its_note),
        cmocka_unit_test(large_block_without_unwind_entries_is_foreign_only_in_v8),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
