/* Names and source positions for the addresses of one module, from its own symbols, its debug file
 * (by build id, debuglink or debuginfod) and its .gnu_debugdata. For one thread at a time.
 * A port to another binary format implements this header, linkage.h and unwinder.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/progress.h"
#include "base/vector.h"

struct names;
struct prototype;

/* `bytes` is the whole file, read-only, and must outlive the result; `path` says where to look for
 * its debug file. Whatever is missing or damaged only means fewer names. `progress` may be NULL. */
struct names *names_open(const char *path, const void *bytes, size_t size,
                         struct progress *progress);
void names_close(struct names *names);

/* The same in two steps, for a module of a container, whose files may soon be gone. The first is
 * quick, and opens the debug files under `root` (see file_open_in), where the module is at
 * `path_in_root`. The second may be repeated, and must come before any other use. */
struct names *names_locate(const char *path, const void *bytes, size_t size, int root,
                           const char *path_in_root);
void names_load(struct names *names, struct progress *progress);

/* The code at the symbol of an indirect function only picks the real one, so it gets this suffix,
 * as compilers give it. */
#define RESOLVER_SUFFIX ".resolver"

/* A symbol for a function, as the linker knows it. */
struct name {
    uint64_t address;
    const char *symbol;
};

/* Every function symbol, by address. Of several at one address, the best to show comes first. */
const struct name *names_all(const struct names *names, size_t *count);

/* Those of them that start exactly at `address`, or NULL. */
const struct name *names_at(const struct names *names, uint64_t address, size_t *count);

/* The best symbol that starts exactly at `address`, or NULL. */
const char *names_symbol(const struct names *names, uint64_t address);

/* Whether there is DWARF. It reads that, as the next function does. */
bool names_have_sources(struct names *names);

/* The same, but false if it would have to fetch that, or to unpack more than `most_bytes`. */
bool names_have_cheap_sources(struct names *names, uint64_t most_bytes);

/* Where the function at `address` is defined. The first call reads DWARF, which takes time. `file`
 * is valid until the next call. */
bool names_source(struct names *names, uint64_t address, const char **file, uint32_t *line);

/* Code that a compiler has put in the place of a call. The strings last as long as the names. */
struct inlined_range {
    uint64_t start, end;
    const char *symbol, *file; /* the second may be NULL */
    uint32_t line;             /* where it is defined */
};

typedef VECTOR(struct inlined_range) inlined_list;

/* Appends those in the function at `address`. Each comes before those inside it. */
void names_inlined(struct names *names, uint64_t address, inlined_list *ranges);

/* The types of the function at `address`. The caller frees the prototype. */
bool names_prototype(struct names *names, uint64_t address, struct prototype *prototype);

/* How a user can get the names that are missing from the module at `path`: a line to free. */
char *names_advice(const char *path);
