/* The address that viewers connect to, and the announcement that lets them find it. No socket here
 * blocks, or survives an exec. */
#pragma once

#include <netinet/in.h>

#include "base/error.h"
#include "tracy/protocol.h"

struct tracy_address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
};

/* Reads ADDR:PORT, where either part may be left out, and stands for 127.0.0.1 and Tracy's usual
 * port. ADDR is numeric or `localhost`, and in brackets if it is IPv6. */
must_check struct error *tracy_address_parse(const char *text, struct tracy_address *address);

/* The caller frees it. */
char *tracy_address_text(const struct tracy_address *address);
bool tracy_address_is_loopback(const struct tracy_address *address);

/* A port of 0 becomes the one that was free. One that is in use is asked for: see handover.h. */
must_check struct error *tracy_listen(struct tracy_address *address, int *fd);

/* Opens a socket that broadcasts from the address: on this machine alone, if that is loopback. */
must_check struct error *tracy_broadcast_open(const struct tracy_address *address, int *fd);

struct tracy_announcement {
    uint32_t version;
    uint64_t pid;
    int32_t seconds_running; /* -1 takes it off the viewer's list */
    const char *program;
};

/* Whether it arrives is not known. */
void tracy_broadcast(int fd, const struct tracy_address *address,
                     const struct tracy_announcement *announcement);
