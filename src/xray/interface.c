/* The functions that programs call, and what happens before main. */
#include "xray/interface.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "xray/dispatch.h"
#include "xray/options.h"
#include "xray/patch.h"

/* After libfluoro's constructor, and before the program's own. */
#define EARLY 102

#define EVENT_TYPES (UINT16_MAX + 1)

static atomic_flag is_patching = ATOMIC_FLAG_INIT;
static atomic_bool has_own_trace, could_not_turn_all_on;

void __xray_init(void)
{
    xray_load_table();
}

/* A recording that is on at the first use of this library, even from a constructor, is not one that
 * the program started. */
static bool is_under_record(void)
{
    static enum {
        UNKNOWN,
        NO,
        YES
    } _Atomic answer;
    if (answer == UNKNOWN)
        answer = is_active() ? YES : NO;
    return answer == YES;
}

static bool is_valid(int32_t id)
{
    return xray_load_table() && id > 0 && (uint32_t)id <= xray_table.count;
}

static bool is_any_handler_due(void)
{
    bool has_handler = false;
    for (size_t which = 0; which < HANDLER_SLOTS; which++)
        has_handler |= xray_handlers[which] != NULL;
    for (uint32_t id = 1; has_handler && id <= xray_table.count; id++)
        if (xray_table.functions[id].is_on)
            return true;
    return false;
}

static void turn_all_on(void)
{
    int saved_errno = errno;
    xray_all_are_on = true;
    could_not_turn_all_on = !xray_toggle_functions(1, xray_table.count, true);
    errno = saved_errno;
}

/* `fluoro record` lends a program its sleds while it writes to them, which is slow, and hides the
 * calls of other threads. So under it they are written once, when a handler has to be called. */
static bool turn_all_on_if_due(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (xray_all_are_on || is_any_handler_due())
        pthread_once(&once, turn_all_on);
    return !could_not_turn_all_on;
}

static enum xray_status toggle_functions(uint32_t first, uint32_t last, bool is_on)
{
    if (atomic_flag_test_and_set(&is_patching))
        return XRAY_ONGOING;
    int saved_errno = errno;
    for (uint32_t id = first; id <= last; id++)
        xray_table.functions[id].is_on = is_on;
    bool is_done =
        is_under_record() ? turn_all_on_if_due() : xray_toggle_functions(first, last, is_on);
    errno = saved_errno;
    atomic_flag_clear(&is_patching);
    return is_done ? XRAY_SUCCESS : XRAY_FAILED;
}

static enum xray_status toggle_all(bool is_on)
{
    return xray_load_table() ? toggle_functions(1, xray_table.count, is_on) : XRAY_NOT_INITIALIZED;
}

enum xray_status __xray_patch(void)
{
    return toggle_all(true);
}

enum xray_status __xray_unpatch(void)
{
    return toggle_all(false);
}

enum xray_status __xray_patch_function(int32_t id)
{
    return is_valid(id) ? toggle_functions(id, id, true) : XRAY_FAILED;
}

enum xray_status __xray_unpatch_function(int32_t id)
{
    return is_valid(id) ? toggle_functions(id, id, false) : XRAY_FAILED;
}

static int set_handler(enum handler_kind which, void *handler)
{
    static const char notice[] = "XRay: calls go to the program's handler, not to this trace";
    if (!xray_load_table())
        return 0;
    if (!atomic_exchange(&xray_handlers[which], handler) && handler && which == HANDLER_OF_CALLS &&
        has_own_trace)
        fluoro_event(notice, sizeof notice - 1);
    if (handler && is_under_record())
        turn_all_on_if_due();
    return 1;
}

int __xray_set_handler(xray_call_handler *handler)
{
    return set_handler(HANDLER_OF_CALLS, handler);
}

int __xray_set_handler_arg1(xray_argument_handler *handler)
{
    return set_handler(HANDLER_OF_ARGUMENTS, handler);
}

int __xray_set_customevent_handler(xray_event_handler *handler)
{
    return set_handler(HANDLER_OF_EVENTS, handler);
}

int __xray_set_typedevent_handler(xray_typed_event_handler *handler)
{
    return set_handler(HANDLER_OF_TYPED_EVENTS, handler);
}

int __xray_remove_handler(void)
{
    return set_handler(HANDLER_OF_CALLS, NULL);
}

int __xray_remove_handler_arg1(void)
{
    return set_handler(HANDLER_OF_ARGUMENTS, NULL);
}

int __xray_remove_customevent_handler(void)
{
    return set_handler(HANDLER_OF_EVENTS, NULL);
}

int __xray_remove_typedevent_handler(void)
{
    return set_handler(HANDLER_OF_TYPED_EVENTS, NULL);
}

uintptr_t __xray_function_address(int32_t id)
{
    return is_valid(id) ? xray_sled_function(xray_table.functions[id].sleds) : 0;
}

size_t __xray_max_function_id(void)
{
    return xray_load_table() ? xray_table.count : 0;
}

/* As in LLVM's runtime, types count from 0 and a description goes by its address. */
uint16_t __xray_register_event_type(const char *description)
{
    static _Atomic uintptr_t keys[EVENT_TYPES];
    uintptr_t key = ~(uintptr_t)description; /* never 0, also for NULL */
    for (size_t type = 0; type < EVENT_TYPES; type++) {
        uintptr_t found = keys[type];
        if ((!found && atomic_compare_exchange_strong(&keys[type], &found, key)) || found == key)
            return type;
    }
    return UINT16_MAX;
}

/* Before main there is no caller to give an error to. */
static void complain(const char *cause, const char *detail)
{
    dprintf(2, "fluoro-xray: %s\n  %s\n", cause, detail);
}

static void apply_options(struct xray_options options)
{
    if (options.has_bad_value)
        complain("XRAY_OPTIONS has a bad value for patch_premain", "give true or false");
    if (!options.patch_premain && !options.has_mode)
        return;
    if (!xray_load_table()) {
        complain("this program has no XRay sleds, so nothing is recorded",
                 "compile it with -fxray-instrument, or use `fluoro record -- PROGRAM`");
        return;
    }
    if (!is_active()) {
        has_own_trace = fluoro_start(NULL) == 0;
        if (!has_own_trace)
            complain("cannot start recording", fluoro_last_error());
    }
    if (options.patch_premain && __xray_patch() == XRAY_FAILED)
        complain("cannot patch every function: LLVM's runtime or a debugger has changed the sleds, "
                 "or the code can't be made writable",
                 "to leave LLVM's runtime out, link the program without -fxray-instrument");
}

__attribute__((constructor(EARLY))) static void before_main(void)
{
    int saved_errno = errno;
    is_under_record();
    const char *options = secure_getenv("XRAY_OPTIONS");
    if (options)
        apply_options(xray_parse_options(options));
    errno = saved_errno;
}
