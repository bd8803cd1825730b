#include "view/server.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <microhttpd.h>

#include "view/api.h"
#include "view/page.h"
#include "view/reply.h"

#define LIBRARY "libmicrohttpd.so.12"
/* A browser opens six for each address. */
#define MOST_CONNECTIONS 64U
#define IDLE_SECONDS 60U

/* Loaded only here: with its TLS libraries it would slow the start of every other command. */
struct http {
    __typeof__(MHD_start_daemon) *start_daemon;
    __typeof__(MHD_stop_daemon) *stop_daemon;
    __typeof__(MHD_lookup_connection_value) *lookup_connection_value;
    __typeof__(MHD_get_connection_values) *get_connection_values;
    __typeof__(MHD_create_response_from_buffer) *create_response_from_buffer;
    __typeof__(MHD_add_response_header) *add_response_header;
    __typeof__(MHD_queue_response) *queue_response;
    __typeof__(MHD_destroy_response) *destroy_response;
};

struct web_server {
    struct http http;
    struct MHD_Daemon *daemon;
    struct api api;
    char token[SECRET_SIZE];
    char *url;
    pthread_t builder;
    struct progress building;
};

static struct error *load_library(struct http *http)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);
#define LOAD(name) (http->name = (__typeof__(http->name))dlsym(library, "MHD_" #name))
    if (library && LOAD(start_daemon) && LOAD(stop_daemon) && LOAD(lookup_connection_value) &&
        LOAD(get_connection_values) && LOAD(create_response_from_buffer) &&
        LOAD(add_response_header) && LOAD(queue_response) && LOAD(destroy_response))
        return NULL;
    return error_hint(error_new("cannot load the web server: %s", dlerror()),
                      "install libmicrohttpd, or write the page to a file with -o page.html");
}

/* With any port, since a tunnel may lead here from another. */
static bool is_loopback_name(const char *host)
{
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
    for (size_t i = 0; host && i < COUNT_OF(names); i++) {
        if (strncasecmp(host, names[i], strlen(names[i])) != 0)
            continue;
        const char *rest = host + strlen(names[i]);
        return !*rest || (*rest == ':' && !rest[1 + strspn(rest + 1, "0123456789")]);
    }
    return false;
}

/* What follows /TOKEN/, or NULL. Its time doesn't tell how much of a guess was right. */
static const char *after_token(const struct web_server *server, const char *path)
{
    const size_t length = SECRET_SIZE - 1;
    if (strlen(path) < length + 2 || path[0] != '/' || path[length + 1] != '/')
        return NULL;
    unsigned differences = 0;
    for (size_t i = 0; i < length; i++)
        differences |= path[i + 1] ^ server->token[i];
    return differences ? NULL : path + length + 2;
}

/* Takes the body. */
static enum MHD_Result respond(const struct http *http, struct MHD_Connection *connection,
                               unsigned status, const char *type, buffer *body)
{
    const char *const headers[][2] = {
        {"Content-Type", type},
        {"Cache-Control", "no-store"},
        {"Content-Security-Policy", "frame-ancestors 'none'"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Referrer-Policy", "no-referrer"},
        {"X-Content-Type-Options", "nosniff"},
    };
    struct MHD_Response *response =
        http->create_response_from_buffer(body->count, body->items, MHD_RESPMEM_MUST_FREE);
    if (!response) {
        vector_free(body);
        return MHD_NO;
    }
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        http->add_response_header(response, headers[i][0], headers[i][1]);
    enum MHD_Result result = http->queue_response(connection, status, response);
    http->destroy_response(response);
    return result;
}

static enum MHD_Result refuse(const struct http *http, struct MHD_Connection *connection,
                              unsigned status, const char *reason)
{
    buffer body = {0};
    buffer_text(&body, reason);
    return respond(http, connection, status, "text/plain; charset=utf-8", &body);
}

static enum MHD_Result add_argument(void *question, enum MHD_ValueKind kind, const char *key,
                                    const char *value)
{
    (void)kind;
    buffer_format(question, "\n%s=%s", key, value ? value : "");
    return MHD_YES;
}

static enum MHD_Result answer(struct web_server *server, struct MHD_Connection *connection,
                              const char *name)
{
    const struct http *http = &server->http;
    buffer body = {0};
    if (!*name) {
        auto_error struct error *error = page_write(NULL, &body);
        return error ? refuse(http, connection, MHD_HTTP_INTERNAL_SERVER_ERROR, error->message)
                     : respond(http, connection, MHD_HTTP_OK, "text/html; charset=utf-8", &body);
    }
    auto_vector buffer question = {0};
    buffer_text(&question, name);
    http->get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_argument, &question);
    enum api_status status = api_answer(&server->api, buffer_finish(&question), &body);
    return respond(http, connection, status, "application/json", &body);
}

/* Called once the headers are in, and again at the end of the request. An answer at the first call
 * closes the connection. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *upload, size_t *upload_size, void **state)
{
    (void)version, (void)upload;
    struct web_server *server = context;
    const struct http *http = &server->http;
    const char *name = after_token(server, path);
    if (!is_loopback_name(http->lookup_connection_value(connection, MHD_HEADER_KIND, "Host")))
        return refuse(http, connection, MHD_HTTP_FORBIDDEN,
                      "This server answers only as 127.0.0.1 or localhost.\n");
    if (!name)
        return refuse(http, connection, MHD_HTTP_FORBIDDEN,
                      "Open the whole URL that `fluoro view` printed. It changes with each run.\n");
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0)
        return refuse(http, connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Only GET is served.\n");
    if (*state && !*upload_size)
        return answer(server, connection, name);
    *state = server;
    *upload_size = 0;
    return MHD_YES;
}

static struct error *listen_on_loopback(uint16_t *port, int *fd)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(*port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    *fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*fd < 0 || setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(*fd, (struct sockaddr *)&address, size) != 0 || listen(*fd, SOMAXCONN) != 0 ||
        getsockname(*fd, (struct sockaddr *)&address, &size) != 0)
        return error_hint(error_from_errno("cannot listen on 127.0.0.1:%u", *port),
                          "%s, or write the page to a file with -o page.html",
                          *port ? "leave out --port to take any free one"
                                : "bring up the loopback interface");
    *port = ntohs(address.sin_port);
    return NULL;
}

static void ignore_progress(struct progress *progress, const char *task, uint64_t done,
                            uint64_t total)
{
    (void)progress, (void)task, (void)done, (void)total;
}

static void *build_overview(void *argument)
{
    struct web_server *server = argument;
    overview_build(&server->api.viewer->overview, &server->building);
    return NULL;
}

struct error *web_server_start(struct viewer *viewer, uint16_t port, struct web_server **out)
{
    auto_free struct web_server *server = allocate(1, sizeof *server);
    *server = (struct web_server){.api = {viewer, JOBS_INIT}, .building.update = ignore_progress};
    auto_close int fd = -1;
    struct error *error = load_library(&server->http);
    error = error ? error : secret_make(server->token);
    error = error ? error : listen_on_loopback(&port, &fd);
    if (error)
        return error;
    server->daemon = server->http.start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL, NULL,
        on_request, server, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
        MOST_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    if (!server->daemon)
        return error_from_errno("cannot start the web server");
    fd = -1;
    int failure = pthread_create(&server->builder, NULL, build_overview, server);
    if (failure) {
        server->http.stop_daemon(server->daemon);
        return error_new("cannot start a thread: %s", strerror(failure));
    }
    server->url = string_format("http://127.0.0.1:%u/%s/", port, server->token);
    *out = take(server);
    return NULL;
}

const char *web_server_url(const struct web_server *server)
{
    return server->url;
}

void web_server_stop(struct web_server *server)
{
    server->building.is_cancelled = true;
    server->http.stop_daemon(server->daemon);
    jobs_free(&server->api.jobs);
    pthread_join(server->builder, NULL);
    free(server->url);
    free(server);
}
