/* Test traces with all that sources other than probes can record. */
#pragma once

#include "support/recording.h"

/* As recording_play, with more words:
 *
 *     !text   an event       c=2.5    counter c      >7 -7 <7   flow 7 begins, passes, ends
 *     frame                  arg5     an argument    k:a:b      a kernel sample of 100 ns
 *     blocks  preempted  runs         on processor 1            klost  4 kernel records are lost
 *     $read(  a system call  %f(      an import      switches   says that they were recorded
 *     f#9     9 calls of f that were only counted
 */
void recording_play_sources(struct recording *recording, const char *script);

struct recording recording_with_sources(const char *script);
