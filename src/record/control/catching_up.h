/* Makes running processes match the table, where none of their threads has asked for it. */
#pragma once

#include "record/control/supervisor.h"

/* Patches a module that has come late, if one is ready, and takes out the probes that the drain has
 * chosen for the budget. */
void catch_up(struct supervisor *supervisor);
