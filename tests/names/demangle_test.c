#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/memory.h"
#include "names/demangle.h"

static void assert_demangles(const char *symbol, const char *expected)
{
    auto_free char *name = demangle(symbol);
    assert_string_equal(name, expected);
}

static void assert_shortens(const char *name, const char *expected)
{
    auto_free char *shortened = name_without_signature(name);
    assert_string_equal(shortened, expected);
}

static void cxx_symbols_keep_their_parameters(void **state)
{
    (void)state;
    assert_demangles("_ZNK2ns5Shape4areaEi", "ns::Shape::area(int) const");
    assert_demangles("_Z1fIiEvT_", "void f<int>(int)");
    assert_demangles("_Z1fi.cold", "f(int) [clone .cold]");
}

static void rust_symbols_lose_their_hashes(void **state)
{
    (void)state;
    assert_demangles("_ZN4prog4leaf17h0123456789abcdefE", "prog::leaf");
    assert_demangles("_ZN4prog4leaf17h0123456789abcdefE.llvm.123", "prog::leaf");
    assert_demangles("_ZN4prog4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE",
                     "prog::main::{{closure}}");
    assert_demangles("_RNvCs1234abcd_4prog4leaf", "prog::leaf");
    assert_demangles("_RINvCs1234abcd_4prog4leafmEB2_", "prog::leaf::<u32>");
}

static void rust_symbols_keep_their_letters(void **state)
{
    (void)state;
    assert_demangles("_ZN1p13gr$uf6$$udf$e17h0123456789abcdefE", "p::größe");
    assert_demangles("_ZN1p32_$LT$$u540d$..$u1d465$$RF$a$GT$b17h0123456789abcdefE",
                     "p::<名::𝑥&a>b");
    assert_demangles("_ZN1p13a$u1b$$ud800$17h0123456789abcdefE", "p::a$u1b$$ud800$");
}

static void constraints_are_read(void **state)
{
    (void)state;
    assert_demangles("_Z5twiceITk5smalliET_S0_.cold", "int twice<int>(int) [clone .cold]");
    assert_shortens("int f<int>(int) const requires sizeof (T) > 1 && A<T>", "f<int>");
}

static void a_symbol_that_nests_deeply_fits_the_stack(void **state)
{
    (void)state;
    for (int depth = 8000; depth <= 80000; depth *= 10) {
        auto_free char *pointers = memset(allocate(depth + 1, 1), 'P', depth);
        auto_free char *symbol = string_format("_Z1fITk1CiEv%si", pointers);
        auto_free char *name = demangle(symbol);
        assert_true(strlen(name) > (size_t)depth);
    }
}

static void link_time_numbers_go(void **state)
{
    (void)state;
    assert_demangles("builtin_len.lto_priv.0", "builtin_len");
    assert_demangles("f.lto_priv.12.cold", "f.cold");
    assert_demangles("_ZL1fi.llvm.8412", "f(int)");
}

static void other_symbols_stay_as_they_are(void **state)
{
    (void)state;
    const char *symbols[] = {"", "main", "i", "_start", "_Z", "_ZN3cut", "_Read", "f.part.0"};
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        assert_demangles(symbols[i], symbols[i]);
}

static void a_symbol_of_some_kilobytes_is_demangled(void **state)
{
    (void)state;
    enum {
        LENGTH = 3000
    };
    auto_free char *symbol = string_format("_Z%df%0*dv", LENGTH, LENGTH - 1, 0);
    auto_free char *name = string_format("f%0*d()", LENGTH - 1, 0);
    assert_demangles(symbol, name);
}

static void a_symbol_that_stands_for_gigabytes_is_left_mangled(void **state)
{
    (void)state;
    /* Each parameter is a pair of the one before it. */
    auto_free char *symbol = string_copy("_Z1f1PIiiE");
    for (const char *previous = "0123456789ABCDEFGHIJKLMNOPQRSTUV"; *previous; previous++) {
        auto_free char *shorter = symbol;
        symbol = string_format("%sS_IS%c_S%c_E", shorter, *previous, *previous);
    }
    assert_demangles("_Z1f1PIiiES_IS0_S0_E", "f(P<int, int>, P<P<int, int>, P<int, int> >)");
    assert_demangles(symbol, symbol);
    constraints_are_read(state); /* the second demangler too has given up, and still works */
}

static void parameters_qualifiers_and_return_types_go(void **state)
{
    (void)state;
    assert_shortens("void ns::f<int>(int) const", "ns::f<int>");
    assert_shortens("A::f(void (*)(int)) const volatile &&", "A::f");
    assert_shortens("(anonymous namespace)::f()", "(anonymous namespace)::f");
    assert_shortens("std::pair<int, int> const& f<unsigned int>()", "f<unsigned int>");
    assert_shortens("std::enable_if<(1)<(2), void>::type f<int>()", "f<int>");
    assert_shortens("void (*f<int>(int))(char)", "f<int>");
    assert_shortens("auto A::f() const::{lambda(auto:1)#1}::operator()<int>(int) const",
                    "A::f() const::{lambda(auto:1)#1}::operator()<int>");
    assert_shortens("non-virtual thunk to A::f()", "non-virtual thunk to A::f");
}

static void operators_keep_their_symbols(void **state)
{
    (void)state;
    assert_shortens("A::operator()(int)", "A::operator()");
    assert_shortens("A::operator()", "A::operator()");
    assert_shortens("A<int>::operator->() const", "A<int>::operator->");
    assert_shortens("operator>(A, A)", "operator>");
    assert_shortens("bool ns::operator< <int>(A<int>, A<int>)", "ns::operator< <int>");
    assert_shortens("S& operator>><char>(S&, char)", "operator>><char>");
    assert_shortens("operator new[](unsigned long)", "operator new[]");
    assert_shortens("A::operator int<int>()", "A::operator int<int>");
    assert_shortens("my_operator f<int>()", "f<int>");
}

static void clone_suffixes_go(void **state)
{
    (void)state;
    assert_shortens("f(int) [clone .isra.0] [clone .cold]", "f");
    assert_shortens("parse.constprop.0.isra.0", "parse");
    assert_shortens("parse.cold", "parse");
}

static void names_without_a_signature_stay_whole(void **state)
{
    (void)state;
    const char *names[] = {"",
                           "main",
                           "libz.so.1+0x1a40",
                           ")",
                           "()",
                           "<prog::A as core::ops::Drop>::drop",
                           "core::ptr::drop_in_place<(A, B)>"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_shortens(names[i], names[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cxx_symbols_keep_their_parameters),
        cmocka_unit_test(rust_symbols_lose_their_hashes),
        cmocka_unit_test(rust_symbols_keep_their_letters),
        cmocka_unit_test(constraints_are_read),
        cmocka_unit_test(a_symbol_that_nests_deeply_fits_the_stack),
        cmocka_unit_test(link_time_numbers_go),
        cmocka_unit_test(other_symbols_stay_as_they_are),
        cmocka_unit_test(a_symbol_of_some_kilobytes_is_demangled),
        cmocka_unit_test(a_symbol_that_stands_for_gigabytes_is_left_mangled),
        cmocka_unit_test(parameters_qualifiers_and_return_types_go),
        cmocka_unit_test(operators_keep_their_symbols),
        cmocka_unit_test(clone_suffixes_go),
        cmocka_unit_test(names_without_a_signature_stay_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
