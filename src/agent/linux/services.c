/* The calls that libfluoro makes, and the one that it gets. */
#include <errno.h>
#include <sys/syscall.h>

#include "agent/linux/standalone.h"
#include "agent/linux/step_guard.h"
#include "agent/linux/tasks.h"

/* How often a thread looks whether the mailbox is free again. */
#define MAILBOX_NAP_NS 1000000

hook_listener *_Atomic agent_listener;

static void copy(void *to, const void *from, size_t size)
{
    const char *bytes = from;
    for (size_t i = 0; i < size; i++)
        ((volatile char *)to)[i] = bytes[i]; /* NOLINT: padding is copied too */
}

static uint32_t new_zone_number(void)
{
    _Atomic uint32_t *numbers = &shared_memory()->zone_numbers;
    uint32_t number = *numbers < MARK_MOST_DETAILS ? ++*numbers : 0;
    return number < MARK_MOST_DETAILS ? number : 0;
}

static void zone_begin(uint32_t number, uint64_t stack)
{
    agent_record_value(stack - PROBE_DEPTH, MARK_SITE(MARK_ZONE_BEGIN, number));
}

static void zone_end(uint32_t number)
{
    agent_record_value(0, MARK_SITE(MARK_ZONE_END, number));
}

static void call_begin(uint32_t number, uint64_t stack)
{
    agent_record_value(stack - PROBE_DEPTH, MARK_SITE(MARK_CALL_BEGIN, number));
}

static void call_end(uint64_t stack)
{
    agent_record_value(stack - PROBE_DEPTH, MARK_SITE(MARK_CALL_END, 0));
}

static bool take_mailbox(struct mailbox *mailbox)
{
    int32_t self = (int32_t)kernel_call(SYS_gettid, 0, 0, 0, 0, 0, 0);
    while (self > 0 && !recorder_is_dead()) {
        int32_t asker = mailbox->asker;
        bool is_free = !asker || kernel_call(SYS_tkill, asker, 0, 0, 0, 0, 0) == -ESRCH;
        if (is_free && !mailbox->is_asked &&
            atomic_compare_exchange_strong(&mailbox->asker, &asker, self))
            return true;
        nap((_Atomic uint32_t *)&mailbox->asker, asker, MAILBOX_NAP_NS);
    }
    return false;
}

static bool ask(const struct question *question, struct answer *answer)
{
    struct shared *shared = shared_memory();
    struct mailbox *mailbox = &shared->mailbox;
    if (question->kind == QUESTION_STEP && !guard_steps())
        return false;
    uint64_t mask = block_signals(), start = read_cycles();
    bool is_answered = take_mailbox(mailbox);
    if (is_answered) {
        copy(&mailbox->question, question, sizeof *question);
        mailbox->settings = (uint64_t)&agent_settings;
        mailbox->outer_asker = own_outer_tid() ?: mailbox->asker;
        mailbox->is_asked = true;
        ring(&shared->doorbell);
        while (mailbox->is_asked && !recorder_is_dead())
            nap(&mailbox->is_asked, true, NAP_NS);
        is_answered = !mailbox->is_asked;
        copy(answer, &mailbox->answer, sizeof *answer);
        mailbox->asker = 0;
    }
    mark(MARK_PAUSE, read_cycles() - start);
    restore_signals(mask);
    return is_answered;
}

static void set_listener(hook_listener *listener)
{
    agent_listener = listener;
}

void services_fill(struct services *services)
{
    /* One by one: nothing relocates a table. */
    volatile struct services all = {.size = services->size};
    all.new_zone_number = new_zone_number;
    all.zone_begin = zone_begin;
    all.zone_end = zone_end;
    all.send_blob = send_blob;
    all.ask = ask;
    all.set_listener = set_listener;
    all.set_recording = standalone_set_recording;
    all.call_begin = call_begin;
    all.call_end = call_end;
    all.may_read = may_read;
    copy(services, (const void *)&all, all.size < sizeof all ? all.size : sizeof all);
}

/* The listener runs inside the call, so that what it records does too. */
void agent_on_hook(uint32_t site, const uint64_t *stack, uint64_t stub, const uint64_t arguments[3])
{
    hook_listener *listener = agent_listener;
    const struct stub_area *area = area_with_stub(stub);
    bool is_exit = site % (1 << SITE_KIND_BITS) == SITE_EXIT;
    if (!is_exit)
        agent_record_value((uint64_t)stack - PROBE_DEPTH, site);
    if (listener && area) {
        const uint32_t *offsets = (const uint32_t *)(area->start + area->functions);
        uint32_t offset = offsets[(site >> SITE_KIND_BITS) - area->first_function];
        call_with_vectors_saved(is_exit, area->code_start + offset, arguments[0], listener);
    }
    if (is_exit)
        agent_record_value((uint64_t)stack - PROBE_DEPTH, site);
}
