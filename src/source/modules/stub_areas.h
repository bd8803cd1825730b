/* Reads the agent's tables of stubs from a process that may be running. */
#pragma once

#include "patch/install.h"

/* Leaves the list as it is if the process is gone. */
void stub_areas_read(int tid, uint64_t agent, area_list *areas);

/* The one whose stubs hold `address`, or NULL. */
const struct stub_area *stub_area_at(const area_list *areas, uint64_t address);

/* The last point at or before `address`, after the one before it. False if there is none. */
bool stub_points_at(int tid, const struct stub_area *area, uint64_t address,
                    struct point points[2]);
