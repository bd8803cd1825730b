/* What `record` says on stderr. */
#pragma once

#include "record/lifecycle/record.h"

#define DEFAULT_OUTPUT "trace.fluoro"

void say_attached(const struct record_options *options, size_t processes, uint64_t paused_ns);
void say_outliving(size_t processes);
void print_summary(const struct record_options *options, const struct record_result *result);
