#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "patch/plan_cache.h"
#include "plan/subject.h"

#define KEY 1
#define NOBODY 65534

struct cache {
    char root[sizeof "/tmp/fluoro-test-XXXXXX"];
    char *folder;
    struct subject subject;
};

/* The planner reports progress, and the cache doesn't. */
struct witness {
    struct progress progress;
    bool has_planned;
};

static int make_cache(void **state)
{
    struct cache *cache = *state = allocate(1, sizeof *cache);
    *cache = (struct cache){.root = "/tmp/fluoro-test-XXXXXX"};
    assert_non_null(mkdtemp(cache->root));
    cache->folder = string_format("%s/fluoro", cache->root);
    cache->subject = subject_of(ASSEMBLE(
        FUNCTION MARK "add eax, [rip + 3f]" MARK "js 2f; .rept 30; add eax, 1000; .endr; 2:" MARK
                      "ret" DATA "3: .long 1"));
    return setenv("XDG_CACHE_HOME", cache->root, true);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static int remove_cache(void **state)
{
    struct cache *cache = *state;
    int failed = nftw(cache->root, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
    subject_free(&cache->subject);
    free(cache->folder);
    free(cache);
    return failed;
}

static void note_planning(struct progress *self, const char *task, uint64_t done, uint64_t total)
{
    (void)task, (void)done, (void)total;
    ((struct witness *)self)->has_planned = true;
}

/* Either way the plan must be the right one. */
static bool comes_from_cache(const struct cache *cache)
{
    struct witness witness = {.progress = {note_planning}};
    const struct plan *right = &cache->subject.plan;
    struct plan plan;
    plan_cache_get(&cache->subject.image, &(struct plan_options){.progress = &witness.progress},
                   &plan);
    assert_int_equal(plan.moves.count, right->moves.count);
    assert_memory_equal(plan.moves.items, right->moves.items,
                        plan.moves.count * sizeof(struct move));
    plan_free(&plan);
    return !witness.has_planned;
}

static char *store_plan(const struct cache *cache)
{
    assert_false(comes_from_cache(cache));
    assert_true(comes_from_cache(cache));
    auto_free char *pattern = string_format("%s/*", cache->folder);
    glob_t found;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 1);
    char *path = string_copy(found.gl_pathv[0]);
    globfree(&found);
    return path;
}

static bool decodes(const buffer *file, size_t size, uint64_t key, const struct image *image)
{
    struct plan plan;
    bool decoded = plan_decode(cursor_over(file->items, size), key, image, &plan);
    plan_free(&plan);
    return decoded;
}

TEST(plan_of_other_bytes_is_not_used)
{
    struct cache *cache = *state;
    free(store_plan(cache));
    cache->subject.file.items[SAMPLE_START + SAMPLE_PAGE]++;
    assert_false(comes_from_cache(cache));
}

TEST(plan_for_other_options_is_not_used)
{
    struct cache *cache = *state;
    struct plan plan;
    plan_cache_get(&cache->subject.image, &(struct plan_options){.system_only = true}, &plan);
    plan_free(&plan);
    assert_false(comes_from_cache(cache));
}

TEST(damaged_plan_is_replaced)
{
    auto_free char *path = store_plan(*state);
    assert_int_equal(truncate(path, 100), 0);
    assert_false(comes_from_cache(*state));
    assert_true(comes_from_cache(*state));
}

TEST(plan_that_others_can_write_is_not_used)
{
    auto_free char *path = store_plan(*state);
    assert_int_equal(chmod(path, 0660), 0);
    assert_false(comes_from_cache(*state));
}

TEST(plan_of_another_user_is_not_used)
{
    auto_free char *path = store_plan(*state);
    if (chown(path, NOBODY, NOBODY))
        skip_because("only root can give a file away");
    assert_false(comes_from_cache(*state));
}

TEST(folder_that_others_can_write_is_not_used)
{
    struct cache *cache = *state;
    free(store_plan(cache));
    assert_int_equal(chmod(cache->folder, 0777), 0);
    assert_false(comes_from_cache(cache));
}

TEST(no_folder_is_made_in_another_users_home)
{
    struct cache *cache = *state;
    if (chown(cache->root, NOBODY, NOBODY))
        skip_because("only root can give a folder away");
    assert_false(comes_from_cache(cache));
    assert_int_not_equal(access(cache->folder, F_OK), 0);
}

TEST(limit_on_the_size_of_files_only_costs_time)
{
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1, before.rlim_max}), 0);
    bool was_cached = comes_from_cache(*state);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &before), 0);
    assert_false(was_cached || comes_from_cache(*state));
}

TEST(link_or_pipe_in_place_of_a_plan_is_not_followed)
{
    struct cache *cache = *state;
    auto_free char *path = store_plan(cache);
    auto_free char *elsewhere = string_format("%s/elsewhere", cache->root);
    assert_int_equal(rename(path, elsewhere) || symlink(elsewhere, path), 0);
    assert_false(comes_from_cache(cache));
    assert_int_equal(unlink(path) || mkfifo(path, 0600), 0);
    assert_false(comes_from_cache(cache));
}

TEST(cache_that_cannot_be_made_only_costs_time)
{
    setenv("XDG_CACHE_HOME", "/dev/null", true);
    assert_false(comes_from_cache(*state));
    assert_false(comes_from_cache(*state));
}

TEST(file_that_is_cut_changed_or_under_another_key_does_not_decode)
{
    const struct subject *subject = &((struct cache *)*state)->subject;
    auto_vector buffer file = {0};
    plan_encode(&subject->plan, KEY, &file);
    assert_true(decodes(&file, file.count, KEY, &subject->image));
    assert_false(decodes(&file, file.count, KEY + 1, &subject->image));
    for (size_t at = 0; at < file.count; at++) {
        assert_false(decodes(&file, at, KEY, &subject->image));
        file.items[at] ^= 1;
        assert_false(decodes(&file, file.count, KEY, &subject->image));
        file.items[at] ^= 1;
    }
}

static void assert_refused_with(const struct subject *subject, struct move *move,
                                struct move spoilt)
{
    struct move good = *move;
    *move = spoilt;
    auto_vector buffer file = {0};
    plan_encode(&subject->plan, KEY, &file);
    assert_false(decodes(&file, file.count, KEY, &subject->image));
    *move = good;
}

#define assert_refused_if(subject, mark, change)                                                   \
    do {                                                                                           \
        struct move spoilt = *marked_move(subject, mark);                                          \
        spoilt.change;                                                                             \
        assert_refused_with(subject, marked_move(subject, mark), spoilt);                          \
    } while (0)

TEST(plan_that_does_not_fit_the_code_is_refused_despite_its_checksum)
{
    const struct subject *subject = &((struct cache *)*state)->subject;
    assert_refused_if(subject, 0, length--);
    assert_refused_if(subject, 0, relative_at = 0);
    assert_refused_if(subject, 0, function = 1);
    assert_refused_if(subject, 0, group = NO_INDEX);
    assert_refused_if(subject, 0, detail = 0x66);
    assert_refused_if(subject, 0, probes = PROBE_EXIT_IF_OUTSIDE);
    assert_refused_if(subject, 1, target--);
    assert_refused_if(subject, 2, door = DOOR_NEAR);
    assert_refused_if(subject, 2, kind = 0);
    assert_refused_if(subject, 2, address++);
}

TEST(a_large_file_is_hashed_again_only_when_its_stamp_changes)
{
    struct cache *cache = *state;
    struct subject *subject = &cache->subject;
    vector_resize(&subject->file, 5 << 20);
    image_close(&subject->image);
    assert_succeeds(image_parse(subject->file.items, subject->file.count, &subject->image));
    strcpy(subject->image.build_id, "ab");
    subject->image.stamp = 1;
    assert_false(comes_from_cache(cache));
    ++*vector_last(&subject->file);
    assert_true(comes_from_cache(cache));
    subject->image.stamp = 2;
    assert_false(comes_from_cache(cache));
    subject->image.stamp = 3;
    assert_true(comes_from_cache(cache));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(plan_of_other_bytes_is_not_used, make_cache, remove_cache),
        cmocka_unit_test_setup_teardown(plan_for_other_options_is_not_used, make_cache,
                                        remove_cache),
        cmocka_unit_test_setup_teardown(damaged_plan_is_replaced, make_cache, remove_cache),
        cmocka_unit_test_setup_teardown(plan_that_others_can_write_is_not_used, make_cache,
                                        remove_cache),
        cmocka_unit_test_setup_teardown(plan_of_another_user_is_not_used, make_cache, remove_cache),
        cmocka_unit_test_setup_teardown(folder_that_others_can_write_is_not_used, make_cache,
                                        remove_cache),
        cmocka_unit_test_setup_teardown(no_folder_is_made_in_another_users_home, make_cache,
                                        remove_cache),
        cmocka_unit_test_setup_teardown(limit_on_the_size_of_files_only_costs_time, make_cache,
                                        remove_cache),
        cmocka_unit_test_setup_teardown(link_or_pipe_in_place_of_a_plan_is_not_followed, make_cache,
                                        remove_cache),
        cmocka_unit_test_setup_teardown(cache_that_cannot_be_made_only_costs_time, make_cache,
                                        remove_cache),
        cmocka_unit_test_setup_teardown(
            file_that_is_cut_changed_or_under_another_key_does_not_decode, make_cache,
            remove_cache),
        cmocka_unit_test_setup_teardown(
            plan_that_does_not_fit_the_code_is_refused_despite_its_checksum, make_cache,
            remove_cache),
        cmocka_unit_test_setup_teardown(a_large_file_is_hashed_again_only_when_its_stamp_changes,
                                        make_cache, remove_cache),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
