#include <elf.h>
#include <sys/mman.h>

#include "source/kernel/kcore.h"
#include "support/test.h"

#define TEXT_64 0xffffffff81000000
#define TEXT_32 0xc1000000
#define SEGMENT_BYTES 32

static uint8_t byte_at(uint64_t address)
{
    return address * 7 + (address >> 8);
}

/* A note comes first, and the segments' bytes lie in the file in reverse order. */
#define DEFINE_CORE(bits)                                                                          \
    static buffer core_##bits(const uint64_t *addresses, size_t count)                             \
    {                                                                                              \
        Elf##bits##_Shdr section = {.sh_info = count + 1};                                         \
        Elf##bits##_Phdr segment = {.p_type = PT_NOTE, .p_vaddr = 0x1000, .p_filesz = 16};         \
        Elf##bits##_Ehdr header = {                                                                \
            .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS##bits, ELFDATA2LSB},          \
            .e_type = ET_CORE,                                                                     \
            .e_shoff = sizeof header,                                                              \
            .e_phoff = sizeof header + sizeof section,                                             \
            .e_phentsize = sizeof segment,                                                         \
            .e_phnum = MIN(count + 1, PN_XNUM)};                                                   \
        buffer file = {0};                                                                         \
        buffer_bytes(&file, &header, sizeof header);                                               \
        buffer_bytes(&file, &section, sizeof section);                                             \
        buffer_bytes(&file, &segment, sizeof segment);                                             \
        size_t end = file.count + count * (sizeof segment + SEGMENT_BYTES);                        \
        for (size_t i = 0; i < count; i++) {                                                       \
            segment = (Elf##bits##_Phdr){.p_type = PT_LOAD,                                        \
                                         .p_flags = PF_R | PF_W | PF_X,                            \
                                         .p_offset = end - (i + 1) * SEGMENT_BYTES,                \
                                         .p_vaddr = addresses[i],                                  \
                                         .p_filesz = SEGMENT_BYTES};                               \
            buffer_bytes(&file, &segment, sizeof segment);                                         \
        }                                                                                          \
        for (size_t i = count; i--;)                                                               \
            for (size_t at = 0; at < SEGMENT_BYTES; at++)                                          \
                vector_push(&file, byte_at(addresses[i] + at));                                    \
        return file;                                                                               \
    }

DEFINE_CORE(32)
DEFINE_CORE(64)

static struct error *open_bytes(const buffer *file, struct kcore *kcore)
{
    int fd = memfd_create("kcore", 0);
    assert_succeeds(write_all(fd, file->items, file->count));
    return kcore_open(fd, kcore);
}

static void close_bytes(struct kcore *kcore)
{
    close(kcore->fd);
    kcore_close(kcore);
}

static void assert_reads(const struct kcore *kcore, uint64_t address, size_t size, size_t expected)
{
    uint8_t bytes[4 * SEGMENT_BYTES];
    assert_int_equal(kcore_read(kcore, address, bytes, size), expected);
    for (size_t i = 0; i < expected; i++)
        assert_int_equal(bytes[i], byte_at(address + i));
}

static void check_edges(buffer (*core)(const uint64_t *, size_t), uint64_t text, uint64_t top)
{
    const uint64_t last = top - SEGMENT_BYTES + 1;
    auto_vector buffer file = core((uint64_t[]){text + SEGMENT_BYTES, last, text, 0}, 4);
    struct kcore kcore;
    assert_succeeds(open_bytes(&file, &kcore));
    assert_reads(&kcore, text, SEGMENT_BYTES, SEGMENT_BYTES);
    assert_reads(&kcore, text + SEGMENT_BYTES - 3, 10, 10);
    assert_reads(&kcore, text + 2 * SEGMENT_BYTES - 1, 10, 1);
    assert_reads(&kcore, text + 2 * SEGMENT_BYTES, 10, 0);
    assert_reads(&kcore, text - 1, 10, 0);
    assert_reads(&kcore, top - 3, 10, 4);
    assert_reads(&kcore, 0x1000, 10, 0); /* the note's address */
    close_bytes(&kcore);
}

TEST(a_range_is_read_as_far_as_segments_hold_it)
{
    check_edges(core_64, TEXT_64, UINT64_MAX);
    check_edges(core_32, TEXT_32, UINT32_MAX);
}

TEST(there_may_be_more_segments_than_the_header_can_count)
{
    enum {
        COUNT = 70000
    };
    static uint64_t addresses[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        addresses[i] = TEXT_32 + i * 0x100;
    auto_vector buffer narrow = core_32(addresses, COUNT), wide = core_64(addresses, COUNT);
    for (int i = 0; i < 2; i++) {
        struct kcore kcore;
        assert_succeeds(open_bytes(i ? &wide : &narrow, &kcore));
        assert_reads(&kcore, addresses[COUNT - 1] + 2, 8, 8);
        close_bytes(&kcore);
    }
}

TEST(a_cut_file_is_refused_or_read_as_far_as_it_goes)
{
    auto_vector buffer file = core_64((uint64_t[]){TEXT_64}, 1);
    const size_t headers = file.count - SEGMENT_BYTES;
    while (file.count--) {
        struct kcore kcore;
        auto_error struct error *err = open_bytes(&file, &kcore);
        assert_int_equal(err != NULL, file.count < headers);
        assert_reads(&kcore, TEXT_64, SEGMENT_BYTES, err ? 0 : file.count - headers);
        close_bytes(&kcore);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_range_is_read_as_far_as_segments_hold_it),
        cmocka_unit_test(there_may_be_more_segments_than_the_header_can_count),
        cmocka_unit_test(a_cut_file_is_refused_or_read_as_far_as_it_goes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
