/* The recorder does the hooking: no process can hold its own threads still. */
#include "lib/library.h"
#include "lib/system.h"

int fluoro_install_at(void *function, const char *name)
{
    return agent_ask(QUESTION_HOOK, system_definition_of(function), name, NULL, NULL);
}

int fluoro_uninstall_at(void *function)
{
    return agent_ask(QUESTION_UNHOOK, system_definition_of(function), NULL, NULL, NULL);
}

int fluoro_install_matching(const char *function_glob, const char *module_glob, size_t *count)
{
    return agent_ask(QUESTION_HOOK_MATCHING, 0, function_glob, module_glob, count);
}

int fluoro_uninstall_matching(const char *function_glob, const char *module_glob, size_t *count)
{
    return agent_ask(QUESTION_UNHOOK_MATCHING, 0, function_glob, module_glob, count);
}
