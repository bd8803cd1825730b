/* What LLVM's xray/xray_interface.h declares, in C. Programs include that header, not this one. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum xray_status {
    XRAY_NOT_INITIALIZED,
    XRAY_SUCCESS,
    XRAY_ONGOING,
    XRAY_FAILED,
};

typedef void xray_call_handler(int32_t id, int kind);
typedef void xray_argument_handler(int32_t id, int kind, uint64_t argument);
typedef void xray_event_handler(void *data, size_t size);
typedef void xray_typed_event_handler(size_t type, const void *data, size_t size);

#pragma GCC visibility push(default)

void __xray_init(void);

enum xray_status __xray_patch(void);
enum xray_status __xray_unpatch(void);
enum xray_status __xray_patch_function(int32_t id);
enum xray_status __xray_unpatch_function(int32_t id);

int __xray_set_handler(xray_call_handler *handler);
int __xray_set_handler_arg1(xray_argument_handler *handler);
int __xray_set_customevent_handler(xray_event_handler *handler);
int __xray_set_typedevent_handler(xray_typed_event_handler *handler);
int __xray_remove_handler(void);
int __xray_remove_handler_arg1(void);
int __xray_remove_customevent_handler(void);
int __xray_remove_typedevent_handler(void);

uintptr_t __xray_function_address(int32_t id);
size_t __xray_max_function_id(void);
uint16_t __xray_register_event_type(const char *description);

#pragma GCC visibility pop
