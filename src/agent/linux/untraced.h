/* Tells the recorder what runs untraced, and why. It needs no answer, so it works where a request
 * can't be made. */
#pragma once

#include "agent/core/agent.h"

#pragma GCC visibility push(hidden)

/* Why `request` has just failed; UNTRACED_NONE if the recording is over anyway. */
enum untraced_cause cause_of_refusal(void);

/* `path` is the program's pointer. The report, which may be NULL, is for retract_report. */
struct untraced_report *report_program(enum untraced_cause cause, uint64_t path);
struct untraced_report *report_code(enum untraced_cause cause);
void retract_report(struct untraced_report *report);

void report_library(enum untraced_cause cause, uint32_t fd);
void report_process(enum untraced_cause cause);
/* Once for all that a process starts. */
void report_threads(enum untraced_cause cause);

#pragma GCC visibility pop
