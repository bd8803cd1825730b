#include "base/nearest.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "base/memory.h"

enum {
    /* With more edits than one in three letters, words no longer look alike. */
    LETTERS_PER_EDIT = 3,
    /* Shorter words are contained in too many others. */
    SHORTEST_CONTAINED = 3,
};

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

size_t edit_distance(const char *from, const char *to, size_t most)
{
    size_t from_length = strlen(from);
    size_t to_length = strlen(to);
    if (MAX(from_length, to_length) - MIN(from_length, to_length) > most)
        return most + 1;

    /* Cell j of row i is the distance between the first i and the first j letters. */
    size_t width = to_length + 1;
    auto_free size_t *cells = allocate(3 * width, sizeof *cells);
    for (size_t j = 0; j < width; j++)
        cells[j] = j;
    for (size_t i = 1; i <= from_length; i++) {
        size_t *row = &cells[i % 3 * width];
        const size_t *above = &cells[(i + 2) % 3 * width];
        const size_t *two_above = &cells[(i + 1) % 3 * width];
        size_t least = row[0] = i;
        for (size_t j = 1; j < width; j++) {
            size_t replaced = above[j - 1] + !same_letter(from[i - 1], to[j - 1]);
            row[j] = MIN(replaced, MIN(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(from[i - 1], to[j - 2]) &&
                same_letter(from[i - 2], to[j - 1]))
                row[j] = MIN(row[j], two_above[j - 2] + 1);
            least = MIN(least, row[j]);
        }
        if (least > most)
            return most + 1;
    }
    return MIN(cells[from_length % 3 * width + to_length], most + 1);
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
    size_t length = strlen(nearest->typed);
    size_t most = MAX(length / LETTERS_PER_EDIT, 1);
    size_t distance = edit_distance(nearest->typed, candidate, most);
    if (distance > most) {
        if (length < SHORTEST_CONTAINED || !strcasestr(candidate, nearest->typed))
            return;
        distance = strlen(candidate) - length;
    }
    for (size_t i = 0; i < nearest->count; i++)
        if (strcmp(nearest->words[i], candidate) == 0)
            return;

    size_t place = nearest->count;
    while (place && nearest->distances[place - 1] > distance)
        place--;
    if (place == NEAREST_MOST)
        return;
    nearest->count = MIN(nearest->count + 1, NEAREST_MOST);
    for (size_t i = nearest->count - 1; i > place; i--) {
        nearest->words[i] = nearest->words[i - 1];
        nearest->distances[i] = nearest->distances[i - 1];
    }
    nearest->words[place] = candidate;
    nearest->distances[place] = distance;
}
