/* `fluoro view` without --tracy: a page in the browser, or in a file. */
#pragma once

#include "cli/options/reading.h"

struct web_option {
    const char *output;
    uint64_t most_bytes, port;
    bool no_browser;
};

/* For a command whose settings, of this type, have a member `struct web_option web`. */
// clang-format off
#define WEB_OPTIONS(type)                                                                          \
    {"output", 'o', OPTION_TEXT, offsetof(type, web.output), "PAGE",                               \
     .help = "write one HTML file that stands alone, and serve nothing"},                          \
    {"size", 0, OPTION_QUANTITY, offsetof(type, web.most_bytes), "SIZE", .parse = web_parse_size,  \
     .help = "the most that this file may take (default: 10MB); a bare number is in MB"},          \
    {"port", 0, OPTION_NUMBER, offsetof(type, web.port), "PORT",                                   \
     .help = "listen on this port of 127.0.0.1 (default: any)"},                                   \
    {"no-browser", 0, OPTION_FLAG, offsetof(type, web.no_browser), .help = "only print the URL"}
// clang-format on

option_parser web_parse_size;

/* An error in the use of the command. `has_tracy` says that no page is wanted. */
must_check struct error *web_option_check(const struct web_option *option, bool has_tracy);

/* Writes the file, or serves until Ctrl-C. */
must_check struct error *web_option_show(const struct web_option *option, struct reading *reading,
                                         const struct selection *selection);
