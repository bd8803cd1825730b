/* Our own open files. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The path of one of our own descriptors, for the caller to free. */
char *descriptor_path(int fd);
/* A name by which we can open it again, even if it has no path. The caller frees it. */
char *descriptor_alias(int fd);
/* False if the pipe stays as it was. */
bool pipe_enlarge(int fd, int bytes);

/* Sends the bytes, and with them `fd` unless that is negative. */
bool descriptor_send(int socket, int fd, const void *bytes, size_t size);

/* Opens a regular file for reading, as would a process whose root is the folder `root`; or as we
 * would, if that is OWN_ROOT. */
#define OWN_ROOT (-1)
int file_open_in(int root, const char *path);

/* Opens the file of the running fluoro, for reading. */
int own_program_open(void);

/* What the system adds to the name of a file that is gone. */
#define DELETED_SUFFIX " (deleted)"
/* The caller frees it. */
char *path_without_deleted(const char *path);
