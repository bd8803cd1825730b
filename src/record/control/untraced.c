#include "record/control/untraced.h"

#include "agent/handlers.h"

#define TEXT_OF(number) #number
#define NUMBER_TEXT(macro) TEXT_OF(macro)

static const struct {
    const char *cause, *remedy;
} words[UNTRACED_CAUSE_COUNT] = {
    [UNTRACED_NO_CHANNEL] = {"the thread that asked for it was not traced",
                             "attach with -p once it runs"},
    [UNTRACED_WITHDRAWN] = {"the process that asked for it was no longer traced",
                            "record it by itself, or attach with -p once it runs"},
    [UNTRACED_STALLED] = {"the recorder stood still when it came",
                          "attach again, and leave the recorder running"},
    [UNTRACED_FOREIGN_LOADER] = {"a static program or an emulator loaded it",
                                 "link the program dynamically, or attach with -p once it is "
                                 "loaded"},
    [UNTRACED_WRITABLE_COPY] = {"it was moved to memory that stays writable, and may have lost its "
                                "probes",
                                "attach with -p once it has been moved"},
    [UNTRACED_THREAD_REGISTER] = {"it set the GS register, which probes need"},
    [UNTRACED_CLOCK] = {"it gave up the cycle counter, and we may not change its probes' clock",
                        "run fluoro with sudo, or with --clock coarse"},
    [UNTRACED_ALONE] = {"it needed its own code back while we could not hold it",
                        "leave the debugger that has it, and leave the recorder running"},
    [UNTRACED_HANDLERS] = {"it has more than " NUMBER_TEXT(
        MOST_HANDLERS) " different signal handlers"},
    [UNTRACED_TOO_MANY_THREADS] = {"more than " NUMBER_TEXT(MOST_THREADS) " were alive at once",
                                   "run it with fewer, or attach with -p to fewer processes"},
};

static char *name_of(const struct untraced_report *report)
{
    auto_free char *thread =
        string_format("%.*s", (int)sizeof report->thread_name, report->thread_name);
    const char *process = *thread ? thread : "a process";
    if (report->subject == UNTRACED_PROCESS)
        return string_format("the rest of %s", process);
    if (report->subject == UNTRACED_CODE)
        return string_format("some code of %s", process);
    if (report->subject == UNTRACED_THREADS)
        return string_format("some threads that %s started", process);
    if (*report->path)
        return string_format("%.*s", (int)sizeof report->path, report->path);
    return report->subject == UNTRACED_PROGRAM ? string_format("a program that %s started", process)
                                               : string_format("a library that %s loaded", process);
}

void untraced_take_reports(struct shared *shared, struct notes *notes)
{
    for (size_t i = 0; i < MOST_UNTRACED_REPORTS; i++) {
        struct untraced_report *report = &shared->untraced[i];
        uint32_t cause = report->cause;
        if (!cause || cause >= UNTRACED_CAUSE_COUNT)
            continue;
        struct error *why = error_new("%s", words[cause].cause);
        auto_free char *name = name_of(report);
        notes_add_untraced(notes,
                           words[cause].remedy ? error_hint(why, "%s", words[cause].remedy) : why,
                           "%s", name);
        if (i == MOST_UNTRACED_REPORTS - 1)
            notes_add(notes, "more may have run untraced than is listed here");
        report->cause = UNTRACED_NONE;
    }
}
