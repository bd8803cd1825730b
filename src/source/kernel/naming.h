/* Describes system calls and sampled kernel functions in the trace, the latter with their code. */
#pragma once

#include "source/kernel/kcore.h"
#include "source/kernel/symbols.h"
#include "source/modules/modules.h"
#include "source/source.h"
#include "trace/samples.h"

struct kernel_module {
    char *path;
    uint32_t id;
};

/* Start with `{.modules = modules, .memory.fd = -1}`. */
struct kernel_names {
    struct modules *modules;
    struct kernel_symbols symbols;
    uint64_t symbols_version, checked_ns;
    struct kcore memory;
    VECTOR(struct kernel_module) described;
};

/* Gets ready for samples. The error says why they will have no names. */
must_check struct error *kernel_names_load_symbols(struct kernel_names *names);
void kernel_names_free(struct kernel_names *names);

/* The rest is for the thread that has the writer. */

/* The number of a system call's function in the trace. */
uint32_t kernel_names_system_call(struct kernel_names *names, struct sink sink, uint32_t number);

/* Appends the frames of a sample, for addresses that are given innermost first. */
void kernel_names_stack(struct kernel_names *names, struct sink sink, const uint64_t *addresses,
                        size_t count, sample_stack *frames);
