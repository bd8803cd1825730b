/* Follows the recipes of `--args`. */
#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "agent/core/agent.h"
#include "agent/recipe.h"

/* In words from the first argument, as probe_in_c and call_c push them. */
enum {
    SAVED_R9 = -4,
    SAVED_R8 = -3,
    SAVED_RDI = 0,
    SAVED_RSI,
    SAVED_RDX,
    SAVED_RCX,
    SAVED_RAX,
};

/* The kernel copies, so even memory that another thread unmaps meanwhile does no harm. At most a
 * page. Returns the count of bytes, or an enum unfetched. */
static long copy_from_program(void *to, uint64_t address, uint64_t size)
{
    uint64_t room = PAGE_BYTES - address % PAGE_BYTES, first = size < room ? size : room;
    struct iovec local = {to, size};
    struct iovec pages[] = {{(void *)address, first}, {(void *)(address + first), size - first}};
    long copied = kernel_call(SYS_process_vm_readv, kernel_call(SYS_gettid, 0, 0, 0, 0, 0, 0),
                              (uint64_t)&local, 1, (uint64_t)pages, 2, 0);
    return copied >= 0 ? copied : copied == -EFAULT ? UNFETCHED_BAD : UNFETCHED_CONFINED;
}

/* The agent uses no vector register, so they are still the program's. */
static uint64_t real_register(unsigned index)
{
    uint64_t word = 0;
#define READ_IF(n)                                                                                 \
    if (index == (n))                                                                              \
    __asm__ volatile("movq %%xmm" #n ", %0" : "=r"(word))
    READ_IF(0);
    READ_IF(1);
    READ_IF(2);
    READ_IF(3);
    READ_IF(4);
    READ_IF(5);
    READ_IF(6);
    READ_IF(7);
    return word;
}

static uint64_t word_at(unsigned place, const uint64_t *stack, const uint64_t *saved,
                        bool *is_missing)
{
    static const int8_t integers[] = {SAVED_RDI, SAVED_RSI, SAVED_RDX, SAVED_RCX,
                                      SAVED_R8,  SAVED_R9,  SAVED_RAX};
    if (place < PLACE_REAL)
        return saved[integers[place]];
    if (place < PLACE_STACK)
        return real_register(place - PLACE_REAL);
    /* A wrong specification may reach past the top of the stack. */
    const uint64_t *at = stack + 1 + (place - PLACE_STACK);
    uint64_t word = 0;
    if (((uint64_t)(at + 1) - 1) / PAGE_BYTES == (uint64_t)stack / PAGE_BYTES)
        return *at;
    *is_missing |= copy_from_program(&word, (uint64_t)at, sizeof word) != sizeof word;
    return word;
}

static uint8_t *put_pointee(uint8_t *out, const struct fetch *fetch, uint64_t address,
                            uint64_t length)
{
    uint8_t *bytes = out + sizeof(int16_t);
    length = length < fetch->most ? length : fetch->most;
    int16_t count = (int16_t)(address && length ? copy_from_program(bytes, address, length) : 0);
    for (int16_t i = 0; fetch->ends_at_nul && i < count; i++)
        if (!bytes[i]) /* NOLINT(clang-analyzer-core.*): the kernel wrote them */
            count = (int16_t)(i + 1);
    __builtin_memcpy(out, &count, sizeof count);
    return bytes + (count > 0 ? count : 0);
}

void send_values(int32_t distance, const uint64_t *stack, uint64_t stub, const uint64_t *saved)
{
    if (!agent_settings.is_recording)
        return;
    const struct recipe *recipe = (const struct recipe *)(stub - PROBE_RETURN_AT + distance);
    uint8_t *bytes = __builtin_alloca(recipe->size), *out = bytes;
    uint64_t word = (uint64_t)stack - PROBE_DEPTH;
    __builtin_memcpy(out, &word, sizeof word);
    out += sizeof word;
    for (const struct fetch *fetch = recipe->fetches; fetch < recipe->fetches + recipe->count;
         fetch++) {
        bool is_missing = false;
        word = word_at(fetch->place, stack, saved, &is_missing);
        uint64_t length = UINT64_MAX;
        if (fetch->length_place != PLACE_NONE)
            length = word_at(fetch->length_place, stack, saved, &is_missing) &
                     UINT64_MAX >> (64 - 8 * fetch->length_size);
        *out++ = is_missing;
        __builtin_memcpy(out, &word, sizeof word);
        out += sizeof word;
        if (fetch->most)
            out = put_pointee(out, fetch, word, length);
    }
    send_blob(BLOB_VALUES, recipe->label, &(struct piece){bytes, out - bytes}, 1);
}
