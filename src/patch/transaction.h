/* Makes one process match the table. Nothing else changes a module's code.
 *
 * What is installed is kept in the process itself, so a fork takes it along. Stubs never move or
 * go while their module is there, so a thread that is in them is always safe. A change toggles
 * probes in the stubs and opens or closes doors; where the stubs lack a probe, the module gets a
 * new area of them, which supersedes the last.
 *
 * Current kernels let only the thread that is attached write code, and Yama only an ancestor
 * attach. So a process that we launched is changed from the calling thread, and one that we
 * attached to from a shield; see held.h. */
#pragma once

#include "patch/installation.h"
#include "target/held.h"

struct transaction {
    const struct patch_table *table;
    int tid; /* any thread of the process */
    int pid; /* or 0 until it is held */
    uint64_t agent;
    area_list areas;
    VECTOR(struct installation *) installations;
    tracee_list held; /* thread `tid` first */
    bool holds_first; /* and not the caller */
    uint64_t paused_ns;
};

#define auto_transaction cleanup_with(transaction_close)

/* `agent` may be 0 until the stubs are built. It needs closing after a failure too. */
must_check struct error *transaction_open(struct transaction *transaction,
                                          const struct patch_table *table, int tid, uint64_t agent);
/* Lets go of the threads that it has stopped. */
void transaction_close(struct transaction *transaction);

/* The installation wants what the table says, and the hooks that it has. */
struct installation *transaction_add(struct transaction *transaction, struct module_patch *patch,
                                     uint64_t bias, bool is_fresh);
/* The same for the module whose doors lead to one of its `areas`. NULL if none do. */
struct installation *transaction_add_area(struct transaction *transaction,
                                          const struct stub_area *area);

/* Opens it with the module whose doors lead to the stubs at `stubs`. */
must_check struct error *transaction_open_on(struct transaction *transaction,
                                             const struct patch_table *table, int tid,
                                             uint64_t agent, uint64_t stubs,
                                             struct installation **installation);

/* For a process whose thread `tid` waits for us; `thread` is that one if the caller holds it, or
 * NULL. All the installations change or none does, and the threads stay held until it is closed. */
must_check struct error *transaction_apply(struct transaction *transaction, struct tracee *thread);

/* For one that runs, which is held only for moments. An installation can fail by itself. */
must_check struct error *transaction_apply_running(struct transaction *transaction);

/* That of the first installation that has failed, or NULL. */
must_check struct error *transaction_take_error(struct transaction *transaction);

/* The steps of the last, for an attach or a detach that has work of its own between them. */

typedef struct error *held_work(void *context, const tracee_list *threads);

/* Holds no more than `most` threads for the work. */
must_check struct error *transaction_hold(struct transaction *transaction, size_t most,
                                          held_work *work, void *context);
/* Maps room for the stubs that are missing. `also` is done in the same hold, and may be NULL. */
must_check struct error *transaction_map(struct transaction *transaction, held_work *also,
                                         void *context);
/* Does all that needs no hold: builds and writes the stubs, and lists the other changes. */
must_check struct error *transaction_prepare(struct transaction *transaction);
/* These need every thread held. The first changes nothing. */
void transaction_check(struct transaction *transaction, struct tracee *thread);
must_check struct error *transaction_commit(struct transaction *transaction,
                                            const tracee_list *threads);
