/* What the stepper needs of the kernel besides ptrace's plain requests. For this folder only. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether a set in /proc/TID/status, such as SigCgt, holds the signal. */
bool signal_is_in(int tid, const char *set, int signal);

/* The address of the word that names the thread's restartable sequence, or 0. */
uint64_t sequence_word_of(int tid);
