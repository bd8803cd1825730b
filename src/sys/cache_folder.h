/* The user's folder for files that are only worth keeping: $XDG_CACHE_HOME/fluoro. Those that go
 * unused for two weeks are removed. Any trouble only costs time.
 *
 * A port must see to it that nobody else can have written them: a plan becomes code. */
#pragma once

#include <stddef.h>

/* -1 unless it is private. */
int cache_open_folder(void);

/* Opens a file for reading and notes its use, or gives -1. */
int cache_open_file(int folder, const char *name, size_t *size);

/* All or nothing. */
void cache_store(int folder, const char *name, const void *bytes, size_t size);
