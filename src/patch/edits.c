#include "patch/edits.h"

#include <stdatomic.h>

#include "base/parallel.h"
#include "target/process.h"

/* Edits are written in runs of pages, small enough to stay in the cache. */
#define RUN_MOST_PAGES 16
#define BYTES_PER_THREAD (512 << 10)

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

/* Runs are shared out among threads, as most of the time goes to the kernel's copying of pages. */
struct pass {
    struct tracee *tracee;
    const struct image *image;
    uint64_t bias;
    const struct stubs *stubs;
    struct error *(*take_run)(const struct pass *pass, struct range run, uint8_t *scratch);
    range_list runs;
    atomic_size_t next;
    struct error *_Atomic failure;
};

static void take_runs(void *context, size_t worker)
{
    (void)worker;
    struct pass *pass = context;
    auto_free uint8_t *scratch = reallocate(NULL, RUN_MOST_PAGES + 1, PAGE_BYTES);
    for (size_t i; !pass->failure && (i = pass->next++) < pass->runs.count;) {
        struct error *err = pass->take_run(pass, pass->runs.items[i], scratch);
        if (err)
            error_free(atomic_exchange(&pass->failure, err));
    }
}

static struct error *make_pass(struct pass *pass, enum edit_threads threads)
{
    find_runs(pass->image, pass->stubs, &pass->runs);
    uint64_t bytes = 0;
    vector_each (run, &pass->runs)
        bytes += run->end - run->start;
    /* Opens the memory before the threads need it. */
    struct error *err = tracee_write(pass->tracee, 0, NULL, 0);
    if (!err)
        parallel_for(threads == ON_MANY_THREADS ? bytes / BYTES_PER_THREAD + 1 : 1, take_runs,
                     pass);
    return err ? err : pass->failure;
}

/* A debugger, another hook or a newer file may be there. */
static struct error *check_run(const struct pass *pass, struct range run, uint8_t *scratch)
{
    size_t size = run.end - run.start;
    struct error *err = tracee_read(pass->tracee, run.start + pass->bias, scratch, size);
    if (!err && memcmp(scratch, image_at(pass->image, run.start).at, size) != 0)
        return error_new("its code in memory differs from its file");
    return err;
}

/* Edits are in order but for islands, which lie at most this far from their doors. */
#define EDIT_DISORDER (2 * (SHORT_JUMP_BACK + INSN_MOST_BYTES))

static struct error *write_run(const struct pass *pass, struct range run, uint8_t *scratch)
{
    const struct stubs *stubs = pass->stubs;
    int64_t start = (int64_t)(run.start - pass->image->code_span.start),
            size = (int64_t)(run.end - run.start);
    memcpy(scratch, image_at(pass->image, run.start).at, size);
    for (size_t i = vector_lower_bound(&stubs->edits, address, start - EDIT_DISORDER);
         i < stubs->edits.count; i++) {
        const struct edit *edit = &stubs->edits.items[i];
        int64_t at = edit->address - start;
        if (at > size + EDIT_DISORDER)
            break;
        for (int64_t k = MAX(at, 0); k < MIN(at + edit->size, size); k++)
            scratch[k] = edit->bytes[k - at];
    }
    return tracee_write(pass->tracee, run.start + pass->bias, scratch, size);
}

struct error *edits_check(struct tracee *tracee, const struct image *image, uint64_t bias,
                          const struct stubs *stubs, enum edit_threads threads)
{
    struct pass pass = {tracee, image, bias, stubs, .take_run = check_run};
    struct error *err = make_pass(&pass, threads);
    vector_free(&pass.runs);
    return err;
}

struct error *edits_write(struct tracee *tracee, const struct image *image, uint64_t bias,
                          const struct stubs *stubs, enum edit_threads threads)
{
    struct pass pass = {tracee, image, bias, stubs, .take_run = write_run};
    struct error *err = make_pass(&pass, threads);
    pass.runs.count = err ? MIN(pass.next, pass.runs.count) : 0;
    vector_each (run, &pass.runs)
        error_free(tracee_write(tracee, run->start + bias, image_at(image, run->start).at,
                                run->end - run->start));
    vector_free(&pass.runs);
    return err;
}
