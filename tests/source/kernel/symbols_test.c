#include "source/kernel/symbols.h"
#include "support/test.h"

static struct kernel_symbols symbols;

static void parse(const char *text, bool is_old)
{
    kernel_symbols_free(&symbols);
    kernel_symbols_parse(string_copy(text), is_old, &symbols);
}

static void assert_at(uint64_t address, const char *name, const char *module)
{
    const struct kernel_symbol *symbol = kernel_symbols_find(&symbols, address);
    assert_string_equal(symbol ? symbol->name : "(none)", name);
    assert_string_equal(symbol ? symbol->module : "", module);
}

TEST(a_function_reaches_to_the_next_symbol_of_any_kind)
{
    parse("ffffffff81000100 T first\n"
          "ffffffff81000140 T __pfx_second\n"
          "ffffffff81000150 t second\n"
          "ffffffff81000180 W weak\n"
          "ffffffff81000200 T _etext\n"
          "ffffffff81000300 D data\n",
          false);
    assert_at(0xffffffff810000ff, "(none)", "");
    assert_at(0xffffffff81000100, "first", "");
    assert_at(0xffffffff8100013f, "first", "");
    assert_at(0xffffffff81000140, "(none)", "");
    assert_at(0xffffffff81000150, "second", "");
    assert_at(0xffffffff810001ff, "weak", "");
    assert_at(0xffffffff81000200, "(none)", "");
    assert_at(0xffffffff81000300, "(none)", "");
    assert_at(UINT64_MAX, "(none)", "");
}

TEST(modules_come_in_any_order_and_at_any_address)
{
    parse("ffffffff81000000 T core\n"
          "ffffffff81000010 T _etext\n"
          "ffffffffc0200080 t late\t[ext4]\n"
          "ffffffffc0200000 t early\t[ext4]\n"
          "ffff800000001000 t below\t[low]\n"
          "ffffffffc0208000 t other\t[brd]",
          false);
    assert_at(0xffffffff81000008, "core", "");
    assert_at(0xffff800000001004, "below", "low");
    assert_at(0xffffffffc020007f, "early", "ext4");
    assert_at(0xffffffffc0200080, "late", "ext4");
    assert_at(0xffffffffc0207000, "(none)", ""); /* a module may yet be loaded here */
    assert_at(0xffffffffc0208001, "other", "brd");
}

TEST(of_several_names_the_plainest_is_taken)
{
    parse("1000 T _stext\n1000 T __sched_text_start\n1000 t __schedule\n"
          "2000 T __memcpy\n2000 t memcpy_alias\n2000 T memcpy\n2000 d data\n",
          false);
    assert_at(0x1000, "__schedule", "");
    assert_at(0x2000, "memcpy", "");
}

TEST(hidden_addresses_give_no_functions)
{
    parse("0000000000000000 T first\n0000000000000000 t second\t[brd]\n", false);
    assert_int_equal(symbols.functions.count, 0);
}

TEST(generated_code_is_only_trusted_when_fresh)
{
    const char *text = "1000 t bpf_prog_1\t[bpf]\n9000 t trampoline\t[__builtin__ftrace]\n";
    parse(text, false);
    assert_at(0x1000, "bpf_prog_1", "bpf");
    parse(text, true);
    assert_int_equal(symbols.functions.count, 0);
}

TEST(lines_that_make_no_sense_are_skipped)
{
    parse("\n10\n20 T\n30 T \nzz T name\n11112222333344445 T long\nc0100000 T sound\n", false);
    assert_int_equal(symbols.functions.count, 1);
    assert_at(0xc0100000, "sound", "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_function_reaches_to_the_next_symbol_of_any_kind),
        cmocka_unit_test(modules_come_in_any_order_and_at_any_address),
        cmocka_unit_test(of_several_names_the_plainest_is_taken),
        cmocka_unit_test(hidden_addresses_give_no_functions),
        cmocka_unit_test(generated_code_is_only_trusted_when_fresh),
        cmocka_unit_test(lines_that_make_no_sense_are_skipped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
