#include "patch/plan_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <xxhash.h>

#include "base/parallel.h"

/* A plan that no run has used for this long is most likely of a build that is gone. */
#define UNUSED_SECONDS (14L * 24 * 60 * 60)
/* Looking for such plans at one store in so many is enough. */
#define CLEANING_ODDS 16
/* A smaller file is hashed in less time than it takes to look its hash up. */
#define MEMO_LEAST_BYTES (256 << 10)
#define HASH_DIGITS 16
#define PIECE_BYTES (4 << 20)

struct header {
    uint64_t checksum; /* of all that follows it */
    uint64_t key;
    uint64_t functions, fragments, moves, blocks;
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
                            plan->totals,
                            0};
    buffer_bytes(out, &header, sizeof header);
    buffer_bytes(out, plan->functions.items, header.functions * sizeof(struct plan_function));
    buffer_bytes(out, plan->fragments.items, header.fragments * sizeof(struct plan_fragment));
    buffer_bytes(out, plan->moves.items, header.moves * sizeof(struct move));
    buffer_bytes(out, plan->blocks.items, header.blocks * sizeof(struct plan_block));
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
        header.moves > size || header.blocks > size || header.checksum != checksum_of(start, size))
        return false;
    const uint8_t *functions = cursor_bytes(&file, header.functions * sizeof(struct plan_function));
    const uint8_t *fragments = cursor_bytes(&file, header.fragments * sizeof(struct plan_fragment));
    const uint8_t *moves = cursor_bytes(&file, header.moves * sizeof(struct move));
    const uint8_t *blocks = cursor_bytes(&file, header.blocks * sizeof(struct plan_block));
    if (!functions || !fragments || !moves || !blocks || cursor_left(&file))
        return false;
    vector_reserve_dense(&plan->functions, header.functions);
    vector_reserve_dense(&plan->moves, header.moves);
    vector_append(&plan->functions, functions, header.functions);
    vector_append(&plan->fragments, fragments, header.fragments);
    vector_append(&plan->moves, moves, header.moves);
    vector_append(&plan->blocks, blocks, header.blocks);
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
    const bool choices[] = {options->system_only, options->only_counts, options->is_for_hooks};
    uint64_t hash = XXH3_64bits_withSeed(choices, sizeof choices, hash_of_bytes(folder, image));
    hash = XXH3_64bits_withSeed(options->wants_blocks, options->wants_blocks_count, hash);
    return XXH3_64bits_withSeed(options->entries, options->entry_count * sizeof *options->entries,
                                hash);
}

/* Stands for this build of the planner. 0 if it is unknown. */
static uint64_t hash_of_planner(void)
{
    auto_close int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    struct image self;
    auto_error struct error *err = image_open(fd, &self);
    if (err)
        return 0;
    uint64_t hash = self.build_id[0] ? XXH3_64bits(self.build_id, strlen(self.build_id))
                                     : XXH3_64bits(self.bytes, self.size);
    image_close(&self);
    return hash;
}

/* A plan becomes code in the traced program, so nobody else may have written it. */
static bool is_private(int fd, struct stat *status)
{
    return fstat(fd, status) == 0 && status->st_uid == geteuid() &&
           !(status->st_mode & (S_IWGRP | S_IWOTH));
}

/* Under sudo, HOME may be another user's, who could not use a folder that we made there. */
static void make_folders(char *path)
{
    struct stat parent = {0};
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        if (parent.st_uid == 0 || parent.st_uid == geteuid())
            mkdir(path, S_IRWXU);
        bool exists = stat(path, &parent) == 0;
        *slash = '/';
        if (!exists)
            return;
    }
}

int cache_open_folder(void)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    bool has_cache = cache && cache[0] == '/';
    if (!has_cache && !home)
        return -1;
    auto_free char *path =
        string_format(has_cache ? "%s/fluoro/" : "%s/.cache/fluoro/", has_cache ? cache : home);
    if (access(path, F_OK))
        make_folders(path);
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (folder < 0 || is_private(folder, &status))
        return folder;
    close(folder);
    return -1;
}

static bool load(int folder, const char *name, uint64_t key, const struct image *image,
                 struct plan *plan)
{
    auto_close int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || !is_private(fd, &status) || !S_ISREG(status.st_mode))
        return false;
    void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    if (bytes == MAP_FAILED)
        return false;
    bool loaded = plan_decode(cursor_over(bytes, status.st_size), key, image, plan);
    munmap(bytes, status.st_size);
    if (loaded && time(NULL) - status.st_mtime > UNUSED_SECONDS / 2)
        futimens(fd, NULL);
    return loaded;
}

static void remove_unused(int folder)
{
    DIR *entries = fdopendir(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        struct stat status;
        if (strstr(entry->d_name, ".plan") &&
            fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            time(NULL) - status.st_mtime > UNUSED_SECONDS)
            unlinkat(folder, entry->d_name, 0);
    }
    closedir(entries);
}

void cache_store(int folder, const char *name, const void *bytes, size_t size)
{
    /* Writing past the limit would raise SIGXFSZ. */
    struct rlimit file_size;
    if (getrlimit(RLIMIT_FSIZE, &file_size) || size > file_size.rlim_cur)
        return;
    auto_free char *draft = string_format("%s.%d", name, gettid());
    auto_close int fd =
        openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return;
    auto_error struct error *err = write_all(fd, bytes, size);
    if (err || renameat(folder, draft, folder, name))
        unlinkat(folder, draft, 0);
    if (err)
        remove_unused(folder);
}

static void store(int folder, const char *name, uint64_t key, const struct plan *plan)
{
    auto_vector buffer bytes = {0};
    plan_encode(plan, key, &bytes);
    cache_store(folder, name, bytes.items, bytes.count);
    if (key % CLEANING_ODDS == 0)
        remove_unused(folder);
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
