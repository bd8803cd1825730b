#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "names/names.h"

/* As `#line` sets them in sample.c. */
enum {
    INTERNAL_LINE = 200,
    EXPORTED_LINE = 300
};

struct module {
    void *bytes;
    size_t size;
    struct names *names;
};

static void module_close(struct module *module)
{
    names_close(module->names);
    munmap(module->bytes, module->size);
}

#define auto_module cleanup_with(module_close) struct module

/* Mapped read-only, so that a write by libelf is a crash. */
static struct module module_open(const char *path)
{
    auto_close int fd = open(path, O_RDONLY);
    struct stat status;
    assert_return_code(fstat(fd, &status), 0);
    struct module module = {.size = status.st_size};
    module.bytes = mmap(NULL, module.size, PROT_READ, MAP_PRIVATE, fd, 0);
    assert_ptr_not_equal(module.bytes, MAP_FAILED);
    module.names = names_open(path, module.bytes, module.size, NULL);
    return module;
}

/* 0 if there is no such symbol. */
static uint64_t address_of(const struct module *module, const char *symbol)
{
    size_t count;
    const struct name *names = names_all(module->names, &count);
    for (size_t i = 0; i < count; i++)
        if (strcmp(names[i].symbol, symbol) == 0)
            return names[i].address;
    return 0;
}

static void assert_shown_as(const struct module *module, const char *alias, const char *expected)
{
    const char *shown = names_symbol(module->names, address_of(module, alias));
    assert_string_equal(shown ?: "(none)", expected);
}

static void assert_defined_at(struct module *module, const char *symbol, uint32_t expected_line)
{
    const char *file;
    uint32_t line;
    assert_true(names_source(module->names, address_of(module, symbol), &file, &line));
    assert_string_equal(file, FIXTURES "/sample.c");
    assert_int_equal(line, expected_line);
}

static void gives_names_and_lines(void **path)
{
    auto_module module = module_open(*path);
    assert_shown_as(&module, "internal", "internal");
    assert_defined_at(&module, "internal", INTERNAL_LINE);
    assert_defined_at(&module, "exported", EXPORTED_LINE);
}

static void gives_names_only(void **path)
{
    auto_module module = module_open(*path);
    assert_shown_as(&module, "internal", "internal");
    assert_shown_as(&module, "exported", "exported");
    const char *file;
    uint32_t line;
    assert_false(names_source(module.names, address_of(&module, "internal"), &file, &line));
}

static void gives_exports_only(void **path)
{
    auto_module module = module_open(*path);
    assert_shown_as(&module, "exported", "exported");
    assert_int_equal(address_of(&module, "internal"), 0);
}

static void prefers_the_expected_alias(void **path)
{
    auto_module module = module_open(*path);
    assert_shown_as(&module, "a_weak", "strong_alias");
    assert_shown_as(&module, "a.localalias", "strong_alias");
    assert_shown_as(&module, "__fetch", "fetch");
    assert_shown_as(&module, "old", "current");
}

static void without_its_dwo_file_the_line_table_serves(void **state)
{
    (void)state;
    auto_module module = module_open(FIXTURES "/pipe-dwo.so");
    assert_defined_at(&module, "exported", EXPORTED_LINE + 2);
}

static void names_are_sorted_distinct_and_without_versions(void **state)
{
    (void)state;
    auto_module module = module_open(FIXTURES "/gcc.so");
    size_t count, exported = 0;
    const struct name *names = names_all(module.names, &count);
    for (size_t i = 0; i < count; i++) {
        assert_true(i == 0 || names[i - 1].address <= names[i].address);
        assert_null(strchr(names[i].symbol, '@'));
        exported += strcmp(names[i].symbol, "exported") == 0;
    }
    assert_int_equal(exported, 1);
    assert_int_equal(address_of(&module, "stream_type"), 0);
}

static void only_the_first_byte_of_a_function_has_its_name(void **state)
{
    (void)state;
    auto_module module = module_open(FIXTURES "/gcc.so");
    assert_null(names_symbol(module.names, address_of(&module, "exported") + 1));
    assert_null(names_symbol(module.names, 0));
    assert_null(names_symbol(module.names, UINT64_MAX));
}

/* libc6-dbg puts it under /usr/lib/debug/.build-id, with compressed sections. */
static void the_c_librarys_debug_file_is_found_by_build_id(void **state)
{
    (void)state;
    Dl_info libc;
    assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &libc));
    auto_module module = module_open(libc.dli_fname);
    const char *file;
    uint32_t line;
    assert_true(names_source(module.names, address_of(&module, "_int_malloc"), &file, &line));
    assert_string_equal(basename(file), "malloc.c");
    assert_shown_as(&module, "__read", "read");
    assert_shown_as(&module, "cfree", "free");
}

/* Returns how many names the bytes give, having read each and asked for its source. */
static size_t count_names(const void *bytes, size_t size)
{
    struct names *names = names_open("damaged.so", bytes, size, NULL);
    size_t count;
    const struct name *all = names_all(names, &count);
    for (size_t i = 0; i < count; i++) {
        const char *file;
        uint32_t line;
        assert_true(strlen(all[i].symbol) > 0);
        if (names_source(names, all[i].address, &file, &line))
            assert_true(line > 0 && file);
    }
    names_close(names);
    return count;
}

static void damage_costs_only_names(void **path)
{
    enum {
        ROUNDS = 2000,
        BYTES_DAMAGED = 16
    };
    auto_module module = module_open(*path);
    auto_free uint8_t *copy = allocate(module.size, 1);
    unsigned seed = 1;
    size_t rounds_with_names = 0;
    for (int round = 0; round < ROUNDS; round++) {
        memcpy(copy, module.bytes, module.size);
        for (int i = 0; i < BYTES_DAMAGED; i++)
            copy[rand_r(&seed) % module.size] = rand_r(&seed);
        rounds_with_names += count_names(copy, module.size) > 0;
    }
    assert_true(rounds_with_names > ROUNDS / 2);
}

static void what_is_not_elf_has_no_names(void **state)
{
    (void)state;
    assert_int_equal(count_names("#!/bin/sh\n", strlen("#!/bin/sh\n")), 0);
    assert_int_equal(count_names("\177ELF", strlen("\177ELF")), 0);
    assert_int_equal(count_names(NULL, 0), 0);
}

static void advice_depends_on_where_the_module_is_from(void **state)
{
    (void)state;
    auto_free char *packaged = names_advice("/usr/bin/sqlite3");
    assert_non_null(strstr(packaged, "sqlite3, set DEBUGINFOD_URLS=https://"));
    auto_free char *own = names_advice("/home/me/a.out");
    assert_non_null(strstr(own, "a.out, build it without stripping"));
}

#define ON_FIXTURE(test, file)                                                                     \
    {                                                                                              \
        .name = #test ": " file, .test_func = (test), .initial_state = FIXTURES "/" file           \
    }

int main(void)
{
    unsetenv("DEBUGINFOD_URLS");
    const struct CMUnitTest tests[] = {
        ON_FIXTURE(gives_names_and_lines, "gcc.so"),
        ON_FIXTURE(gives_names_and_lines, "dwarf4.so"),
        ON_FIXTURE(gives_names_and_lines, "clang.so"),
        ON_FIXTURE(gives_names_and_lines, "compressed.so"),
        ON_FIXTURE(gives_names_and_lines, "zstd.so"),
        ON_FIXTURE(gives_names_and_lines, "beside-zstd.so"),
        ON_FIXTURE(gives_names_and_lines, "split-dwarf.so"),
        ON_FIXTURE(gives_names_and_lines, "split-dwarf4.so"),
        ON_FIXTURE(gives_names_and_lines, "dwz.so"),
        ON_FIXTURE(gives_names_and_lines, "beside.so"),
        ON_FIXTURE(gives_names_and_lines, "subfolder.so"),
        ON_FIXTURE(gives_names_and_lines, "own-name.so"),
        ON_FIXTURE(gives_names_and_lines, "checksum.so"),
        ON_FIXTURE(gives_names_and_lines, "elsewhere/link.so"),
        ON_FIXTURE(gives_names_only, "no-dwarf.so"),
        ON_FIXTURE(gives_names_only, "debugdata.so"),
        ON_FIXTURE(gives_exports_only, "stripped.so"),
        ON_FIXTURE(gives_exports_only, "wrong-checksum.so"),
        ON_FIXTURE(gives_exports_only, "other-build.so"),
        ON_FIXTURE(gives_exports_only, "pipe.so"),
        ON_FIXTURE(gives_exports_only, "cut-debugdata.so"),
        ON_FIXTURE(gives_exports_only, "huge-debugdata.so"),
        ON_FIXTURE(prefers_the_expected_alias, "gcc.so"),
        ON_FIXTURE(prefers_the_expected_alias, "stripped.so"),
        ON_FIXTURE(damage_costs_only_names, "gcc.so"),
        ON_FIXTURE(damage_costs_only_names, "compressed.so"),
        ON_FIXTURE(damage_costs_only_names, "zstd.so"),
        ON_FIXTURE(damage_costs_only_names, "debugdata.so"),
        cmocka_unit_test(without_its_dwo_file_the_line_table_serves),
        cmocka_unit_test(names_are_sorted_distinct_and_without_versions),
        cmocka_unit_test(only_the_first_byte_of_a_function_has_its_name),
        cmocka_unit_test(the_c_librarys_debug_file_is_found_by_build_id),
        cmocka_unit_test(what_is_not_elf_has_no_names),
        cmocka_unit_test(advice_depends_on_where_the_module_is_from),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
