#include "patch/edits.h"

#include "os/process.h"

/* Edits are written in runs of pages, small enough to stay in the cache. */
#define RUN_MOST_PAGES 64

/* A run of pages with edits, as the image's addresses. */
typedef VECTOR(struct range) range_list;

static void find_runs(const struct image *image, const struct stubs *stubs, range_list *runs)
{
    uint64_t first_page = image->code_span.start / PAGE_BYTES;
    size_t pages = image->code_span.end / PAGE_BYTES - first_page + 1;
    auto_free bool *dirty = allocate(pages, sizeof *dirty);
    vector_each (edit, &stubs->edits) {
        uint64_t address = image->code_span.start + edit->address;
        dirty[address / PAGE_BYTES - first_page] = true;
        dirty[(address + edit->size - 1) / PAGE_BYTES - first_page] = true;
    }
    vector_each (segment, &image->segments) {
        uint64_t end = segment->address + segment->file_size;
        for (uint64_t at = segment->address; segment->executable && at < end;) {
            uint64_t next = MIN(ALIGN_DOWN(at, PAGE_BYTES) + PAGE_BYTES, end);
            struct range *last = runs->count ? vector_last(runs) : NULL;
            bool joins = last && last->end == at && at != segment->address &&
                         at - last->start < (uint64_t)RUN_MOST_PAGES * PAGE_BYTES;
            if (dirty[at / PAGE_BYTES - first_page] && joins)
                last->end = next;
            else if (dirty[at / PAGE_BYTES - first_page])
                vector_push(runs, (struct range){at, next});
            at = next;
        }
    }
}

/* A debugger, another hook or a newer file may be there. */
static struct error *check_unchanged(struct tracee *tracee, const struct image *image,
                                     uint64_t bias, const range_list *runs, uint8_t *scratch)
{
    vector_each (run, runs) {
        struct error *err = tracee_read(tracee, run->start + bias, scratch, run->end - run->start);
        if (err)
            return err;
        if (memcmp(scratch, image_at(image, run->start).at, run->end - run->start) != 0)
            return error_new("its code in memory differs from its file");
    }
    return NULL;
}

/* Edits are in order but for islands, which lie at most this far from their doors. */
#define EDIT_DISORDER (2 * (SHORT_JUMP_BACK + INSN_MOST_BYTES))

static struct error *write_edits(struct tracee *tracee, const struct image *image, uint64_t bias,
                                 const struct stubs *stubs, const range_list *runs,
                                 uint8_t *scratch)
{
    size_t first = 0;
    vector_each (run, runs) {
        int64_t start = (int64_t)(run->start - image->code_span.start),
                size = (int64_t)(run->end - run->start);
        memcpy(scratch, image_at(image, run->start).at, size);
        while (first < stubs->edits.count &&
               stubs->edits.items[first].address < start - EDIT_DISORDER)
            first++;
        for (size_t i = first; i < stubs->edits.count; i++) {
            const struct edit *edit = &stubs->edits.items[i];
            int64_t at = edit->address - start;
            if (at > size + EDIT_DISORDER)
                break;
            for (int64_t k = MAX(at, 0); k < MIN(at + edit->size, size); k++)
                scratch[k] = edit->bytes[k - at];
        }
        struct error *err = tracee_write(tracee, run->start + bias, scratch, size);
        if (err) {
            for (const struct range *done = runs->items; done <= run; done++)
                error_free(tracee_write(tracee, done->start + bias, image_at(image, done->start).at,
                                        done->end - done->start));
            return err;
        }
    }
    return NULL;
}

struct error *edits_check(struct tracee *tracee, const struct image *image, uint64_t bias,
                          const struct stubs *stubs)
{
    auto_vector range_list runs = {0};
    auto_free uint8_t *scratch = reallocate(NULL, RUN_MOST_PAGES + 1, PAGE_BYTES);
    find_runs(image, stubs, &runs);
    return check_unchanged(tracee, image, bias, &runs, scratch);
}

struct error *edits_write(struct tracee *tracee, const struct image *image, uint64_t bias,
                          const struct stubs *stubs)
{
    auto_vector range_list runs = {0};
    auto_free uint8_t *scratch = reallocate(NULL, RUN_MOST_PAGES + 1, PAGE_BYTES);
    find_runs(image, stubs, &runs);
    return write_edits(tracee, image, bias, stubs, &runs, scratch);
}
