#include "wasm/rewrite.h"

#include "support/test.h"

#define HEADER "\0asm\1\0\0\0"
/* One function of no parameters and no results, whose body starts at offset 0x16. */
#define DECLARED HEADER "\1\4\1\x60\0\0\3\2\1\0"
#define SPAN(bytes) ((struct wasm_span){(const uint8_t *)(bytes), sizeof(bytes) - 1})

static struct error *rewrite(struct wasm_span file, struct wasm_rewritten *result)
{
    struct wasm_module module;
    *result = (struct wasm_rewritten){0};
    struct error *err = wasm_module_read("test.wasm", file, &module);
    if (!err)
        err = wasm_rewrite(&module, &(struct wasm_rewrite_options){0}, result);
    wasm_module_free(&module);
    return err;
}

static void assert_refused(struct wasm_span file, const char *message)
{
    struct wasm_rewritten result;
    auto_error struct error *err = rewrite(file, &result);
    wasm_rewritten_free(&result);
    assert_string_equal(err ? err->message : "accepted", message);
}

static bool holds(const struct wasm_rewritten *result, struct wasm_span part)
{
    return result->bytes.items &&
           memmem(result->bytes.items, result->bytes.count, part.bytes, part.size);
}

TEST(what_is_no_core_module_is_refused)
{
    assert_refused(SPAN("(module)"), "at offset 0x0: it doesn't start like a WebAssembly module");
    assert_refused(SPAN("\0asm\x0d\0\1\0"), "at offset 0x4: it is a component, not a core module");
    assert_refused(SPAN("\0asm\2\0\0\0"), "at offset 0x4: unknown version 2 of the format");
    assert_refused(SPAN(HEADER "\0\x09\7linking\2"), "at offset 0x8: it is an object file");
}

TEST(malformed_sections_are_refused_with_their_offset)
{
    assert_refused(SPAN(HEADER "\x0e\0"), "at offset 0x8: unknown section 14");
    assert_refused(SPAN(HEADER "\3\1\0\1\1\0"),
                   "at offset 0xb: section 1 is repeated or out of order");
    assert_refused(SPAN(HEADER "\1\5\xff\xff\xff\xff\x7f"),
                   "at offset 0xa: a number doesn't fit in 32 bits");
    assert_refused(SPAN(HEADER "\1\2\x7f\0"),
                   "at offset 0xa: a list of 127 items can't fit in the 1 bytes that are left");
    assert_refused(SPAN(HEADER "\0\3\2\xc0\x80"), "at offset 0xb: a name is not UTF-8");
    assert_refused(SPAN(DECLARED), "at offset 0x12: it ends early: its functions have no code");
}

TEST(as_many_imports_as_engines_accept_are_read)
{
    static const char global[] =
        "\0\0\3\x7f"; /* two empty names, an i32, and by the NUL constant */
    const uint32_t count = 1000000;
    auto_vector buffer imports = {0};
    buffer_varint(&imports, count);
    for (uint32_t i = 0; i < count; i++)
        buffer_bytes(&imports, global, sizeof global);
    auto_vector buffer file = {0};
    buffer_bytes(&file, HEADER "\2", sizeof HEADER);
    buffer_sized(&file, imports.items, imports.count);
    struct wasm_module module;
    assert_succeeds(
        wasm_module_read("test.wasm", (struct wasm_span){file.items, file.count}, &module));
    assert_int_equal(module.global_count, count);
    wasm_module_free(&module);
}

TEST(unknown_opcodes_are_refused_with_their_offset)
{
    assert_refused(SPAN(DECLARED "\x0a\5\1\3\0\x27\x0b"), "at offset 0x17: unknown opcode 0x27");
    assert_refused(SPAN(DECLARED "\x0a\7\1\5\0\xfd\x9a\1\x0b"),
                   "at offset 0x17: unknown opcode 0xfd 0x9a");
}

TEST(an_index_that_would_name_what_we_add_is_refused)
{
    assert_refused(SPAN(DECLARED "\x0a\6\1\4\0\x10\1\x0b"),
                   "at offset 0x18: there is no function 1");
    assert_refused(SPAN(DECLARED "\x0a\6\1\4\0\x0c\1\x0b"), "at offset 0x18: there is no label 1");
    assert_refused(SPAN(DECLARED "\x0a\6\1\4\0\x20\0\x0b"), "at offset 0x18: there is no local 0");
    assert_refused(SPAN(DECLARED "\x0a\6\1\4\0\x23\0\x0b"), "at offset 0x18: there is no global 0");
    assert_refused(SPAN(DECLARED "\x0a\6\1\4\0\x14\1\x0b"), "at offset 0x18: there is no type 1");
}

/* Its body is an empty block, whose label is named "L". */
#define LABELLED DECLARED "\x0a\7\1\5\0\2\x40\x0b\x0b\0\x0d\4name\3\6\1\0\1\0\1L"

TEST(the_names_of_labels_move_past_the_added_block)
{
    struct wasm_rewritten result;
    assert_succeeds(rewrite(SPAN(LABELLED), &result));
    /* Function 4, after the four imports, and its label 1. */
    assert_true(holds(&result, SPAN("name\3\6\1\4\1\1\1L")));
    wasm_rewritten_free(&result);
}

TEST(a_malformed_name_section_is_dropped_with_a_note)
{
    struct wasm_rewritten result;
    assert_succeeds(rewrite(SPAN(HEADER "\0\x08\4name\1\1\x09"), &result));
    assert_false(holds(&result, SPAN("\4name")));
    assert_int_equal(result.notes.count, 1);
    wasm_rewritten_free(&result);
}

TEST(a_module_that_is_cut_inside_a_section_is_refused)
{
    struct wasm_span file = SPAN(LABELLED);
    size_t accepted = 0;
    for (size_t size = 0; size < file.size; size++) {
        struct wasm_rewritten result;
        auto_error struct error *err = rewrite((struct wasm_span){file.bytes, size}, &result);
        accepted += !err;
        wasm_rewritten_free(&result);
    }
    /* After the header, the types and the code. */
    assert_int_equal(accepted, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_no_core_module_is_refused),
        cmocka_unit_test(malformed_sections_are_refused_with_their_offset),
        cmocka_unit_test(as_many_imports_as_engines_accept_are_read),
        cmocka_unit_test(unknown_opcodes_are_refused_with_their_offset),
        cmocka_unit_test(an_index_that_would_name_what_we_add_is_refused),
        cmocka_unit_test(the_names_of_labels_move_past_the_added_block),
        cmocka_unit_test(a_malformed_name_section_is_dropped_with_a_note),
        cmocka_unit_test(a_module_that_is_cut_inside_a_section_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
