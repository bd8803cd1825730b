/* What to tell a user whose module has no names. */
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "names/elf/debuginfod.h"
#include "names/names.h"

struct distribution {
    const char *id; /* as in os-release */
    const char *package_advice;
    const char *server;
};

static const struct distribution distributions[] = {
    {"debian", "install its -dbgsym package", "https://debuginfod.debian.net"},
    {"ubuntu", "install its -dbgsym package", "https://debuginfod.ubuntu.com"},
    {"fedora", "run `dnf debuginfo-install` on its package",
     "https://debuginfod.fedoraproject.org"},
    {"arch", "install its -debug package", "https://debuginfod.archlinux.org"},
};

/* The server passes requests on to those of many distributions. */
static const struct distribution any_distribution = {"", "install its package of debug symbols",
                                                     "https://debuginfod.elfutils.org"};

static const struct distribution *this_distribution(void)
{
    FILE *release = fopen("/etc/os-release", "re");
    if (!release)
        return &any_distribution;
    auto_free char *line = NULL;
    size_t capacity = 0;
    const struct distribution *found = &any_distribution;
    while (getline(&line, &capacity, release) > 0)
        for (size_t i = 0; i < COUNT_OF(distributions); i++)
            if (text_starts_with(line, "ID=") && strstr(line, distributions[i].id))
                found = &distributions[i];
    fclose(release);
    return found;
}

static bool is_from_a_package(const char *path)
{
    static const char *const folders[] = {"/usr/bin/", "/usr/sbin/", "/usr/lib", "/usr/games/",
                                          "/bin/",     "/sbin/",     "/lib/",    "/lib64/"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (text_starts_with(path, folders[i]))
            return true;
    return false;
}

char *names_advice(const char *path)
{
    const char *module = basename(path);
    if (!is_from_a_package(path))
        return string_format("for the names of %s, build it without stripping, or put the debug "
                             "file that its .gnu_debuglink names beside it",
                             module);
    const struct distribution *distribution = this_distribution();
    if (debuginfod_is_wanted())
        return string_format("for the names of %s, %s: DEBUGINFOD_URLS did not supply them", module,
                             distribution->package_advice);
    return string_format("for the names of %s, set DEBUGINFOD_URLS=%s, or %s", module,
                         distribution->server, distribution->package_advice);
}
