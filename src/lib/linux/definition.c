#include <dlfcn.h>
#include <link.h>

#include "lib/system.h"

/* musl has none. */
#pragma weak dladdr1

/* In a program at a fixed address, a library's function has the address of a jump to it. */
uint64_t system_definition_of(void *function)
{
    void *definition = NULL;
    Dl_info found;
    const ElfW(Sym) *symbol = NULL;
    if (dladdr1 && dladdr1(function, &found, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
        symbol->st_shndx == SHN_UNDEF)
        definition = dlsym(RTLD_NEXT, found.dli_sname);
    return (uint64_t)(definition ? definition : function);
}
