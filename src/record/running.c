#include "record/running.h"

#include <elfutils/libdwfl.h>

#include "agent/x86_64/probe.h"

/* The copy of a stack holds no more, so this only ends a loop in the tables. */
#define MOST_FRAMES (1 << 17)

struct unwinder {
    const struct running_module *modules;
    size_t module_count;
    struct running_thread *thread;
    uint64_t callee_pc; /* 0 before the first frame */
    size_t depth;
};

struct running_thread running_copy(const struct tracee *held, uint32_t slot)
{
    struct running_thread thread = {.tid = tracee_id(held), .slot = slot};
    held_registers(held, thread.registers);
    thread.stack_start =
        ALIGN_DOWN(thread.registers[HELD_STACK_POINTER] - RED_ZONE, sizeof(uint64_t));
    held_read_stack(held, thread.stack_start, &thread.stack);
    return thread;
}

static pid_t next_thread(Dwfl *dwfl __attribute__((unused)), void *context __attribute__((unused)),
                         void **thread __attribute__((unused)))
{
    return 0;
}

static bool get_thread(Dwfl *dwfl __attribute__((unused)), pid_t tid __attribute__((unused)),
                       void *context, void **thread)
{
    *thread = ((struct unwinder *)context)->thread;
    return true;
}

static bool read_word(Dwfl *dwfl __attribute__((unused)), Dwarf_Addr address, Dwarf_Word *word,
                      void *context)
{
    const struct running_thread *thread = ((struct unwinder *)context)->thread;
    uint64_t index = (address - thread->stack_start) / sizeof *word;
    if (index >= thread->stack.count)
        return false;
    *word = thread->stack.items[index];
    return true;
}

static bool set_registers(Dwfl_Thread *state, void *thread)
{
    return dwfl_thread_state_registers(state, 0, HELD_REGISTERS,
                                       ((struct running_thread *)thread)->registers);
}

static uint32_t function_around(const struct plan *plan, uint64_t offset)
{
    size_t after = vector_lower_bound(&plan->functions, address, offset + 1);
    if (after &&
        offset - plan->functions.items[after - 1].address < plan->functions.items[after - 1].size)
        return after - 1;
    vector_each (fragment, &plan->fragments)
        if (offset >= fragment->start && offset < fragment->end)
            return fragment->function;
    return NO_INDEX;
}

static void add_frame(const struct unwinder *unwinder, uint64_t pc, uint64_t caller_stack_pointer)
{
    for (size_t i = 0; i < unwinder->module_count; i++) {
        const struct running_module *placed = &unwinder->modules[i];
        const struct module *module = placed->module;
        if (!placed->is_patched || !range_holds(module->image.code_span, pc - placed->bias))
            continue;
        uint32_t function =
            function_around(&module->plan, pc - placed->bias - module->image.code_span.start);
        if (function != NO_INDEX && module->selected[function] &&
            reason_status(module->plan.functions.items[function].reason) != STATUS_REFUSED)
            vector_push(&unwinder->thread->frames,
                        (struct running_frame){module->first_function + function,
                                               caller_stack_pointer - sizeof pc - PROBE_DEPTH});
    }
}

/* Where a frame's return address lies is known only from its caller's. */
static int take_frame(Dwfl_Frame *frame, void *context)
{
    struct unwinder *unwinder = context;
    Dwarf_Addr pc;
    Dwarf_Word stack_pointer;
    bool is_activation;
    if (!dwfl_frame_pc(frame, &pc, &is_activation) ||
        dwfl_frame_reg(frame, HELD_STACK_POINTER, &stack_pointer) ||
        ++unwinder->depth > MOST_FRAMES)
        return DWARF_CB_ABORT;
    add_frame(unwinder, unwinder->callee_pc, stack_pointer);
    unwinder->callee_pc = pc - !is_activation;
    return DWARF_CB_OK;
}

static int find_no_debug_file(
    Dwfl_Module *module __attribute__((unused)), void **data __attribute__((unused)),
    const char *name __attribute__((unused)), Dwarf_Addr base __attribute__((unused)),
    const char *file __attribute__((unused)), const char *link __attribute__((unused)),
    GElf_Word checksum __attribute__((unused)), char **found __attribute__((unused)))
{
    return -1;
}

void running_unwind(running_list *threads, const struct running_module *modules, size_t count)
{
    static const Dwfl_Callbacks files = {.find_debuginfo = find_no_debug_file};
    static const Dwfl_Thread_Callbacks copies = {.next_thread = next_thread,
                                                 .get_thread = get_thread,
                                                 .memory_read = read_word,
                                                 .set_initial_registers = set_registers};
    struct unwinder unwinder = {.modules = modules, .module_count = count};
    Dwfl *dwfl = dwfl_begin(&files);
    for (size_t i = 0; dwfl && i < count; i++) {
        const char *path = modules[i].module->path;
        int fd = dup(modules[i].fd);
        if (!dwfl_report_elf(dwfl, path, path, fd, modules[i].bias, true))
            close(fd);
    }
    bool can_unwind = dwfl && !dwfl_report_end(dwfl, NULL, NULL) &&
                      dwfl_attach_state(dwfl, NULL, getpid(), &copies, &unwinder);
    vector_each (thread, threads) {
        unwinder = (struct unwinder){modules, count, thread, 0, 0};
        if (can_unwind)
            dwfl_getthread_frames(dwfl, thread->tid, take_frame, &unwinder);
        process_thread_name(thread->tid, thread->name);
        vector_free(&thread->stack);
    }
    dwfl_end(dwfl);
}

void running_free(running_list *threads)
{
    vector_each (thread, threads) {
        vector_free(&thread->stack);
        vector_free(&thread->frames);
    }
    vector_free(threads);
}
