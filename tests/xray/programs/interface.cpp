// Uses every function of the interface, and prints all that it sees. Compiled at -O0, for events.
#include <stdio.h>
#include <string.h>
#include <xray/xray_interface.h>

#include "sleds.h"

#if __clang_major__ < 17
using event_type = uint16_t;
#else
using event_type = size_t;
#endif

TRACED int leaf(int x)
{
    return x + 1;
}

TRACED int tail(int x)
{
    [[clang::musttail]] return leaf(x);
}

LOGGED long logged(long x)
{
    return leaf(x);
}

TRACED void events()
{
    printf(" before");
    __xray_customevent("hello", 5);
    printf(" between");
    __xray_typedevent(7, "typed", 5);
    printf(" after");
}

static const char *name_of(int32_t id)
{
    uintptr_t address = __xray_function_address(id);
    return address == (uintptr_t)leaf     ? "leaf"
           : address == (uintptr_t)tail   ? "tail"
           : address == (uintptr_t)logged ? "logged"
           : address == (uintptr_t)events ? "events"
           : address                      ? "other"
                                          : "none";
}

static void on_call(int32_t id, XRayEntryType kind)
{
    printf(" %s:%d", name_of(id), kind);
}

static void on_argument(int32_t id, XRayEntryType kind, uint64_t argument)
{
    printf(" %s:%d(%#lx)", name_of(id), kind, argument);
}

static void on_event(void *data, size_t size)
{
    printf(" [%.*s]", (int)size, (char *)data);
}

static void on_typed_event(event_type type, const void *data, size_t size)
{
    printf(" [%d %.*s]", (int)type, (int)size, (const char *)data);
}

static void show(const char *step, int result)
{
    printf("%s = %d:", step, result);
    int sum = tail(1) + logged(0x100000002);
    events();
    printf(" %d\n", sum);
}

#define STEP(call) show(#call, call)

int main()
{
    __xray_init();
    int32_t count = __xray_max_function_id();
    printf("ids");
    for (int32_t id = -1; id <= count + 1; id++)
        printf(" %d=%s", id, name_of(id));
    printf("\n");

    STEP(__xray_unpatch());
    STEP(__xray_set_customevent_handler(on_event));
    STEP(__xray_patch());
    STEP(__xray_set_customevent_handler(nullptr));
    STEP(__xray_set_typedevent_handler(on_typed_event));
    STEP(__xray_set_handler_arg1(on_argument));
    STEP(__xray_set_handler(on_call));
    STEP(__xray_remove_handler_arg1());
    STEP(__xray_set_customevent_handler(on_event));
    STEP(__xray_patch());
    for (int32_t id = 1; id <= count; id++)
        STEP(__xray_unpatch_function(id));
    for (int32_t id = count; id > 0; id--)
        STEP(__xray_patch_function(id));
    STEP(__xray_unpatch());
    STEP(__xray_patch_function(0));
    STEP(__xray_patch_function(count + 1));
    STEP(__xray_unpatch_function(-1));
    STEP(__xray_patch());
    STEP(__xray_remove_typedevent_handler());
    STEP(__xray_remove_customevent_handler());
    STEP(__xray_remove_handler());

    static const char first[] = "type", second[] = "type";
    STEP(__xray_register_event_type(first));
    STEP(__xray_register_event_type(second));
    STEP(__xray_register_event_type(first));
}
