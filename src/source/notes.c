#include "source/notes.h"

#include <stdarg.h>
#include <stdio.h>

/* Of each of the two kinds. Enough to see what kind of thing went wrong. */
#define MOST_NOTES 64
#define NOTE_SIZE 1024

/* Where the cause has no remedy of its own. */
#define LAST_RESORT "`perf record` can sample it, as that patches nothing"

static const struct trace_note more_notes = {"there were more notes than these", "", "", ""};
static const struct trace_note more_untraced = {
    "more ran untraced than is listed here", "more than is listed here",
    "the list has reached its limit", "mend these first"};

static void add(struct notes *notes, struct trace_note note)
{
    pthread_mutex_lock(&notes->lock);
    bool is_new = true;
    size_t alike = 0;
    vector_each (known, &notes->list) {
        is_new &= strcmp(known->text, note.text) != 0;
        alike += !*known->untraced == !*note.untraced;
    }
    if (alike == MOST_NOTES)
        note = *note.untraced ? more_untraced : more_notes;
    if (is_new && alike <= MOST_NOTES)
        vector_push(&notes->list,
                    (struct trace_note){string_copy(note.text), string_copy(note.untraced),
                                        string_copy(note.cause), string_copy(note.remedy)});
    pthread_mutex_unlock(&notes->lock);
}

void notes_add(struct notes *notes, const char *format, ...)
{
    char text[NOTE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    add(notes, (struct trace_note){text, "", "", ""});
}

void notes_add_untraced(struct notes *notes, struct error *why, const char *format, ...)
{
    char given[NOTE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(given, sizeof given, format, arguments);
    va_end(arguments);
    const char *name = *given ? given : "a file of unknown name";
    const char *remedy = why->hint ? why->hint : LAST_RESORT;
    auto_free char *text = string_format("%s ran untraced: %s; %s", name, why->message, remedy);
    add(notes, (struct trace_note){text, name, why->message, remedy});
    error_free(why);
}

void notes_write(struct notes *notes, struct trace_writer *writer)
{
    pthread_mutex_lock(&notes->lock);
    while (notes->written < notes->list.count)
        trace_write_note(writer, &notes->list.items[notes->written++]);
    pthread_mutex_unlock(&notes->lock);
}

note_list notes_take(struct notes *notes)
{
    note_list list = notes->list;
    notes->list = (note_list){0};
    notes->written = 0;
    return list;
}

void note_list_free(note_list *list)
{
    vector_each (note, list) {
        free((char *)note->text);
        free((char *)note->untraced);
        free((char *)note->cause);
        free((char *)note->remedy);
    }
    vector_free(list);
}
