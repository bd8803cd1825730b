#include "patch/pages.h"

#include "target/process.h"

#define SCATTERED_BYTES 512

struct page {
    uint64_t address;
    size_t changed_start, changed_end;
    uint8_t *after;
    uint8_t before[];
};

static size_t page_size(const struct pages *pages)
{
    return pages->are_scattered ? SCATTERED_BYTES : PAGE_BYTES;
}

static struct page *page_at(struct pages *pages, uint64_t address)
{
    uint64_t *known = map_insert(&pages->by_number, address / page_size(pages));
    if (*known)
        return (struct page *)*known;
    if (pages->used == pages->all.count)
        vector_push(&pages->all, reallocate(NULL, 1, sizeof(struct page) + 2 * page_size(pages)));
    struct page *page = pages->all.items[pages->used++];
    *known = (uint64_t)page;
    page->address = ALIGN_DOWN(address, page_size(pages));
    page->changed_start = page_size(pages);
    page->changed_end = 0;
    page->after = page->before + page_size(pages);
    if (!pages->error)
        pages->error = tracee_read(pages->tracee, page->address, page->before, page_size(pages));
    if (pages->error)
        memset(page->before, 0, page_size(pages));
    memcpy(page->after, page->before, page_size(pages));
    return page;
}

static size_t in_page(const struct pages *pages, uint64_t address, size_t size)
{
    return MIN(size, page_size(pages) - address % page_size(pages));
}

bool pages_held(struct pages *pages, uint64_t address, const void *bytes, size_t size)
{
    for (size_t done = 0, step; done < size; done += step, address += step) {
        step = in_page(pages, address, size - done);
        if (memcmp(page_at(pages, address)->before + address % page_size(pages),
                   (const char *)bytes + done, step) != 0)
            return false;
    }
    return true;
}

void pages_read(struct pages *pages, uint64_t address, void *bytes, size_t size)
{
    for (size_t done = 0, step; done < size; done += step, address += step) {
        step = in_page(pages, address, size - done);
        memcpy((char *)bytes + done, page_at(pages, address)->before + address % page_size(pages),
               step);
    }
}

void pages_write(struct pages *pages, uint64_t address, const void *bytes, size_t size)
{
    for (size_t done = 0, step; done < size; done += step, address += step) {
        struct page *page = page_at(pages, address);
        size_t at = address % page_size(pages);
        step = in_page(pages, address, size - done);
        memcpy(page->after + at, (const char *)bytes + done, step);
        page->changed_start = MIN(page->changed_start, at);
        page->changed_end = MAX(page->changed_end, at + step);
    }
}

/* `bytes` are the page's, from before or after. */
static struct error *write_changed(const struct pages *pages, const struct page *page,
                                   const uint8_t *bytes)
{
    size_t at = page->changed_start, size = page->changed_end - at;
    return page->changed_end && memcmp(page->before + at, page->after + at, size) != 0
               ? tracee_write(pages->tracee, page->address + at, bytes + at, size)
               : NULL;
}

struct error *pages_commit(struct pages *pages)
{
    struct error *err = take(pages->error);
    struct page **all = pages->all.items;
    size_t done = 0;
    for (; !err && done < pages->used; done++)
        err = write_changed(pages, all[done], all[done]->after);
    while (err && done--)
        error_free(write_changed(pages, all[done], all[done]->before));
    return err;
}

void pages_forget(struct pages *pages)
{
    pages->used = 0;
    map_free(&pages->by_number);
    error_free(take(pages->error));
}

void pages_free(struct pages *pages)
{
    pages_forget(pages);
    vector_each (page, &pages->all)
        free(*page);
    vector_free(&pages->all);
}
