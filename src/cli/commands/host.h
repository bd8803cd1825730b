/* The command that libfluoro runs, and nobody else. */
#pragma once

int host_run(void);
