#include "export/spool.h"

#include <sys/mman.h>

#include "cli/running.h"
#include "support/test.h"

enum {
    PARTS = 5,
    /* Of a kilobyte on average, and so more than the spool holds in memory. */
    WRITES = 60000,
    LONGEST_WRITE = 2000,
};

/* Also appends the parts, one after another, to `expected`. */
static struct error *write_randomly(int fd, buffer *expected)
{
    struct sink sink = {.fd = fd};
    struct spool spool = {.sink = &sink};
    buffer parts[PARTS] = {0};
    uint64_t seed = 1;
    char text[LONGEST_WRITE];
    for (size_t i = 0; i < WRITES; i++) {
        size_t part = random_below(&seed, PARTS);
        size_t size = random_below(&seed, sizeof text);
        memset(text, 'a' + (int)(i % 26), size);
        buffer_bytes(spool_part(&spool, part), text, size);
        buffer_bytes(&parts[part], text, size);
        sink_drain(&sink);
    }
    spool_close(&spool);
    for (size_t part = 0; part < PARTS; part++) {
        buffer_bytes(expected, parts[part].items, parts[part].count);
        vector_free(&parts[part]);
    }
    uint64_t written;
    return sink_close(&sink, NULL, &written);
}

TEST(parts_come_out_whole_and_in_order_through_the_file)
{
    auto_close int fd = memfd_create("out", MFD_CLOEXEC);
    auto_vector buffer expected = {0};
    setenv("TMPDIR", ".", true);
    assert_succeeds(write_randomly(fd, &expected));
    auto_free char *written = text_in(fd);
    assert_int_equal(strlen(written), expected.count);
    assert_true(memcmp(written, expected.items, expected.count) == 0);
}

TEST(a_missing_folder_fails_the_export_and_is_named)
{
    auto_close int fd = memfd_create("out", MFD_CLOEXEC);
    auto_vector buffer expected = {0};
    setenv("TMPDIR", "./missing", true);
    auto_error struct error *error = write_randomly(fd, &expected);
    assert_true(error && strstr(error->message, "./missing") && strstr(error->hint, "TMPDIR"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parts_come_out_whole_and_in_order_through_the_file),
        cmocka_unit_test(a_missing_folder_fails_the_export_and_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
