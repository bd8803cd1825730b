/* Serves the page on the loopback interface, to whoever knows its URL.
 *
 * The URL holds a random token, which keeps out other users and other pages. The Host header must
 * name the loopback interface, which keeps out a page whose own name was pointed here. */
#pragma once

#include "view/viewer.h"

struct web_server;

/* Port 0 is any free one. Builds the viewer's overview in the background. */
must_check struct error *web_server_start(struct viewer *viewer, uint16_t port,
                                          struct web_server **out);

const char *web_server_url(const struct web_server *server);

void web_server_stop(struct web_server *server);
