#include "target/kernel_files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <sys/syscall.h>

#include "base/buffer.h"
#include "base/map.h"
#include "target/linux/kernel_settings.h"
#include "target/linux/proc.h"

/* Enough lines to hold an address, unless they are hidden. */
#define SYMBOLS_HEAD_BYTES 1024

static const char symbols_path[] = "/proc/kallsyms";

long kernel_setting(const char *name, long otherwise)
{
    auto_free char *path = string_format("/proc/sys/%s", name);
    auto_free char *text = read_small_file(path, NULL);
    return text && *text ? strtol(text, NULL, 10) : otherwise;
}

static bool is_locked_down(void)
{
    auto_free char *modes = read_small_file("/sys/kernel/security/lockdown", NULL);
    return modes && strstr(modes, "[confidentiality]");
}

static struct error *blame_lockdown(struct error *err)
{
    return error_hint(err, "the kernel is locked down; boot it without lockdown=confidentiality");
}

/* A read-only mount that is attached nowhere, and ends with its descriptor. */
static int open_private_tracefs(void)
{
    auto_close int context = syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
        return -1;
    return syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
}

static bool read_tracepoint(int tracefs, const char *name, uint64_t *id)
{
    auto_free char *path = string_format("events/%s/id", name);
    auto_close int fd = openat(tracefs, path, O_RDONLY | O_CLOEXEC);
    char text[32] = "";
    if (fd < 0 || read(fd, text, sizeof text - 1) <= 0)
        return false;
    *id = strtoull(text, NULL, 10);
    return true;
}

struct error *kernel_tracepoint(const char *name, uint64_t *id)
{
    static const char *const places[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        auto_close int tracefs = open(places[i], O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (tracefs >= 0 && read_tracepoint(tracefs, name, id))
            return NULL;
    }
    auto_close int tracefs = open_private_tracefs();
    bool is_denied = tracefs < 0 && errno != ENODEV;
    if (tracefs >= 0 && read_tracepoint(tracefs, name, id))
        return NULL;
    if (!is_denied && errno == ENOENT)
        return error_hint(error_new("the kernel has no tracepoint %s", name),
                          "it needs CONFIG_FTRACE_SYSCALLS");
    struct error *err = error_new("cannot read tracefs");
    if (is_locked_down() || (!is_denied && errno == EPERM))
        return blame_lockdown(err);
    if (!is_denied)
        return error_hint(err, "the kernel needs CONFIG_FTRACE");
    return error_hint(err, "run with sudo, or mount it on /sys/kernel/tracing and make "
                           "events/raw_syscalls/*/id readable");
}

char *kernel_symbols_text(void)
{
    return read_small_file(symbols_path, NULL);
}

struct error *kernel_symbols_obstacle(void)
{
    if (access(symbols_path, R_OK))
        return error_hint(error_from_errno("cannot read %s", symbols_path),
                          "the kernel needs CONFIG_KALLSYMS");
    struct error *err = error_new("%s hides its addresses", symbols_path);
    long restriction = kernel_setting("kernel/kptr_restrict", 0);
    if (restriction >= 2)
        return error_hint(err, "set kernel.kptr_restrict to 1 (it is %ld), and run with sudo",
                          restriction);
    if (restriction == 1)
        return error_hint(err, "run with sudo, or set kernel.kptr_restrict to 0 (it is 1)");
    return error_hint(err, "run with sudo or CAP_SYSLOG, or set kernel.perf_event_paranoid to 1");
}

static uint64_t hash_in(uint64_t hash, const char *text)
{
    for (; text && *text; text++)
        hash = ((hash >> 32 ^ hash) + (uint8_t)*text) * HASH_SPREAD;
    return hash;
}

uint64_t kernel_symbols_version(void)
{
    auto_free char *boot = read_small_file("/proc/sys/kernel/random/boot_id", NULL);
    auto_free char *modules = read_small_file("/proc/modules", NULL);
    auto_close int symbols = open(symbols_path, O_RDONLY | O_CLOEXEC);
    char head[SYMBOLS_HEAD_BYTES + 1] = "";
    if (symbols < 0 || read(symbols, head, SYMBOLS_HEAD_BYTES) < 0)
        return 0;
    uint64_t hash = hash_in(hash_in(0, boot), head);
    /* Of "NAME SIZE USERS USED-BY STATE ADDRESS", the middle changes all the time. */
    for (char *rest = modules, *line; (line = strsep(&rest, "\n"));) {
        hash = hash_in(hash, strstr(line, " 0x"));
        hash = hash_in(hash, strsep(&line, " "));
    }
    return hash;
}

struct error *kernel_memory_open(int *fd)
{
    *fd = open("/proc/kcore", O_RDONLY | O_CLOEXEC);
    if (*fd >= 0)
        return NULL;
    if (errno == ENOENT)
        return error_hint(error_new("there is no /proc/kcore"),
                          "the kernel needs CONFIG_PROC_KCORE");
    struct error *err = error_from_errno("cannot read /proc/kcore");
    if (is_locked_down())
        return blame_lockdown(err);
    if (geteuid() == 0)
        return error_hint(err, "it needs CAP_SYS_RAWIO, and a kernel that is not locked down");
    return error_hint(err, "run with sudo");
}
