// A program written against LLVM's XRay interface. Build it with:
//
//   clang++ -fxray-instrument -c xray_handler.cpp
//   clang++ xray_handler.o $(pkg-config --libs fluoro-xray) -o xray_handler
//
// `./xray_handler` prints calls and events from handlers of its own. With
// `XRAY_OPTIONS=patch_premain=true ./xray_handler record` it sets none, and writes trace.fluoro.
#include <cstdio>
#include <xray/xray_interface.h>

[[clang::xray_always_instrument]] int square(int x)
{
    return x * x;
}

[[clang::xray_always_instrument]] void work()
{
    __xray_customevent("starting", 8);
    std::printf("3 squared is %d\n", square(3));
}

[[clang::xray_never_instrument]] static void on_call(int32_t id, XRayEntryType kind)
{
    if (__xray_function_address(id) == reinterpret_cast<uintptr_t>(square))
        std::printf("%s square\n", kind == ENTRY ? "entering" : "leaving");
}

[[clang::xray_never_instrument]] static void on_event(void *data, size_t size)
{
    std::printf("event: %.*s\n", static_cast<int>(size), static_cast<char *>(data));
}

int main(int argc, char **)
{
    if (argc == 1) {
        __xray_set_handler(on_call);
        __xray_set_customevent_handler(on_event);
        __xray_patch();
    }
    work();
}
