#include "target/linux/open_file.h"

#include <fcntl.h>
#include <linux/major.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <termios.h>

#include "sys/clock.h"
#include "target/linux/proc.h"
#include "target/process.h"

#define MICROSECOND_NS 1000
#define TERMINAL_TICK_NS (SECOND_NS / 10)
/* Lower ones are physical memory, the null device and ports; higher ones the kernel's log. */
#define FIRST_ENDLESS_MINOR 5
#define LAST_ENDLESS_MINOR 9

/* A socket can't be opened through /proc, and to open a terminal again has effects. */
static int borrow(int tid, int fd)
{
    auto_close int process = (int)syscall(SYS_pidfd_open, process_of_thread(tid), 0);
    return (int)syscall(SYS_pidfd_getfd, process, fd, 0);
}

static int socket_number(int socket, int option)
{
    int value = 0;
    getsockopt(socket, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});
    return value;
}

static uint64_t socket_timeout_ns(int socket, int option)
{
    struct timeval value = {0};
    getsockopt(socket, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});
    return (uint64_t)value.tv_sec * SECOND_NS + value.tv_usec * MICROSECOND_NS;
}

static void describe_socket(int tid, int fd, struct open_file *file)
{
    auto_close int socket = borrow(tid, fd);
    if (socket < 0)
        return;
    file->kind = socket_number(socket, SO_TYPE) == SOCK_STREAM ? FILE_STREAM : FILE_DATAGRAMS;
    file->is_local = socket_number(socket, SO_DOMAIN) == AF_UNIX;
    file->read_least = socket_number(socket, SO_RCVLOWAT);
    file->read_timeout_ns = socket_timeout_ns(socket, SO_RCVTIMEO);
    file->write_timeout_ns = socket_timeout_ns(socket, SO_SNDTIMEO);
}

static void describe_terminal(int tid, int fd, struct open_file *file)
{
    auto_close int terminal = borrow(tid, fd);
    struct termios modes;
    if (tcgetattr(terminal, &modes))
        return;
    file->kind = FILE_TERMINAL;
    /* The master of a pseudo-terminal answers with the modes of its other end. */
    if (modes.c_lflag & ICANON || ioctl(terminal, TIOCGPTN, &(unsigned){0}) == 0)
        return;
    file->read_least = modes.c_cc[VMIN];
    file->read_timeout_ns = (uint64_t)modes.c_cc[VTIME] * TERMINAL_TICK_NS;
}

struct open_file open_file_describe(int tid, int fd)
{
    auto_free char *path = string_format("/proc/%d/fd/%d", tid, fd);
    auto_free char *name = string_format("fdinfo/%d", fd);
    auto_free char *info = proc_read(tid, name, NULL);
    const char *flags = status_field(info, "flags");
    struct stat status;
    if (!flags || stat(path, &status))
        return (struct open_file){0};
    struct open_file file = {.blocks = !(strtoul(flags, NULL, 8) & O_NONBLOCK)};
    if (S_ISREG(status.st_mode) || S_ISBLK(status.st_mode))
        file.kind = FILE_STORED;
    else if (S_ISFIFO(status.st_mode))
        file.kind = FILE_PIPE;
    else if (S_ISCHR(status.st_mode) && major(status.st_rdev) == MEM_MAJOR &&
             minor(status.st_rdev) >= FIRST_ENDLESS_MINOR &&
             minor(status.st_rdev) <= LAST_ENDLESS_MINOR)
        file.kind = FILE_ENDLESS;
    else if (S_ISSOCK(status.st_mode) && file.blocks)
        describe_socket(tid, fd, &file);
    else if (S_ISCHR(status.st_mode) && file.blocks)
        describe_terminal(tid, fd, &file);
    file.blocks |= file.kind == FILE_STORED || file.kind == FILE_ENDLESS;
    return file;
}

bool open_file_is_device(int tid, int fd)
{
    auto_free char *path = string_format("/proc/%d/fd/%d", tid, fd);
    struct stat status;
    return !stat(path, &status) && S_ISCHR(status.st_mode);
}

int open_file_take_error(int tid, int fd)
{
    auto_close int socket = borrow(tid, fd);
    return socket_number(socket, SO_ERROR);
}
