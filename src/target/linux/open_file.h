/* How a file that another process has open behaves when it has to wait. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum file_kind {
    FILE_OTHER,
    FILE_STORED, /* a regular file or a disk */
    FILE_PIPE,
    FILE_STREAM, /* a socket */
    FILE_DATAGRAMS,
    FILE_TERMINAL,
    FILE_ENDLESS, /* as /dev/zero and /dev/urandom */
};

struct open_file {
    enum file_kind kind;
    bool blocks;
    bool is_local;                              /* a socket that can pass descriptors */
    uint64_t read_least;                        /* the bytes that a read waits for */
    uint64_t read_timeout_ns, write_timeout_ns; /* or 0 */
};

struct open_file open_file_describe(int tid, int fd);
/* A quicker way to know that it is no terminal. */
bool open_file_is_device(int tid, int fd);

/* Takes the error that a socket keeps for its next call. */
int open_file_take_error(int tid, int fd);
