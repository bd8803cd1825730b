#include "agent/linux/untraced.h"

#include <sys/syscall.h>

enum untraced_cause cause_of_refusal(void)
{
    if (recorder_is_gone())
        return UNTRACED_NONE;
    if (!agent_settings.is_recording)
        return UNTRACED_WITHDRAWN;
    return current_channel() == &agent_no_channel ? UNTRACED_NO_CHANNEL : UNTRACED_STALLED;
}

/* NULL once the list is full, which says enough. */
static struct untraced_report *take_report(enum untraced_cause cause, enum untraced_subject subject)
{
    for (unsigned i = 0; cause && i < MOST_UNTRACED_REPORTS; i++) {
        struct untraced_report *report = &shared_memory()->untraced[i];
        uint32_t none = UNTRACED_NONE;
        if (!atomic_compare_exchange_strong(&report->cause, &none, cause))
            continue;
        report->subject = subject;
        report->path[0] = report->thread_name[0] = 0;
        /* Otherwise the thread register may be the program's. */
        if (agent_settings.is_recording)
            __builtin_memcpy(report->thread_name, current_channel()->name,
                             sizeof report->thread_name);
        return report;
    }
    return NULL;
}

struct untraced_report *report_program(enum untraced_cause cause, uint64_t path)
{
    struct untraced_report *report = take_report(cause, UNTRACED_PROGRAM);
    for (size_t i = 0; report && i < sizeof report->path; i++) {
        bool is_there = (i && (path + i) % PAGE_BYTES) || may_read(path + i, 1);
        report->path[i] = is_there ? ((const char *)path)[i] : '\0';
        if (!report->path[i])
            break;
    }
    return report;
}

struct untraced_report *report_code(enum untraced_cause cause)
{
    return agent_settings.is_recording ? take_report(cause, UNTRACED_CODE) : NULL;
}

void retract_report(struct untraced_report *report)
{
    if (report)
        report->cause = UNTRACED_NONE;
}

void report_library(enum untraced_cause cause, uint32_t fd)
{
    struct untraced_report *report = take_report(cause, UNTRACED_LIBRARY);
    if (!report || !agent_settings.is_recording)
        return;
    char link[sizeof "/proc/self/fd/4294967295"] = "/proc/self/fd/";
    char *digit = link + sizeof "/proc/self/fd/" - 1;
    for (uint32_t rest = fd / 10; rest; rest /= 10)
        digit++;
    do
        *digit-- = (char)('0' + fd % 10);
    while (fd /= 10);
    long length = kernel_call(SYS_readlink, (uint64_t)link, (uint64_t)report->path,
                              sizeof report->path - 1, 0, 0, 0);
    report->path[length > 0 ? length : 0] = 0;
}

void report_process(enum untraced_cause cause)
{
    if (agent_settings.is_recording)
        take_report(cause, UNTRACED_PROCESS);
}

void report_threads(enum untraced_cause cause)
{
    static _Atomic bool has_reported;
    if (!recorder_is_gone() && !atomic_exchange(&has_reported, true))
        take_report(cause, UNTRACED_THREADS);
}
