/* Each thread's last error. */
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/library.h"

/* Not in thread-local storage: a library that is loaded late gets little of that. */
static pthread_key_t key;
static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static bool has_key;

static void make_key(void)
{
    has_key = pthread_key_create(&key, free) == 0;
}

int fail(int number, const char *format, ...)
{
    char *message;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&message, format, arguments) < 0)
        message = NULL;
    va_end(arguments);
    pthread_once(&key_once, make_key);
    char *older = has_key ? pthread_getspecific(key) : NULL;
    free(has_key && pthread_setspecific(key, message) == 0 ? older : message);
    return -number;
}

const char *fluoro_last_error(void)
{
    pthread_once(&key_once, make_key);
    const char *message = has_key ? pthread_getspecific(key) : NULL;
    return message ? message : "";
}
