// A small program may lock all its memory within the usual limit, which a tracer's buffer exceeds.
// build: gcc -O2 {src} -o {out}
// calls: locked_kilobytes=2
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((noipa)) static long locked_kilobytes(void)
{
    char text[4096] = "";
    FILE *status = fopen("/proc/self/status", "r");
    size_t size = fread(text, 1, sizeof text - 1, status);
    fclose(status);
    return size ? strtol(strstr(text, "VmLck:") + 6, NULL, 10) : -1;
}

int main(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct capabilities[2];
    syscall(SYS_capget, &header, capabilities);
    capabilities[0].effective &= ~(1U << CAP_IPC_LOCK);
    syscall(SYS_capset, &header, capabilities);

    struct rlimit limit;
    getrlimit(RLIMIT_MEMLOCK, &limit);
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){64 << 10, limit.rlim_max});
    int result = mlockall(MCL_CURRENT);
    printf("past the limit: %d, %ld kB\n", result, locked_kilobytes());
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){8 << 20, limit.rlim_max});
    result = mlockall(MCL_CURRENT | MCL_FUTURE);
    printf("within it: %d, locked: %d\n", result, locked_kilobytes() > 1000);
}
