#include "patch/edits.h"

#include <errno.h>

#include "target/process.h"

/* Small enough to stay in the cache. */
#define RUN_MOST_BYTES (16L * PAGE_BYTES)
/* Edits are in order but for islands, which lie at most this far from their doors. */
#define EDIT_DISORDER (2 * (SHORT_JUMP_BACK + INSN_MOST_BYTES))

void edits_add(edit_list *edits, uint32_t offset, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += INSN_MOST_BYTES) {
        struct edit edit = {.address = offset + done, .size = MIN(size - done, INSN_MOST_BYTES)};
        memcpy(edit.bytes, (const char *)bytes + done, edit.size);
        vector_push(edits, edit);
    }
}

struct pass {
    struct edited_memory memory;
    const edit_list *edits;
    /* `file` has the bytes of the run, or is NULL. */
    struct error *(*take_run)(struct pass *pass, struct range run, const uint8_t *file);
    uint8_t bytes[RUN_MOST_BYTES];
};

/* Returns whether that changed any byte. */
static bool overlay(struct pass *pass, struct range run)
{
    int64_t start = (int64_t)(run.start - pass->memory.start),
            size = (int64_t)(run.end - run.start);
    bool has_changed = false;
    for (size_t i = vector_lower_bound(pass->edits, address, start - EDIT_DISORDER);
         i < pass->edits->count; i++) {
        const struct edit *edit = &pass->edits->items[i];
        int64_t at = edit->address - start;
        if (at > size + EDIT_DISORDER)
            break;
        for (int64_t k = MAX(at, 0); k < MIN(at + edit->size, size); k++) {
            has_changed |= pass->bytes[k] != edit->bytes[k - at];
            pass->bytes[k] = edit->bytes[k - at];
        }
    }
    return has_changed;
}

/* A debugger, another hook or a newer file may be there. */
static struct error *check_run(struct pass *pass, struct range run, const uint8_t *file)
{
    size_t size = run.end - run.start;
    struct error *err = tracee_read(pass->memory.tracee, run.start, pass->bytes, size);
    if (!err && (file ? memcmp(pass->bytes, file, size) != 0 : overlay(pass, run)))
        return error_hint(error_numbered(EBUSY, "its code in memory differs from its file"),
                          "remove the breakpoint or the other hook that is there");
    return err;
}

static struct error *write_run(struct pass *pass, struct range run, const uint8_t *file)
{
    size_t size = run.end - run.start;
    struct error *err = NULL;
    if (file)
        memcpy(pass->bytes, file, size);
    else
        err = tracee_read(pass->memory.tracee, run.start, pass->bytes, size);
    return err || !overlay(pass, run)
               ? err
               : tracee_write(pass->memory.tracee, run.start, pass->bytes, size);
}

static struct error *undo_run(struct pass *pass, struct range run, const uint8_t *file)
{
    return tracee_write(pass->memory.tracee, run.start, file, run.end - run.start);
}

static struct error *take_pages(struct pass *pass, struct range pages)
{
    const struct image *image = pass->memory.image;
    if (!image)
        return pass->take_run(pass, pages, NULL);
    struct error *err = NULL;
    uint64_t bias = pass->memory.start - image->code_span.start;
    vector_each (segment, &image->segments) {
        uint64_t start = segment->address + bias;
        struct range run = {MAX(pages.start, start), MIN(pages.end, start + segment->file_size)};
        if (!err && segment->executable && run.start < run.end)
            err = pass->take_run(pass, run, image_at(image, run.start - bias).at);
    }
    return err;
}

static struct error *make_pass(struct edited_memory memory, const edit_list *edits,
                               struct error *(*take_run)(struct pass *, struct range,
                                                         const uint8_t *))
{
    if (!edits->count)
        return NULL;
    uint64_t first = ALIGN_DOWN(memory.start, PAGE_BYTES), skipped = memory.start - first;
    size_t pages = (skipped + vector_last(edits)->address + EDIT_DISORDER) / PAGE_BYTES + 2;
    auto_free bool *is_edited = allocate(pages, sizeof *is_edited);
    vector_each (edit, edits)
        is_edited[(skipped + edit->address) / PAGE_BYTES] =
            is_edited[(skipped + edit->address + edit->size - 1) / PAGE_BYTES] = true;
    auto_free struct pass *pass = reallocate(NULL, 1, sizeof *pass);
    pass->memory = memory;
    pass->edits = edits;
    pass->take_run = take_run;
    struct error *err = NULL;
    for (size_t page = 0, end; !err && page < pages; page = MAX(end, page + 1)) {
        for (end = page; is_edited[end] && (end - page) * PAGE_BYTES < RUN_MOST_BYTES;)
            end++;
        if (end > page)
            err = take_pages(pass,
                             (struct range){first + page * PAGE_BYTES, first + end * PAGE_BYTES});
    }
    return err;
}

struct error *edits_check(struct edited_memory memory, const edit_list *edits)
{
    return make_pass(memory, edits, check_run);
}

struct error *edits_write(struct edited_memory memory, const edit_list *edits)
{
    return make_pass(memory, edits, write_run);
}

struct error *edits_undo(struct edited_memory memory, const edit_list *edits)
{
    return make_pass(memory, edits, undo_run);
}
