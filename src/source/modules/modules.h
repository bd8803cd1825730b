/* The files whose code was seen in any traced process, each planned and numbered once. The
 * supervisor adds to them while the drain reads. */
#pragma once

#include <pthread.h>
#include <sys/stat.h>

#include "agent/protocol.h"
#include "base/map.h"
#include "patch/table.h"
#include "source/modules/filter.h"
#include "source/modules/source_cache.h"
#include "source/notes.h"

/* A function that ran: its place in the plan, and its number in the trace. */
struct function_seen {
    uint32_t index, id;
    bool is_muted, is_uncounted; /* as far as the trace says */
};

enum libcall {
    LIBCALL_NONE,
    LIBCALL_SHOWN,
    LIBCALL_HIDDEN, /* probed only so that the calls inside it are known as such */
};

struct module {
    uint32_t index; /* among all */
    struct module_patch patch;
    char *path;
    struct stat identity;
    struct image image;
    struct plan plan;
    bool is_traced; /* and not only watched for system calls and stack switches */
    bool is_wanted; /* by the patterns for modules */
    bool is_program, is_runtime, omits_exits;
    VECTOR(uint64_t) entries;           /* that the user has pointed out */
    enum libcall_side side;             /* in --libcalls */
    bool *selected;                     /* by function */
    uint8_t *kinds;                     /* the same: an enum probe_kind */
    bool *followed;                     /* the same; see following.h */
    bool *stepped;                      /* the same, or NULL */
    bool *brief;                        /* the same, or NULL: see struct stub_request */
    bool *muted;                        /* the same, or NULL */
    const struct trigger **triggers;    /* the same, or NULL */
    uint8_t *libcalls;                  /* the same: an enum libcall */
    struct module_arguments *arguments; /* or NULL */
    struct range own_code;
    struct map hooked; /* each function that ever was -> the name that it was given, or NULL */
    uint32_t first_function, first_block;
    struct names *names;
    struct source_cache sources; /* used as `names` is */
    bool is_installed;           /* in some process */
    bool is_described, has_new_counts, has_new_muted;
    struct trace_module description;
    VECTOR(struct function_seen) seen;
    uint64_t intact_at_ns; /* the drain's */
    /* While there is a namer, others take the lock to use `names`. */
    struct namer *namer;
    pthread_mutex_t names_lock;
    atomic_bool has_symbols;        /* from then on, names_symbol needs no lock */
    bool shows_symbols;             /* the drain has described its functions by them */
    struct progress aside_progress; /* which nobody sees, while it is planned by itself */
    struct progress naming_progress;
    struct progress *_Atomic awaited_with;
};

/* A module that zones say they are in. It need not be traced, nor even be a file. */
struct zone_module {
    char *path;
    uint32_t id;
    struct image image;
    struct names *names; /* NULL if it can't be read */
};

struct modules {
    struct filter *filter;
    struct progress *progress;
    struct progress awaited; /* the same, for work that a program waits for: it can be cancelled */
    struct notes *notes;
    struct patch_table table;            /* the supervisor's alone */
    VECTOR(struct zone_module) of_zones; /* the drain's alone */
    struct map
        followed_names;    /* the supervisor's: hashes of the imports that following.h has met */
    size_t names_followed; /* how many of those */
    pthread_mutex_t lock;  /* guards the rest */
    VECTOR(struct module *) all;
    uint32_t function_count, described_count;
    uint32_t block_count;
    struct counter_layout counters; /* set before any module is */
    struct map stepped_ids;         /* the drain's: key of a function that was stepped -> its id */
};

void modules_init(struct modules *modules, struct filter *filter, struct progress *progress,
                  struct notes *notes);
void modules_free(struct modules *modules);

/* The module for an open file of thread `tid`, which is planned if it is new. */
must_check struct error *modules_get(struct modules *modules, int tid, int fd, bool is_program,
                                     struct module **module);
/* The steps of that. A module that is not `is_known` needs module_plan, and then modules_add,
 * which may free it and give another, or module_free. */
must_check struct error *modules_open(struct modules *modules, int tid, int fd, bool is_program,
                                      struct module **module, bool *is_known);
must_check struct error *modules_add(struct modules *modules, struct module **module);

/* The one that has function `number`, or NULL. For any thread. */
const struct module *modules_with_function(struct modules *modules, uint32_t number);
void modules_set_installed(struct modules *modules, struct module *module);
/* `name` is "" for the function's own. */
void modules_set_hooked(struct modules *modules, struct module *module, uint32_t function,
                        const char *name);

/* False for a function that the user or the program has asked for by name. */
bool modules_may_mute(struct modules *modules, uint32_t number);
bool modules_is_muted(struct modules *modules, uint32_t number);
/* Once some process has lost its probes. */
void modules_set_muted(struct modules *modules, struct module *module, uint32_t function);

/* Makes ready for another trace. The modules and their numbers stay, as hooks still hold those. */
void modules_start_over(struct modules *modules);

/* False for a file that was rewritten in place, as by a rebuild: our mapping of it is then no good.
 */
bool module_is_intact(const struct module *module);
bool module_is_file(const struct module *module, const struct stat *identity);

/* For one that is not among all. */
void module_free(struct module *module);
