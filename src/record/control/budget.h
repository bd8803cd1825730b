/* `--budget`: holds the slowdown by muting the hottest small functions. The drain watches the calls
 * and chooses; the supervisor's thread takes the probes out. */
#pragma once

#include "record/control/supervisor.h"

struct budget;

/* `share` is of the time that the program would take untraced. It rings the doorbell when it has
 * chosen. */
struct budget *budget_open(double share, struct shared *shared, struct drain *drain);
/* After the drain has stopped. Accepts NULL. */
void budget_close(struct budget *budget);

/* Mutes what was chosen, if anything. */
void budget_enforce(struct budget *budget, struct supervisor *supervisor);
