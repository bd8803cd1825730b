/* Counts, sorts and formats made-up words: a guest with functions of every size, many of them the C
 * library's. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROUNDS = 40,
    WORDS = 60000,
    BUCKETS = 4096,
    LONGEST = 12,
};

struct entry {
    struct entry *next;
    char *word;
    unsigned count;
};

static struct entry *buckets[BUCKETS], *sorted[WORDS];
static uint32_t seed = 1;

static uint32_t random_below(uint32_t limit)
{
    seed = seed * 1664525 + 1013904223;
    return (seed >> 8) % limit;
}

static uint32_t mix(uint32_t hash, char letter)
{
    return (hash ^ letter) * 16777619;
}

static uint32_t hash_of(const char *word)
{
    uint32_t hash = 0;
    while (*word)
        hash = mix(hash, *word++);
    return hash;
}

static void make_word(char *word)
{
    for (uint32_t left = 2 + random_below(1 + random_below(LONGEST - 2)); left; left--)
        *word++ = (char)('a' + random_below(3));
    *word = 0;
}

static struct entry *entry_for(const char *word, size_t *count)
{
    struct entry **first = &buckets[hash_of(word) % BUCKETS];
    for (struct entry *entry = *first; entry; entry = entry->next)
        if (strcmp(entry->word, word) == 0)
            return entry;
    struct entry *entry = malloc(sizeof *entry);
    *entry = (struct entry){*first, strdup(word), 0};
    return sorted[(*count)++] = *first = entry;
}

static int more_first(const void *left, const void *right)
{
    const struct entry *a = *(struct entry *const *)left, *b = *(struct entry *const *)right;
    return a->count != b->count ? (int)(b->count - a->count) : strcmp(a->word, b->word);
}

static uint32_t round_of_words(void)
{
    char text[2 * LONGEST];
    size_t count = 0;
    uint32_t sum = 0;
    for (int i = 0; i < WORDS; i++) {
        make_word(text);
        entry_for(text, &count)->count++;
    }
    qsort(sorted, count, sizeof sorted / WORDS, more_first);
    for (size_t i = 0; i < count; i++) {
        snprintf(text, sizeof text, "%s %u", sorted[i]->word, sorted[i]->count);
        sum += hash_of(text);
        free(sorted[i]->word);
        free(sorted[i]);
    }
    memset(buckets, 0, sizeof buckets);
    return sum;
}

int main(void)
{
    for (int round = 0; round < ROUNDS; round++)
        printf("%u\n", round_of_words());
    return 0;
}
