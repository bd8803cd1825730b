#include "record/drain/running.h"

#include "isa/calling.h"
#include "names/unwinder.h"
#include "source/modules/selection.h"

struct running_thread running_copy(const struct tracee *held, uint32_t channel)
{
    struct running_thread thread = {.tid = tracee_id(held), .channel = channel};
    held_registers(held, thread.registers);
    thread.stack_start =
        ALIGN_DOWN(calling_lowest_in_use(thread.registers[HELD_STACK_POINTER]), sizeof(uint64_t));
    held_read_stack(held, thread.stack_start, &thread.stack);
    return thread;
}

static void add_frame(struct running_thread *thread, const struct running_module *placed,
                      struct unwound_frame frame)
{
    const struct module *module = placed->module;
    uint64_t address = frame.pc - placed->bias;
    if (!placed->is_patched || !range_contains(module->image.code_span, address))
        return;
    uint32_t function = module_function_around(module, address);
    if (function != NO_INDEX && module->kinds[function] >= PROBE_KIND_TIMED &&
        reason_status(module->plan.functions.items[function].reason) != STATUS_REFUSED)
        vector_push(&thread->frames,
                    (struct running_frame){module->first_function + function,
                                           calling_stack_in_event(frame.callers_stack_pointer)});
}

void running_unwind(running_list *threads, const struct running_module *modules, size_t count)
{
    struct unwinder *unwinder = unwinder_open();
    for (size_t i = 0; i < count; i++)
        unwinder_add_module(unwinder, modules[i].module->path, modules[i].fd, modules[i].bias);
    vector_each (thread, threads) {
        struct thread_copy copy = {.registers = thread->registers,
                                   .register_count = HELD_REGISTERS,
                                   .stack_register = HELD_STACK_POINTER,
                                   .stack_start = thread->stack_start,
                                   .stack = thread->stack.items,
                                   .stack_words = thread->stack.count};
        auto_vector unwound_frame_list frames = {0};
        unwinder_run(unwinder, &copy, &frames);
        vector_each (frame, &frames)
            for (size_t i = 0; i < count; i++)
                add_frame(thread, &modules[i], *frame);
        process_thread_name(thread->tid, thread->name);
        vector_free(&thread->stack);
    }
    unwinder_close(unwinder);
}

void running_free(running_list *threads)
{
    vector_each (thread, threads) {
        vector_free(&thread->stack);
        vector_free(&thread->frames);
    }
    vector_free(threads);
}
