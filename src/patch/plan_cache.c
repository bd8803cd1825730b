#include "patch/plan_cache.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <xxhash.h>

#include "base/parallel.h"
#include "sys/cache_folder.h"
#include "sys/descriptor.h"
#include "target/process.h"

/* A smaller file is hashed in less time than it takes to look its hash up. */
#define MEMO_LEAST_BYTES (256 << 10)
#define HASH_DIGITS 16
#define PIECE_BYTES (4 << 20)

struct header {
    uint64_t checksum; /* of all that follows it */
    uint64_t key;
    uint64_t functions, fragments, moves, blocks, ties;
    struct plan_totals totals;
    uint32_t padding;
};

static uint64_t checksum_of(const uint8_t *file, size_t size)
{
    return XXH3_64bits(file + sizeof(uint64_t), size - sizeof(uint64_t));
}

void plan_encode(const struct plan *plan, uint64_t key, buffer *out)
{
    struct header header = {0,
                            key,
                            plan->functions.count,
                            plan->fragments.count,
                            plan->moves.count,
                            plan->blocks.count,
                            plan->ties.count,
                            plan->totals,
                            0};
    vector_reserve(out, sizeof header + header.functions * sizeof(struct plan_function) +
                            header.fragments * sizeof(struct plan_fragment) +
                            header.moves * sizeof(struct move) +
                            header.blocks * sizeof(struct plan_block) +
                            header.ties * sizeof(struct plan_tie));
    buffer_bytes(out, &header, sizeof header);
    buffer_bytes(out, plan->functions.items, header.functions * sizeof(struct plan_function));
    buffer_bytes(out, plan->fragments.items, header.fragments * sizeof(struct plan_fragment));
    buffer_bytes(out, plan->moves.items, header.moves * sizeof(struct move));
    buffer_bytes(out, plan->blocks.items, header.blocks * sizeof(struct plan_block));
    buffer_bytes(out, plan->ties.items, header.ties * sizeof(struct plan_tie));
    header.checksum = checksum_of(out->items, out->count);
    memcpy(out->items, &header, sizeof header);
}

bool plan_decode(struct cursor file, uint64_t key, const struct image *image, struct plan *plan)
{
    *plan = (struct plan){0};
    struct header header;
    size_t size = cursor_left(&file);
    const uint8_t *start = cursor_bytes(&file, sizeof header);
    if (!start)
        return false;
    memcpy(&header, start, sizeof header);
    if (header.key != key || header.functions > size || header.fragments > size ||
        header.moves > size || header.blocks > size || header.ties > size ||
        header.checksum != checksum_of(start, size))
        return false;
    const uint8_t *functions = cursor_bytes(&file, header.functions * sizeof(struct plan_function));
    const uint8_t *fragments = cursor_bytes(&file, header.fragments * sizeof(struct plan_fragment));
    const uint8_t *moves = cursor_bytes(&file, header.moves * sizeof(struct move));
    const uint8_t *blocks = cursor_bytes(&file, header.blocks * sizeof(struct plan_block));
    const uint8_t *ties = cursor_bytes(&file, header.ties * sizeof(struct plan_tie));
    if (!functions || !fragments || !moves || !blocks || !ties || cursor_left(&file))
        return false;
    vector_reserve_dense(&plan->functions, header.functions);
    vector_reserve_dense(&plan->moves, header.moves);
    vector_append(&plan->functions, functions, header.functions);
    vector_append(&plan->fragments, fragments, header.fragments);
    vector_append(&plan->moves, moves, header.moves);
    vector_append(&plan->blocks, blocks, header.blocks);
    vector_append(&plan->ties, ties, header.ties);
    plan->totals = header.totals;
    if (plan_is_well_formed(plan, image))
        return true;
    plan_free(plan);
    return false;
}

struct hashing {
    const struct image *image;
    uint64_t *hashes;
};

static void hash_piece(void *context, size_t piece)
{
    const struct hashing *hashing = context;
    size_t at = piece * PIECE_BYTES;
    hashing->hashes[piece] =
        XXH3_64bits(hashing->image->bytes + at, MIN(hashing->image->size - at, PIECE_BYTES));
}

static uint64_t hash_in_pieces(const struct image *image)
{
    size_t count = image->size / PIECE_BYTES + 1;
    auto_free uint64_t *hashes = allocate(count, sizeof *hashes);
    parallel_for(count, hash_piece, &(struct hashing){image, hashes});
    return XXH3_64bits(hashes, count * sizeof *hashes);
}

/* A build id doesn't tell a stripped file from its original, nor from a copy that was edited. The
 * hash of a file that hasn't changed is kept as the target of a link. */
static uint64_t hash_of_bytes(int folder, const struct image *image)
{
    if (!image->stamp || !image->build_id[0] || image->size < MEMO_LEAST_BYTES)
        return hash_in_pieces(image);
    auto_free char *name =
        string_format("%s-%016" PRIx64 ".plan-hash", image->build_id, image->stamp);
    char digits[HASH_DIGITS + 1] = "";
    if (readlinkat(folder, name, digits, HASH_DIGITS) == HASH_DIGITS)
        return strtoull(digits, NULL, 16);
    uint64_t hash = hash_in_pieces(image);
    snprintf(digits, sizeof digits, "%016" PRIx64, hash);
    if (symlinkat(digits, folder, name))
        unlinkat(folder, name, 0);
    return hash;
}

static uint64_t hash_of_input(int folder, const struct image *image,
                              const struct plan_options *options)
{
    const bool choices[] = {options->system_only, options->omits_exits, options->is_for_hooks,
                            options->widens_entries};
    uint64_t hash = XXH3_64bits_withSeed(choices, sizeof choices, hash_of_bytes(folder, image));
    hash = XXH3_64bits_withSeed(options->wants_blocks, options->wants_blocks_count, hash);
    return XXH3_64bits_withSeed(options->entries, options->entry_count * sizeof *options->entries,
                                hash);
}

/* Stands for this build of the planner. 0 if it is unknown. */
static uint64_t hash_of_planner(void)
{
    auto_close int fd = own_program_open();
    struct image self;
    auto_error struct error *err = image_open(fd, &self);
    if (err)
        return 0;
    uint64_t hash = self.build_id[0] ? XXH3_64bits(self.build_id, strlen(self.build_id))
                                     : XXH3_64bits(self.bytes, self.size);
    image_close(&self);
    return hash;
}

static bool load(int folder, const char *name, uint64_t key, const struct image *image,
                 struct plan *plan)
{
    size_t size;
    auto_close int fd = cache_open_file(folder, name, &size);
    void *bytes = fd < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return false;
    bool loaded = plan_decode(cursor_over(bytes, size), key, image, plan);
    munmap(bytes, size);
    return loaded;
}

static void store(int folder, const char *name, uint64_t key, const struct plan *plan)
{
    auto_vector buffer bytes = {0};
    plan_encode(plan, key, &bytes);
    cache_store(folder, name, bytes.items, bytes.count);
}

void plan_cache_get(const struct image *image, const struct plan_options *options,
                    struct plan *plan)
{
    uint64_t planner = hash_of_planner();
    auto_close int folder = planner ? cache_open_folder() : -1;
    if (folder < 0) {
        plan_make(image, options, plan);
        return;
    }
    uint64_t input = hash_of_input(folder, image, options);
    auto_free char *name = string_format("%s-%016" PRIx64 ".plan",
                                         image->build_id[0] ? image->build_id : "anonymous", input);
    if (load(folder, name, input ^ planner, image, plan))
        return;
    plan_make(image, options, plan);
    store(folder, name, input ^ planner, plan);
}
