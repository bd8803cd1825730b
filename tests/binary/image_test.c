#include <elf.h>

#include "binary/landmarks.h"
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

static struct landmarks landmarks_of(struct sample sample)
{
    auto_vector buffer file = file_of(sample);
    struct image image;
    struct landmarks found;
    assert_succeeds(image_parse(file.items, file.count, &image));
    landmarks_find(&image, &found);
    image_close(&image);
    return found;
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
        cmocka_unit_test(go_is_recognised_without_its_note),
        cmocka_unit_test(large_block_without_unwind_entries_is_foreign_only_in_v8),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
