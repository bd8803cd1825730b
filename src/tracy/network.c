#include "tracy/network.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>

#include "base/buffer.h"
#include "tracy/handover.h"

#define DIGITS "0123456789"
#define ADDRESS_FORMS "write it as 127.0.0.1:8086, [::1]:8086, 8086, or 0.0.0.0 for every network"
#define LOOPBACK_BROADCAST 0x7fffffff
#define ANNOUNCEMENT_VERSION 3
#define SOCKET_FLAGS (SOCK_CLOEXEC | SOCK_NONBLOCK)

static socklen_t size_of(const struct tracy_address *address)
{
    return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
}

static uint16_t port_of(const struct tracy_address *address)
{
    return ntohs(address->any.sa_family == AF_INET ? address->v4.sin_port : address->v6.sin6_port);
}

static bool is_number(const char *text)
{
    return *text && !text[strspn(text, DIGITS)];
}

/* No name is looked up, so nothing leaves this machine. */
static bool parse_host(char *host, uint16_t port, struct tracy_address *address)
{
    size_t length = strlen(host);
    if (host[0] == '[' && host[length - 1] == ']') {
        host[length - 1] = 0;
        address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
        return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr) == 1;
    }
    address->v4 = (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    return !length || strcmp(host, "localhost") == 0 ||
           inet_pton(AF_INET, host, &address->v4.sin_addr) == 1;
}

struct error *tracy_address_parse(const char *text, struct tracy_address *address)
{
    auto_free char *host = string_copy(text);
    const char *colon = strrchr(text, ':');
    const char *port_text = is_number(text) ? text : NULL;
    if (colon && !strchr(colon, ']'))
        port_text = colon + 1;
    if (port_text)
        host[port_text == text ? 0 : colon - text] = 0;
    unsigned long port = port_text ? strtoul(port_text, NULL, 10) : TRACY_PORT;
    if (port_text && (!is_number(port_text) || port > UINT16_MAX))
        return error_hint(error_new("'%s' is not a port, from 0 to 65535", port_text),
                          ADDRESS_FORMS);
    if (!parse_host(host, port, address))
        return error_hint(error_new("'%s' is not a numeric address", text), ADDRESS_FORMS);
    return NULL;
}

char *tracy_address_text(const struct tracy_address *address)
{
    char host[INET6_ADDRSTRLEN];
    if (address->any.sa_family == AF_INET)
        return string_format("%s:%u", inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof host),
                             port_of(address));
    return string_format("[%s]:%u", inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof host),
                         port_of(address));
}

bool tracy_address_is_loopback(const struct tracy_address *address)
{
    if (address->any.sa_family == AF_INET)
        return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}

/* -1 on failure. */
static int bound_socket(const struct tracy_address *address, int type, int option)
{
    const int yes = 1;
    int fd = socket(address->any.sa_family, type | SOCKET_FLAGS, 0);
    if (fd < 0 || (setsockopt(fd, SOL_SOCKET, option, &yes, sizeof yes) == 0 &&
                   bind(fd, &address->any, size_of(address)) == 0))
        return fd;
    int number = errno;
    close(fd);
    errno = number;
    return -1;
}

struct error *tracy_listen(struct tracy_address *address, int *fd)
{
    auto_free char *text = tracy_address_text(address);
    socklen_t size = size_of(address);
    *fd = bound_socket(address, SOCK_STREAM, SO_REUSEADDR);
    if (*fd < 0 && errno == EADDRINUSE) {
        tracy_handover_ask(address);
        *fd = bound_socket(address, SOCK_STREAM, SO_REUSEADDR);
    }
    if (*fd >= 0 && listen(*fd, SOMAXCONN) == 0 && getsockname(*fd, &address->any, &size) == 0)
        return NULL;
    struct error *error = error_from_errno("cannot listen for Tracy on %s", text);
    if (error->number == EACCES)
        return error_hint(error, "choose a port above 1023");
    if (error->number == EADDRINUSE)
        return error_hint(error, "end the program that has it, or choose another port");
    return error_hint(error, "name one of this machine's addresses, as in 127.0.0.1:8086");
}

struct error *tracy_broadcast_open(const struct tracy_address *address, int *fd)
{
    if (address->any.sa_family != AF_INET)
        return error_hint(error_new("IPv6 has no broadcast"),
                          "listen on an IPv4 address, or type this one into Tracy");
    /* The viewer connects to where the announcement came from. */
    struct tracy_address source = *address;
    source.v4.sin_port = 0;
    *fd = bound_socket(&source, SOCK_DGRAM, SO_BROADCAST);
    if (*fd >= 0)
        return NULL;
    return error_hint(error_from_errno("cannot broadcast"), "type the address into Tracy instead");
}

void tracy_broadcast(int fd, const struct tracy_address *address,
                     const struct tracy_announcement *announcement)
{
    char program[TRACY_PROGRAM_NAME_SIZE];
    snprintf(program, sizeof program, "%s", announcement->program);
    auto_vector buffer message = {0};
    buffer_unsigned(&message, ANNOUNCEMENT_VERSION, sizeof(uint16_t));
    buffer_unsigned(&message, port_of(address), sizeof(uint16_t));
    buffer_unsigned(&message, announcement->version, sizeof announcement->version);
    buffer_unsigned(&message, announcement->pid, sizeof announcement->pid);
    buffer_unsigned(&message, announcement->seconds_running, sizeof announcement->seconds_running);
    buffer_string(&message, program);
    in_addr_t all = tracy_address_is_loopback(address) ? LOOPBACK_BROADCAST : INADDR_BROADCAST;
    struct tracy_address target = {.v4 = {.sin_family = AF_INET,
                                          .sin_port = htons(TRACY_PORT),
                                          .sin_addr.s_addr = htonl(all)}};
    sendto(fd, message.items, message.count, 0, &target.any, size_of(&target));
}
