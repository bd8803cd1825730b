/* Our own threads, and how they wait. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Starts a thread that takes no signal, but for its own faults. */
bool own_thread_start(pthread_t *thread, void *(*run)(void *argument), void *argument);
/* Makes the calling thread give way to others. */
void own_thread_give_way(void);
/* For good: it runs only where a processor has nothing else to do, or very nearly so. */
void own_thread_use_idle_time(void);
/* Its waits end on time, also where another thread has the processor. */
void own_thread_be_punctual(void);

/* A bell is a word that threads of any process can wait on. */
void bell_ring(_Atomic uint32_t *bell);
void bell_wake(_Atomic uint32_t *bell);
/* Whether anybody was waiting. */
bool bell_wake_one(_Atomic uint32_t *bell);
/* Returns at once if it no longer holds `seen`. */
void bell_wait(_Atomic uint32_t *bell, uint32_t seen, uint64_t most_ns);
