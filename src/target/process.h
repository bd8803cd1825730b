/* What can be learnt of another process without stopping it.
 *
 * A port supplies all of it. Ids are the system's own, and a descriptor is -1 on failure. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "base/vector.h"

#define PAGE_BYTES 4096
#define THREAD_NAME_SIZE 16

/* The files that a new program has mapped before its first instruction. The caller closes them. */
struct startup {
    int program_fd, loader_fd; /* the loader's is -1 if there is none */
    uint64_t entry;            /* the program's, in memory */
    uint64_t loader_bias;
};

must_check struct error *process_startup(int pid, struct startup *startup);

/* Code that is mapped from a file, or a copy that the program has put in its place, as for huge
 * pages. */
struct code_mapping {
    uint64_t start, end, file_offset;
    char *path;
    bool is_program, is_copy;
    uint64_t file_start, file_end; /* a mapping of the file itself */
};

typedef VECTOR(struct code_mapping) code_mapping_list;

void process_code_mappings(int tid, code_mapping_list *out);
void code_mappings_free(code_mapping_list *mappings);
int process_open_mapping(int tid, const struct code_mapping *mapping);

/* Any memory that may be run. */
struct found_mapping {
    uint64_t start, end, offset;
    int tid; /* that has it */
    int fd;  /* of its file, for the caller to close; or -1 */
    bool is_program;
    const char *system_name; /* of code that the system puts into every process, or NULL */
};

/* False if nothing is mapped there. */
bool process_mapping_at(int tid, uint64_t address, struct found_mapping *found);

/* Our own copy of that code, as its file would be; or NULL. */
const void *process_system_code(size_t *size);

/* The words of its command, each ending with a NUL, for the caller to free; or NULL. */
char *process_command(int pid, size_t *size);

/* Opens for reading the file that a thread has open as `fd`. */
int process_open_descriptor(int tid, int fd);

/* The file that a thread means by `path` (an address there) from its directory `folder_fd`, as a
 * path that works for us. The caller frees it. */
char *process_resolve_path(int tid, int folder_fd, uint64_t path);

bool process_read(int tid, uint64_t address, void *bytes, size_t size);
/* Only where the process itself could. */
bool process_write(int tid, uint64_t address, const void *bytes, size_t size);
/* Its address space in use. */
uint64_t process_mapped_bytes(int tid);
bool process_exists(int pid);
bool thread_exists(int pid, int tid);
int process_of_thread(int tid);
/* Whether the thread is gone, or has been killed and will run no more of its program. */
bool process_is_dying(int tid);
/* Leaves `name` alone if the thread is gone. */
void process_thread_name(int tid, char name[THREAD_NAME_SIZE]);

/* False if a sandbox has made it ignore setuid. */
bool process_may_gain_privileges(int tid);

/* Its free addresses, as they are when this is opened. */
struct rooms;

struct rooms *rooms_open(int tid);
void rooms_close(struct rooms *rooms);

/* The range counts as taken, whatever is there. */
void rooms_avoid(struct rooms *rooms, uint64_t start, uint64_t end);

/* Finds `size` free bytes from which all of `low` to `high` is within `reach`, and which keep
 * neither the heap nor the stack from growing. From then on they count as taken. */
must_check struct error *rooms_take(struct rooms *rooms, uint64_t low, uint64_t high, size_t size,
                                    uint64_t reach, uint64_t *address);
