/* What the system knows of the cycle counter. */
#pragma once

/* A reason not to trust it, or NULL. */
const char *clock_source_doubt(void);
