/* Sends data of any length as a run of marks. */
#include "agent/core/agent.h"

/* Spreads the serial numbers of different threads, as a fiber may move in the middle of a blob. */
#define SERIAL_SPREAD 0x9e3779b1U

struct packer {
    uint32_t site, filled;
    struct __attribute__((packed)) {
        uint64_t first;
        uint32_t rest;
    } data;
};

static void send_packed(struct packer *packer)
{
    agent_record_data(packer->data.first, packer->site, packer->data.rest);
    packer->filled = 0;
}

static void pack(struct packer *packer, struct piece piece)
{
    const uint8_t *at = piece.bytes;
    for (size_t left = piece.size; left;) {
        size_t step = !packer->filled && left >= BLOB_DATA_BYTES ? BLOB_DATA_BYTES : 1;
        if (step == 1)
            ((uint8_t *)&packer->data)[packer->filled] = *at;
        else
            __builtin_memcpy(&packer->data, at, BLOB_DATA_BYTES);
        at += step;
        left -= step;
        if ((packer->filled += step) == BLOB_DATA_BYTES)
            send_packed(packer);
    }
}

void send_blob(enum blob_type type, uint64_t number, const struct piece *pieces, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += pieces[i].size;
    if (size > BLOB_MOST_BYTES) {
        type = BLOB_LOST;
        size = count = 0;
    }
    struct channel *channel = current_channel();
    uint32_t serial = (uint32_t)((uint64_t)channel / sizeof *channel) * SERIAL_SPREAD +
                      __atomic_fetch_add(&channel->blobs_sent, 1, __ATOMIC_RELAXED);
    agent_record_value(blob_label(type, size), MARK_SITE(MARK_BLOB, serial));
    struct packer packer = {MARK_SITE(MARK_BLOB_DATA, serial), sizeof number, {number, 0}};
    for (size_t i = 0; i < count; i++)
        pack(&packer, pieces[i]);
    if (packer.filled)
        send_packed(&packer);
}

/* Untraced, the program would not have touched these bytes. */
bool may_read(uint64_t address, uint64_t size)
{
    if (size > BLOB_MOST_BYTES || address + size < address)
        return false;
    for (uint64_t page = address - address % PAGE_BYTES; size && page < address + size;
         page += PAGE_BYTES)
        if (!is_readable(page))
            return false;
    return true;
}

static void mark_caller(uint64_t return_address)
{
    const struct stub_area *area = area_with_code(return_address);
    if (area)
        agent_record_data(area->module, SITE(SITE_MARK, MARK_CALLER), 0);
}

void agent_on_payload(uint32_t site, const uint64_t *stack, uint64_t stub,
                      const uint64_t arguments[3])
{
    enum blob_type type = site >> SITE_KIND_BITS;
    const uint64_t *span = arguments + (type == BLOB_TYPED_EVENT);
    if ((int32_t)site < 0)
        send_values((int32_t)site, stack, stub, arguments);
    else if (type == BLOB_ARGUMENT)
        send_blob(type, arguments[0], NULL, 0);
    else if (type == BLOB_STEPS)
        request_steps(stack);
    else if (type == BLOB_CALLER)
        mark_caller(*stack);
    else if (may_read(span[0], span[1]))
        send_blob(type, type == BLOB_TYPED_EVENT ? arguments[0] : 0,
                  &(struct piece){(const void *)span[0], span[1]}, 1);
    else
        send_blob(BLOB_LOST, 0, NULL, 0);
}
