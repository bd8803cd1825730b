/* Makes a name fit a column, and gives up first what tells least. */
#pragma once

#include <stddef.h>

/* Each takes printable text, and returns a string of at most `width` columns for the caller to
 * free. */

/* Drops a function's parameters, then its template arguments, then its outer namespaces, and only
 * then cuts out the middle. */
char *shorten_name(const char *name, size_t width);

/* Keeps the end: for paths. */
char *shorten_start(const char *text, size_t width);

/* Keeps the start. */
char *shorten_end(const char *text, size_t width);
