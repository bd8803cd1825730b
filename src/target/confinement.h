/* A thread's own sandbox, as it binds the system calls that we make it do. Filters that we run
 * under ourselves don't count: they allow what we need. */
#pragma once

#include "agent/confinement.h"
#include "target/tracee.h"

/* Refuses a running process whose filters we can't read, unless they are trusted. */
must_check struct error *process_check_confinement(int pid, bool is_trusted);

/* False if a sandbox forbids one of them the cycle counter, and to ask for it as well. */
bool threads_have_counter(const tracee_list *threads);

/* For a thread that has lost its channel in an exec: what the agent had seen until then. The store
 * must outlive the hold. */
void tracee_recall_confinement(struct tracee *tracee, const struct filter_store *store,
                               uint32_t confinement);

/* Its confinement as a number in this store, for a new channel. */
uint32_t tracee_copy_confinement(struct tracee *tracee, struct filter_store *store);
