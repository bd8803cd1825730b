/* Puts into words what the agent says that it let run untraced. */
#pragma once

#include "agent/protocol.h"
#include "source/notes.h"

void untraced_take_reports(struct shared *shared, struct notes *notes);
