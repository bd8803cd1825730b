/* Preloaded into debuginfod, which otherwise listens on every interface. */
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Under another name in C, to be free of the C library's declaration. */
int bind_to_loopback(int fd, const struct sockaddr *address, socklen_t size) __asm__("bind");

int bind_to_loopback(int fd, const struct sockaddr *address, socklen_t size)
{
    if (address->sa_family == AF_INET) {
        struct sockaddr_in local = *(const struct sockaddr_in *)address;
        local.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        return syscall(SYS_bind, fd, &local, sizeof local);
    }
    if (address->sa_family == AF_INET6) {
        struct sockaddr_in6 local = *(const struct sockaddr_in6 *)address;
        /* ::ffff:127.0.0.1, which IPv4 clients reach. */
        local.sin6_addr = (struct in6_addr){.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}};
        return syscall(SYS_bind, fd, &local, sizeof local);
    }
    return syscall(SYS_bind, fd, address, size);
}
