/* Puts the agent into a process, and keeps its list of the areas of stubs. */
#pragma once

#include "plan/stubs.h"
#include "target/process.h"
#include "target/shared_memory.h"
#include "target/tracee.h"

const struct agent_header *agent_header(void);
struct routines agent_routines(uint64_t agent, bool is_standalone);

/* Maps the agent and the shared memory, and gives the thread its channel. `agent` is the agent's
 * address. */
must_check struct error *install_agent(struct tracee *tracee, const struct shared_memory *memory,
                                       uint32_t channel, uint64_t cookie, bool has_loader,
                                       uint64_t *agent);

/* The steps of that, for a process that is running. */

must_check struct error *install_agent_code(struct tracee *tracee, bool has_coarse_clock,
                                            uint64_t *agent);
/* Gives the agent the coarse clock, for good. All threads are held. */
must_check struct error *install_without_counter(const tracee_list *threads, struct shared *shared,
                                                 uint64_t agent);
must_check struct error *install_options(struct tracee *tracee, uint64_t agent,
                                         const struct agent_options *options);
/* `shared_at` is the shared memory's address in the process. */
void install_channel(struct tracee *tracee, struct shared *shared, uint64_t shared_at,
                     uint32_t channel);
must_check struct error *install_set_recording(struct tracee *tracee, uint64_t agent,
                                               bool is_recording);

/* The program may have written anything over these. */
typedef VECTOR(struct stub_area) area_list;

/* The process may be running. If it is gone, this leaves the list as it is. */
bool stub_areas_read(int tid, uint64_t agent, area_list *areas);
/* The one whose stubs hold `address`, or NULL. */
const struct stub_area *stub_area_at(const area_list *areas, uint64_t address);
/* Puts it in the place `index` of the agent's list, which then has `count` places. */
must_check struct error *area_register(struct tracee *tracee, uint64_t agent, size_t index,
                                       size_t count, const struct stub_area *area);
must_check struct error *area_set_use(struct tracee *tracee, uint64_t agent, size_t index,
                                      bool is_restored, bool is_superseded);

/* The last point at or before `address`, after the one before it. False if there is none. */
bool stub_points_at(int tid, const struct stub_area *area, uint64_t address,
                    struct point points[2]);
/* The address in the code for which there is a point at `address` in the stubs, or 0. */
uint64_t stub_original_at(int tid, const struct stub_area *area, uint64_t address);

static inline bool area_is_current(const struct stub_area *area)
{
    return area->code_end && !area->is_superseded;
}

static inline bool area_has_stub(const struct stub_area *area, uint64_t address)
{
    return area->code_end && address - area->start < area->points;
}
