/* Preloaded into a job. The first process that has the module $GATE_MODULE renames the FIFO $GATE
 * after itself, and waits there until it has been attached to. */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static int matches(struct dl_phdr_info *object, size_t size __attribute__((unused)), void *pattern)
{
    char path[PATH_MAX];
    return realpath(*object->dlpi_name ? object->dlpi_name : "/proc/self/exe", path) &&
           fnmatch(pattern, basename(path), 0) == 0;
}

__attribute__((constructor)) static void wait_at_gate(void)
{
    int saved = errno;
    char *gate = getenv("GATE"), *module = getenv("GATE_MODULE"), taken[PATH_MAX];
    if (gate && module && dl_iterate_phdr(matches, module)) {
        snprintf(taken, sizeof taken, "%s.%d", gate, (int)getpid());
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        if (rename(gate, taken) == 0)
            close(open(taken, O_RDONLY));
    }
    errno = saved;
}
