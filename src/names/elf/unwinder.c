#include <elfutils/libdwfl.h>

#include "names/unwinder.h"

/* The copy of a stack holds no more, so this only ends a loop in the tables. */
#define MOST_FRAMES (1 << 17)

struct unwinder {
    Dwfl *dwfl;
    bool is_attached;

    /* Of the thread at hand. */
    const struct thread_copy *thread;
    unwound_frame_list *frames;
    uint64_t callee_pc;
    size_t depth;
};

static int find_no_debug_file(
    Dwfl_Module *module __attribute__((unused)), void **data __attribute__((unused)),
    const char *name __attribute__((unused)), Dwarf_Addr base __attribute__((unused)),
    const char *file __attribute__((unused)), const char *link __attribute__((unused)),
    GElf_Word checksum __attribute__((unused)), char **found __attribute__((unused)))
{
    return -1;
}

struct unwinder *unwinder_open(void)
{
    static const Dwfl_Callbacks files = {.find_debuginfo = find_no_debug_file};
    struct unwinder *unwinder = allocate(1, sizeof *unwinder);
    unwinder->dwfl = dwfl_begin(&files);
    return unwinder;
}

void unwinder_close(struct unwinder *unwinder)
{
    dwfl_end(unwinder->dwfl);
    free(unwinder);
}

void unwinder_add_module(struct unwinder *unwinder, const char *path, int fd, uint64_t bias)
{
    int own = dup(fd);
    if (!unwinder->dwfl || !dwfl_report_elf(unwinder->dwfl, path, path, own, bias, true))
        close(own);
}

static pid_t next_thread(Dwfl *dwfl __attribute__((unused)), void *context __attribute__((unused)),
                         void **thread __attribute__((unused)))
{
    return 0;
}

static bool get_thread(Dwfl *dwfl __attribute__((unused)), pid_t tid __attribute__((unused)),
                       void *context, void **thread)
{
    *thread = context;
    return true;
}

static bool read_word(Dwfl *dwfl __attribute__((unused)), Dwarf_Addr address, Dwarf_Word *word,
                      void *context)
{
    const struct thread_copy *thread = ((struct unwinder *)context)->thread;
    uint64_t index = (address - thread->stack_start) / sizeof *word;
    if (index >= thread->stack_words)
        return false;
    *word = thread->stack[index];
    return true;
}

static bool set_registers(Dwfl_Thread *state, void *context)
{
    const struct thread_copy *thread = ((struct unwinder *)context)->thread;
    return dwfl_thread_state_registers(state, 0, thread->register_count, thread->registers);
}

/* A frame is whole only once its caller's stack pointer is known. */
static int take_frame(Dwfl_Frame *frame, void *context)
{
    struct unwinder *unwinder = context;
    Dwarf_Addr pc;
    Dwarf_Word stack_pointer;
    bool is_activation;
    if (!dwfl_frame_pc(frame, &pc, &is_activation) ||
        dwfl_frame_reg(frame, unwinder->thread->stack_register, &stack_pointer) ||
        unwinder->depth == MOST_FRAMES)
        return DWARF_CB_ABORT;
    if (unwinder->depth++)
        vector_push(unwinder->frames, (struct unwound_frame){unwinder->callee_pc, stack_pointer});
    unwinder->callee_pc = pc - !is_activation;
    return DWARF_CB_OK;
}

void unwinder_run(struct unwinder *unwinder, const struct thread_copy *thread,
                  unwound_frame_list *frames)
{
    static const Dwfl_Thread_Callbacks copies = {.next_thread = next_thread,
                                                 .get_thread = get_thread,
                                                 .memory_read = read_word,
                                                 .set_initial_registers = set_registers};
    /* libdw wants ids, but only hands them back to us. */
    const pid_t any = getpid();
    Dwfl *dwfl = unwinder->dwfl;
    if (!dwfl)
        return;
    if (!unwinder->is_attached)
        unwinder->is_attached = !dwfl_report_end(dwfl, NULL, NULL) &&
                                dwfl_attach_state(dwfl, NULL, any, &copies, unwinder);
    unwinder->thread = thread;
    unwinder->frames = frames;
    unwinder->depth = 0;
    if (unwinder->is_attached)
        dwfl_getthread_frames(dwfl, any, take_frame, unwinder);
}
