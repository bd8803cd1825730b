/* The code that stepped threads have run, as functions. Code that is in no function that a plan
 * knows is loose, and is learnt instruction by instruction: import thunks, the vDSO, and whatever
 * the program generates or rewrites. */
#pragma once

#include "base/map.h"
#include "source/modules/modules.h"
#include "target/process.h"
#include "target/stepper.h"
#include "trace/basic_blocks.h"

/* Keys from here on are of functions that no event names. */
#define STEP_FIRST_KEY (5ULL << 40)

struct step_extent {
    uint32_t start, end, function; /* as in the plan */
};

/* A file, or memory of one kind. */
struct step_module {
    struct module *module;              /* NULL if it is no file that we can read */
    const char *name;                   /* in that case */
    struct plan plan;                   /* with the blocks of every function */
    VECTOR(struct step_extent) extents; /* by start */
    struct map functions;               /* index in the plan -> struct step_function * */
    struct map loose;                   /* address of an instruction -> the same */
};

struct step_function {
    uint64_t key; /* its number in events, or one of ours */
    struct step_module *home;
    uint32_t index; /* in the plan, or NO_INDEX if it is loose */
    uint64_t address;
    bool is_left_out;  /* probes record its blocks, or it is the library's own */
    struct map starts; /* addresses that were jumped to */
    struct map bytes;  /* of loose code: address -> byte */
};

struct step_code {
    struct modules *modules;
    enum block_method method;
    VECTOR(struct step_module *) homes;
    VECTOR(struct step_function *) functions;
};

struct step_module *step_module_of(struct step_code *code, const struct found_mapping *mapping);

/* The function that the plan has at an address of the file, or NULL. */
struct step_function *step_function_at(struct step_code *code, struct step_module *home,
                                       uint64_t address);

/* The loose function for an instruction. `from` is one that jumped or ran on into it, or NULL. */
struct step_function *step_function_for_loose(struct step_code *code, struct step_module *home,
                                              const struct step_place *place,
                                              struct step_function *from);

/* Describes the functions with their blocks and code. For after modules_finish. */
void step_code_write(struct step_code *code, struct trace_writer *writer);
void step_code_free(struct step_code *code);
