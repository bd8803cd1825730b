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

/* Longer events are cut to this, and the trace counts the rest as a lost event. */
#define FLUORO_MOST_EVENT_BYTES (1 << 20)

/* Zero it, then set `size` and what you need. */
struct fluoro_options {
    size_t size;        /* sizeof(struct fluoro_options) */
    const char *output; /* NULL: $FLUORO_OUTPUT, else trace.fluoro */
    const char *tracy;  /* also serve Tracy at "ADDR:PORT"; "" is 127.0.0.1:8086 */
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
int fluoro_stop(void);
const char *fluoro_last_error(void);

int fluoro_install_at(void *function, const char *name);
int fluoro_uninstall_at(void *function);
int fluoro_install_matching(const char *function_glob, const char *module_glob, size_t *count);
int fluoro_uninstall_matching(const char *function_glob, const char *module_glob, size_t *count);
int fluoro_set_handlers(const struct fluoro_handlers *handlers);

/* All that follows is safe in signal handlers. */

struct fluoro_site *fluoro_register(const char *name, const char *file, uint32_t line);
void fluoro_zone_begin(struct fluoro_site *site);
/* Ends the innermost open zone of this site, and any that were left open inside it. */
void fluoro_zone_end(struct fluoro_site *site);
void fluoro_argument(uint64_t value);
void fluoro_event(const void *data, size_t size);
void fluoro_typed_event(uint64_t type, const void *data, size_t size);
void fluoro_counter(const char *name, double value);
void fluoro_frame(void);
void fluoro_thread_name(const char *name);
void fluoro_flow_begin(uint64_t id);
void fluoro_flow_step(uint64_t id);
void fluoro_flow_end(uint64_t id);

#ifdef __cplusplus
}
#endif

#endif
