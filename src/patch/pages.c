#include "patch/pages.h"

#include "os/process.h"

struct page {
    uint64_t address;
    uint8_t before[PAGE_BYTES], after[PAGE_BYTES];
};

static struct page *page_at(struct pages *pages, uint64_t address)
{
    uint64_t *known = map_insert(&pages->by_number, address / PAGE_BYTES);
    if (*known)
        return (struct page *)*known;
    struct page *page = allocate(1, sizeof *page);
    *known = (uint64_t)page;
    page->address = ALIGN_DOWN(address, PAGE_BYTES);
    if (!pages->error)
        pages->error = tracee_read(pages->tracee, page->address, page->before, PAGE_BYTES);
    memcpy(page->after, page->before, PAGE_BYTES);
    return page;
}

static size_t in_page(uint64_t address, size_t size)
{
    return MIN(size, PAGE_BYTES - address % PAGE_BYTES);
}

bool pages_held(struct pages *pages, uint64_t address, const void *bytes, size_t size)
{
    for (size_t done = 0, step; done < size; done += step, address += step) {
        step = in_page(address, size - done);
        if (memcmp(page_at(pages, address)->before + address % PAGE_BYTES,
                   (const char *)bytes + done, step) != 0)
            return false;
    }
    return true;
}

void pages_read(struct pages *pages, uint64_t address, void *bytes, size_t size)
{
    for (size_t done = 0, step; done < size; done += step, address += step) {
        step = in_page(address, size - done);
        memcpy((char *)bytes + done, page_at(pages, address)->before + address % PAGE_BYTES, step);
    }
}

void pages_write(struct pages *pages, uint64_t address, const void *bytes, size_t size)
{
    for (size_t done = 0, step; done < size; done += step, address += step) {
        step = in_page(address, size - done);
        memcpy(page_at(pages, address)->after + address % PAGE_BYTES, (const char *)bytes + done,
               step);
    }
}

static struct page *changed_page(const struct pages *pages, size_t index)
{
    struct page *page = (struct page *)pages->by_number.entries[index].value;
    return page && memcmp(page->before, page->after, PAGE_BYTES) != 0 ? page : NULL;
}

struct error *pages_commit(struct pages *pages)
{
    struct error *err = take(pages->error);
    size_t done = 0;
    for (const struct page *page; !err && done < pages->by_number.capacity; done++)
        if ((page = changed_page(pages, done)))
            err = tracee_write(pages->tracee, page->address, page->after, PAGE_BYTES);
    for (const struct page *page; err && done--;)
        if ((page = changed_page(pages, done)))
            error_free(tracee_write(pages->tracee, page->address, page->before, PAGE_BYTES));
    return err;
}

void pages_free(struct pages *pages)
{
    for (size_t i = 0; i < pages->by_number.capacity; i++)
        free((void *)pages->by_number.entries[i].value);
    map_free(&pages->by_number);
    error_free(take(pages->error));
}
