#include "analyze/commands/serve/guard.h"

#include "analyze/commands/serve/server.h"
#include "analyze/support/text.h"

// A site can point a name of its own at 127.0.0.1. The port may be another, through `ssh -L`.
static bool is_local_host(const char *host) {
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *port = after_prefix(host, names[i]);
        if (port && (!*port || (*port == ':' && !port[1 + strspn(port + 1, "0123456789")])))
            return true;
    }
    return false;
}

// It takes as long for a near miss as for any other.
static bool starts_with_token(const char *text, const char *token) {
    unsigned difference = 0;
    for (size_t i = 0; i < TOKEN_DIGITS; i++)
        difference |= (unsigned char)(text[i] ^ token[i]);
    return !difference;
}

const char *admitted_path(struct evhttp_request *request, const char *token) {
    const struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
    const char *host = evhttp_find_header(headers, "Host");
    const char *origin = evhttp_find_header(headers, "Origin");
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
    const char *path =
        uri && !evhttp_uri_get_host(uri) ? after_prefix(evhttp_uri_get_path(uri), "/") : NULL;
    if (!is_local_host(host) || !path || strlen(path) <= TOKEN_DIGITS ||
        (origin && strcmp(after_prefix(origin, "http://") ?: "", host) != 0))
        return NULL;
    return starts_with_token(path, token) ? after_prefix(path + TOKEN_DIGITS, "/") : NULL;
}
