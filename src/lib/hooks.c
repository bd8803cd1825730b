/* The recorder does the hooking: no process can hold its own threads still. */
#include <dlfcn.h>
#include <link.h>

#include "lib/library.h"

/* musl has none. */
#pragma weak dladdr1

/* In a program at a fixed address, a library's function has the address of a jump to it. */
static uint64_t definition_of(void *function)
{
    void *definition = NULL;
    Dl_info found;
    const ElfW(Sym) *symbol = NULL;
    if (dladdr1 && dladdr1(function, &found, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
        symbol->st_shndx == SHN_UNDEF)
        definition = dlsym(RTLD_NEXT, found.dli_sname);
    return (uint64_t)(definition ? definition : function);
}

int fluoro_install_at(void *function, const char *name)
{
    return agent_ask(QUESTION_HOOK, definition_of(function), name, NULL, NULL);
}

int fluoro_uninstall_at(void *function)
{
    return agent_ask(QUESTION_UNHOOK, definition_of(function), NULL, NULL, NULL);
}

int fluoro_install_matching(const char *function_glob, const char *module_glob, size_t *count)
{
    return agent_ask(QUESTION_HOOK_MATCHING, 0, function_glob, module_glob, count);
}

int fluoro_uninstall_matching(const char *function_glob, const char *module_glob, size_t *count)
{
    return agent_ask(QUESTION_UNHOOK_MATCHING, 0, function_glob, module_glob, count);
}
