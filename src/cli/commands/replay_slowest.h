/* fluoro replay --slowest: one call explained on one screen. */
#pragma once

#include "analysis/durations.h"
#include "cli/options/reading.h"

/* Fails if no call matches. Free `*wanted` and `durations` also after an error. */
must_check struct error *find_slowest(const struct reading *reading,
                                      const struct selection *selection, const char *glob,
                                      bool **wanted, struct durations *durations);

must_check struct error *replay_slowest(const struct reading *reading,
                                        const struct selection *selection, const char *glob);
