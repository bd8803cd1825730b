/* Puts the agent and a module's stubs into a process that is held still. */
#pragma once

#include "plan/stubs.h"
#include "target/process.h"
#include "target/shared_memory.h"
#include "target/tracee.h"

const struct agent_header *agent_header(void);

/* Maps the agent and the shared memory, and gives the thread its channel. `agent` is the agent's
 * address. */
must_check struct error *install_agent(struct tracee *tracee, const struct shared_memory *memory,
                                       uint32_t channel, uint64_t cookie, bool has_loader,
                                       uint64_t *agent);

/* A module, and how it is to be patched. Of `request`, the address and the routines are left open.
 */
struct installation {
    const struct image *image;
    const struct plan *plan;
    struct stub_request request;
    uint32_t module; /* what the agent calls it in requests */
    bool keeps_undo; /* so that it can be left as it was */
};

/* Patches a module that no thread is running yet. After a failure, its code is as it was. */
must_check struct error *install_stubs(struct tracee *tracee, uint64_t agent,
                                       struct installation what);

/* Gives a module its own code back, with every other thread held still. The stubs stay, for threads
 * that are in them. */
must_check struct error *uninstall_stubs(struct tracee *tracee, const struct image *image,
                                         uint64_t bias, struct range stubs);

/* The steps of those, for a process that is running. */

/* Another thread may take the room between our finding it and mapping it. */
#define INSTALL_MOST_TRIES 8

typedef VECTOR(struct stub_area) area_list;

/* No thread may be in the agent. */
must_check struct error *install_clock(struct tracee *tracee, uint64_t agent, bool is_coarse);
must_check struct error *install_agent_code(struct tracee *tracee, uint64_t *agent);
must_check struct error *install_options(struct tracee *tracee, uint64_t agent,
                                         const struct agent_options *options);
/* `shared_at` is the shared memory's address in the process. */
void install_channel(struct tracee *tracee, struct shared *shared, uint64_t shared_at,
                     uint32_t channel);

/* 0 if there is nothing to patch. */
size_t install_size_bound(const struct installation *what);
must_check struct error *install_take_room(struct rooms *rooms, const struct image *image,
                                           uint64_t bias, size_t size, uint64_t *address);
void install_make_room_for_undo(struct stub_area *area, const struct stubs *stubs);
must_check struct error *install_write_undo(struct tracee *tracee, const struct image *image,
                                            const struct plan *plan, const struct stubs *stubs,
                                            const struct stub_area *area);
must_check struct error *install_write_area(struct tracee *tracee, const struct stubs *stubs,
                                            const struct stub_area *area);
struct routines agent_routines(uint64_t agent, bool is_standalone);
must_check struct error *install_find_room(struct tracee *tracee, const struct image *image,
                                           uint64_t bias, size_t size, uint64_t *address);
struct stub_area install_area_of(const struct stubs *stubs, const struct image *image,
                                 uint64_t bias, uint32_t module);
must_check struct error *install_map_area(struct tracee *tracee, const struct stubs *stubs,
                                          const struct stub_area *area);
must_check struct error *install_read_areas(struct tracee *tracee, uint64_t agent,
                                            area_list *areas);
/* Adds it to the agent's table, and gives the address of its entry. */
must_check struct error *install_register_area(struct tracee *tracee, uint64_t agent,
                                               const struct stub_area *area, uint64_t *entry);
uint64_t install_area_at(uint64_t agent, size_t index);

must_check struct error *install_set_recording(struct tracee *tracee, uint64_t agent,
                                               bool is_recording);
