/* Finds the file that a command names, as a shell would.
 *
 * A port follows its own system's rules for paths, scripts and privileges. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Searches PATH for a name without a slash. The error's number is ENOENT if there is no such file,
 * and another if it can't be run. The caller frees `path`. */
must_check struct error *program_find(const char *name, char **path);

/* The interpreter that a script names, which the caller frees; or NULL for any other file. */
char *program_interpreter(const char *path);

/* Whether running the file grants privileges, which being traced would take away. */
bool program_is_privileged(const char *path);

/* Whether the library of this name is the system's loader, and not the C library as well. */
bool program_is_only_loader(const char *soname);
