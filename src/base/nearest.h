/* Finds what a mistyped word was meant to be. */
#pragma once

#include <stddef.h>

/* The fewest insertions, deletions, replacements and swaps of neighbours that turn one text into
 * the other, ignoring case. Any distance above `most` is given as `most + 1`, and found quickly. */
size_t edit_distance(const char *from, const char *to, size_t most);

enum {
    NEAREST_MOST = 3 /* more suggestions than this are no help */
};

/* Start with `{.typed = word}`, offer every candidate, then read `words`. */
struct nearest {
    const char *typed;
    const char *words[NEAREST_MOST]; /* the candidates themselves, not copies; the nearest first */
    size_t distances[NEAREST_MOST];
    size_t count;
};

/* Keeps `candidate` if it is among the nearest: a few edits away, or containing the typed word. */
void nearest_offer(struct nearest *nearest, const char *candidate);
