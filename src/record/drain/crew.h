/* Drains on several threads at once, in shifts, when one doesn't keep up.
 *
 * In a shift each traced thread belongs to one of the crew, who has an encoder of its own. They
 * take turns with everything else, but not for the three things that take the time: nesting plain
 * calls, compressing, and giving chunks back. Every block is written when a shift begins and ends,
 * and a shift ends at an event that concerns two threads, so the file's order holds. */
#pragma once

#include "record/drain/tasks.h"

struct crew;

struct crew *crew_new(void);
void crew_free(struct crew *crew);

/* Works one shift, unless the last round shows that it wouldn't help. */
void crew_help(struct crew *crew, struct tasks *tasks);
