/* libfluoro: marks a program's own work, and hooks its functions, in a fluoro trace.
 *
 * Under `fluoro record`, markers land in that trace. Otherwise they do nothing until fluoro_start.
 * Each `int` result is 0 or a negative errno, and fluoro_last_error gives the message.
 * Define FLUORO_DISABLE to compile all of it out; the program then needs no library. */
#ifndef FLUORO_H
#define FLUORO_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A longer event is left out, and the trace counts it as lost. */
#define FLUORO_MOST_EVENT_BYTES (1 << 20)

/* Zero it, then set `size` and what you need. */
struct fluoro_options {
    size_t size;        /* sizeof(struct fluoro_options) */
    const char *output; /* NULL: $FLUORO_OUTPUT, else trace.fluoro */
    const char *tracy;  /* also serve Tracy at "ADDR:PORT"; "" is 127.0.0.1:8086 */
    /* With one of these it is a flight recorder, which writes only so much of the recent past, at
     * each fluoro_snapshot and at the end. */
    uint64_t last_ns, last_bytes;
};

/* A name for zones. It must stay in place, unchanged, for as long as it is used. */
struct fluoro_site {
    const char *name; /* NULL: the name that `module` has for `address` */
    const char *file; /* of the source, or NULL */
    uint32_t line;
    const char *module; /* a path, or NULL */
    uint64_t address;   /* as in the module's file */
    uint64_t state;     /* the library's own; starts as 0 */
};

/* Any of them may be NULL. Hooked calls and events that a handler makes call no handler. */
struct fluoro_handlers {
    size_t size; /* sizeof(struct fluoro_handlers) */
    void *context;
    void (*entry)(void *function, void *context);
    void (*exit)(void *function, void *context);
    void (*argument)(void *function, uint64_t first_argument, void *context);
    void (*event)(const void *data, size_t size, void *context);
};

int fluoro_start(const struct fluoro_options *options);
/* Returns when the file is complete. A normal exit does the same. Hooks and handlers stay. */
int fluoro_stop(void);
/* Of this thread's last call that failed. */
const char *fluoro_last_error(void);

/* A NULL `name` keeps the function's own. */
int fluoro_install_at(void *function, const char *name);
int fluoro_uninstall_at(void *function);
/* All at one moment. A NULL pattern is every function, or every module but the C and C++ runtime.
 * `count`, unless it is NULL, gets the number of functions that changed. */
int fluoro_install_matching(const char *function_glob, const char *module_glob, size_t *count);
int fluoro_uninstall_matching(const char *function_glob, const char *module_glob, size_t *count);
/* NULL removes them. One that another thread is already about to call may still run. */
int fluoro_set_handlers(const struct fluoro_handlers *handlers);

/* Records each basic block that this thread runs between the two, thousands of times slower. The
 * second fails if the stepping was cut short. */
int fluoro_step_begin(void);
#ifdef __has_attribute
#if __has_attribute(noplt)
__attribute__((noplt)) /* or the loader's search for it would be stepped too */
#endif
#endif
int fluoro_step_end(void);

/* All that follows is safe in signal handlers. */

/* Copies the strings. The site lasts as long as the process, and equal arguments give the same one.
 * NULL if memory has run out, which the zone functions accept. */
struct fluoro_site *fluoro_register(const char *name, const char *file, uint32_t line);
void fluoro_zone_begin(struct fluoro_site *site);
/* Ends the innermost open zone of this site, and any that were left open inside it. */
void fluoro_zone_end(struct fluoro_site *site);
/* A value for the innermost open zone or call. */
void fluoro_argument(uint64_t value);
void fluoro_event(const void *data, size_t size);
void fluoro_typed_event(uint64_t type, const void *data, size_t size);
void fluoro_counter(const char *name, double value);
void fluoro_frame(void);
/* Has a flight recorder save what it holds, soon. Otherwise it does nothing. */
void fluoro_snapshot(void);
void fluoro_thread_name(const char *name);
/* Equal ids, in any threads of one process, make one flow. */
void fluoro_flow_begin(uint64_t id);
void fluoro_flow_step(uint64_t id);
void fluoro_flow_end(uint64_t id);

/* For runtimes of compiler instrumentation. Unlike a zone, a call nests by `stack`, the place of
 * its return address, so an exception may skip its end. These two and fluoro_argument change no
 * vector register. */
void fluoro_call_begin(struct fluoro_site *site, const void *stack);
void fluoro_call_end(const void *stack);
/* An event, typed unless `type` is NULL, that counts as lost if its bytes can't be read. */
void fluoro_checked_event(const uint64_t *type, const void *data, size_t size);

/* FLUORO_ZONE("name"); is a call, from there to the end of the scope. The name is a constant.
 *
 * The rest of this file is how that, and markers that cost nothing while tracing is off, are made.
 */

#define FLUORO_INLINE_ static __inline__ __attribute__((always_inline, unused))

#if defined __cplusplus && __cplusplus >= 201103L
#define FLUORO_NULL_ nullptr
#else
#define FLUORO_NULL_ NULL
#endif

#ifdef FLUORO_DISABLE

FLUORO_INLINE_ int fluoro_nothing_(void)
{
    return 0;
}

FLUORO_INLINE_ int fluoro_none_matching_(size_t *count)
{
    if (count)
        *count = 0;
    return 0;
}

/* The arguments count as used, and are not evaluated. */
int fluoro_never_called_(int, ...);
#define FLUORO_UNUSED_(...) ((void)(0 ? fluoro_never_called_(0, __VA_ARGS__) : 0))
#define FLUORO_ZONE(name) FLUORO_UNUSED_(name)

#define fluoro_start(...) (FLUORO_UNUSED_(__VA_ARGS__), fluoro_nothing_())
#define fluoro_stop fluoro_nothing_
#define fluoro_last_error() ((const char *)"")
#define fluoro_install_at fluoro_start
#define fluoro_uninstall_at fluoro_start
#define fluoro_install_matching(function, module, count)                                           \
    (FLUORO_UNUSED_(function, module), fluoro_none_matching_(count))
#define fluoro_uninstall_matching fluoro_install_matching
#define fluoro_set_handlers fluoro_start
#define fluoro_step_begin fluoro_nothing_
#define fluoro_step_end fluoro_nothing_
#define fluoro_register(...) (FLUORO_UNUSED_(__VA_ARGS__), (struct fluoro_site *)FLUORO_NULL_)
#define fluoro_frame fluoro_nothing_
#define fluoro_snapshot fluoro_nothing_
#define fluoro_zone_begin FLUORO_UNUSED_
#define fluoro_zone_end FLUORO_UNUSED_
#define fluoro_argument FLUORO_UNUSED_
#define fluoro_event FLUORO_UNUSED_
#define fluoro_typed_event FLUORO_UNUSED_
#define fluoro_counter FLUORO_UNUSED_
#define fluoro_thread_name FLUORO_UNUSED_
#define fluoro_flow_begin FLUORO_UNUSED_
#define fluoro_flow_step FLUORO_UNUSED_
#define fluoro_flow_end FLUORO_UNUSED_
#define fluoro_call_begin FLUORO_UNUSED_
#define fluoro_call_end FLUORO_UNUSED_
#define fluoro_checked_event FLUORO_UNUSED_

#else

/* Not 0 while a marker has something to do. */
extern int fluoro_is_active;

#define FLUORO_MARKER_(name, parameters, arguments)                                                \
    FLUORO_INLINE_ void name##_if_active_ parameters                                               \
    {                                                                                              \
        if (__builtin_expect(__atomic_load_n(&fluoro_is_active, __ATOMIC_RELAXED), 0))             \
            name arguments;                                                                        \
        __asm__ __volatile__(""); /* no tail call, which would end the caller first */             \
    }

/* clang-format off */
FLUORO_MARKER_(fluoro_zone_begin, (struct fluoro_site *site), (site))
FLUORO_MARKER_(fluoro_zone_end, (struct fluoro_site *site), (site))
FLUORO_MARKER_(fluoro_argument, (uint64_t value), (value))
FLUORO_MARKER_(fluoro_event, (const void *data, size_t size), (data, size))
FLUORO_MARKER_(fluoro_typed_event, (uint64_t type, const void *data, size_t size), (type, data, size))
FLUORO_MARKER_(fluoro_counter, (const char *name, double value), (name, value))
FLUORO_MARKER_(fluoro_frame, (void), ())
FLUORO_MARKER_(fluoro_flow_begin, (uint64_t id), (id))
FLUORO_MARKER_(fluoro_flow_step, (uint64_t id), (id))
FLUORO_MARKER_(fluoro_flow_end, (uint64_t id), (id))
/* clang-format on */

#define fluoro_zone_begin(...) fluoro_zone_begin_if_active_(__VA_ARGS__)
#define fluoro_zone_end(...) fluoro_zone_end_if_active_(__VA_ARGS__)
#define fluoro_argument(...) fluoro_argument_if_active_(__VA_ARGS__)
#define fluoro_event(...) fluoro_event_if_active_(__VA_ARGS__)
#define fluoro_typed_event(...) fluoro_typed_event_if_active_(__VA_ARGS__)
#define fluoro_counter(...) fluoro_counter_if_active_(__VA_ARGS__)
#define fluoro_frame() fluoro_frame_if_active_()
#define fluoro_flow_begin(...) fluoro_flow_begin_if_active_(__VA_ARGS__)
#define fluoro_flow_step(...) fluoro_flow_step_if_active_(__VA_ARGS__)
#define fluoro_flow_end(...) fluoro_flow_end_if_active_(__VA_ARGS__)

FLUORO_INLINE_ struct fluoro_site *fluoro_scope_begin_(struct fluoro_site *site)
{
    fluoro_zone_begin(site);
    return site;
}

FLUORO_INLINE_ void fluoro_scope_end_(struct fluoro_site *const *site)
{
    fluoro_zone_end(*site);
}

#define FLUORO_ZONE_AS_(name, number)                                                              \
    static struct fluoro_site fluoro_site_##number = {                                             \
        name, __FILE__, __LINE__, FLUORO_NULL_, 0, 0};                                             \
    struct fluoro_site *const fluoro_zone_##number                                                 \
        __attribute__((cleanup(fluoro_scope_end_), unused)) =                                      \
            fluoro_scope_begin_(&fluoro_site_##number)
#define FLUORO_ZONE_NUMBERED_(name, number) FLUORO_ZONE_AS_(name, number)
#define FLUORO_ZONE(name) FLUORO_ZONE_NUMBERED_(name, __COUNTER__)

#endif

#ifdef __cplusplus
}
#endif

#endif
