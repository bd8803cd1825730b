#include "source/notes.h"

#include <stdarg.h>
#include <stdio.h>

/* Enough to see what kind of thing went wrong. */
#define MOST_NOTES 64
#define NOTE_SIZE 1024

void notes_add(struct notes *notes, const char *format, ...)
{
    char text[NOTE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&notes->lock);
    bool is_new = true;
    vector_each (note, &notes->list)
        is_new &= strcmp(*note, text) != 0;
    if (is_new && notes->list.count < MOST_NOTES)
        vector_push(&notes->list, string_copy(text));
    else if (is_new && !notes->left_out++)
        vector_push(&notes->list, string_copy("there were more notes than these"));
    pthread_mutex_unlock(&notes->lock);
}

void notes_write(struct notes *notes, struct trace_writer *writer)
{
    pthread_mutex_lock(&notes->lock);
    while (notes->written < notes->list.count)
        trace_write_note(writer, notes->list.items[notes->written++]);
    pthread_mutex_unlock(&notes->lock);
}

note_list notes_take(struct notes *notes)
{
    note_list list = notes->list;
    notes->list = (note_list){0};
    notes->written = notes->left_out = 0;
    return list;
}

void note_list_free(note_list *list)
{
    vector_each (note, list)
        free(*note);
    vector_free(list);
}
