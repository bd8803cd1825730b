/* Calls plugin_run of ./libplugin.so seven times. */
#include <dlfcn.h>
#include <stddef.h>

#include "keep.h"

KEEP void use(void (*run)(void))
{
    for (int i = 0; i < 7; i++)
        run();
    WORK();
}

int main(void)
{
    void *library = dlopen("./libplugin.so", RTLD_NOW);
    if (library == NULL)
        return 1;
    use((void (*)(void))dlsym(library, "plugin_run"));
}
