/* The code that samples fall into: its files, its functions, and the rule at each address. For the
 * thread that has the writer. */
#pragma once

#include "binary/frame_rules.h"
#include "source/modules/lister.h"
#include "source/source.h"

struct sampled_function {
    struct range code;          /* without its fragments */
    uint32_t id;                /* in the trace */
    uint32_t index;             /* in the plan, or NO_INDEX */
    bool is_named;              /* or will be, without more from us */
    uint64_t self_ns, total_ns; /* of the timer's samples; a recursion counts each time */
};

struct code_site {
    uint64_t address;
    uint32_t function; /* among the file's */
    bool is_ours;      /* a jump that we have put there, or libfluoro's code */
    bool follows_syscall;
    uint32_t callee; /* of a direct call whose last byte this is, among the file's; or NO_INDEX */
    struct frame_rule rule;
};

/* A file, or memory of one kind. */
struct sampled_file {
    struct module *module;
    bool owns_module; /* which then has no plan, and perhaps no image */
    struct frame_index frames;
    VECTOR(struct sampled_function) functions;
    VECTOR(struct code_site) sites;
    struct map function_places, site_places; /* by address */
    struct map exports;                      /* address -> its name, once there is a function */
    struct map inlined_ids;                  /* by a hash of the name */
    struct lister lister;
};

/* Start with the first. */
struct sampled_code {
    struct modules *modules;
    VECTOR(struct sampled_file *) files;
    struct map moved; /* what is known of addresses in stubs, for all processes */
};

void sampled_code_free(struct sampled_code *code);

struct sampled_file *sampled_file_of(struct sampled_code *code, struct module *module);
/* The descriptor stays the caller's. NULL if it holds no code that we can read. */
struct sampled_file *sampled_file_open(struct sampled_code *code, int fd);
/* The code that the system puts into every process. */
struct sampled_file *sampled_file_of_system(struct sampled_code *code, const char *name);
/* For memory that is all one function, such as "[generated]". */
struct sampled_file *sampled_file_named(struct sampled_code *code, const char *name);

/* Describes its function, if that is new. Valid until the next call. */
const struct code_site *sampled_site(struct sampled_code *code, struct sink sink,
                                     struct sampled_file *file, uint64_t address);

/* The id in the trace of function `number` in events. False if there is none such. */
bool sampled_function_numbered(struct sampled_code *code, struct sink sink, uint32_t number,
                               uint32_t *id);

/* Describes a function that is in no traced module's plan. */
void sampled_function_write(struct trace_writer *writer, const struct sampled_file *file,
                            const struct sampled_function *function, const char *name);
